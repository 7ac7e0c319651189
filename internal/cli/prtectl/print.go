package prtectl

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"
	"text/tabwriter"

	"github.com/goprte/goprte/client"
	"github.com/goprte/goprte/internal/cli/display"
)

func (t *tool) printJSON(v any) error {
	encoder := json.NewEncoder(t.con.Stdout)
	encoder.SetEscapeHTML(false)
	return encoder.Encode(v)
}

func (t *tool) print(text string) error {
	_, err := io.WriteString(t.con.Stdout, text)
	return err
}

// list prints items as a JSON array, or as a table with the given headings.
func list[T any](t *tool, items []T, headings string, row func(T) []any) error {
	if t.json {
		return t.printJSON(nonNil(items))
	}
	return t.print(table(items, headings, row))
}

// table aligns a row for each item under the headings, which spaces separate.
// An empty cell shows a dash, so that awk finds each column where it belongs.
func table[T any](items []T, headings string, row func(T) []any) string {
	var text strings.Builder
	w := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
	fmt.Fprintln(w, strings.ReplaceAll(headings, " ", "\t"))
	for _, item := range items {
		var cells []string
		for _, value := range row(item) {
			cells = append(cells, cell(value))
		}
		fmt.Fprintln(w, strings.Join(cells, "\t"))
	}
	_ = w.Flush() // A Builder never fails.
	return text.String()
}

func cell(value any) string {
	var text string
	switch v := value.(type) {
	case *int:
		text = optional(v)
	case *uint32:
		text = optional(v)
	case []string:
		text = strings.Join(v, ",")
	default:
		text = fmt.Sprint(v)
	}
	if text = display.OneLine(text); text == "" {
		return "-"
	}
	return text
}

func optional[T any](v *T) string {
	if v == nil {
		return ""
	}
	return fmt.Sprint(*v)
}

// nonNil makes an empty list print as [], not as null.
func nonNil[T any](items []T) []T {
	if items == nil {
		return []T{}
	}
	return items
}

// follow prints a stream until it ends.
func follow[T any](ctx context.Context, stream *client.Stream[T], print func(*T) error) error {
	defer stream.Close()
	for {
		v, err := stream.Next(ctx)
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		if err := print(v); err != nil {
			return err
		}
	}
}
