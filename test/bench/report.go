package main

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

func milliseconds(ms float64) string {
	if ms < 100 {
		return fmt.Sprintf("%.1f", ms)
	}
	return fmt.Sprintf("%.0f", ms)
}

func (w *benchmark) cell(who contender) string {
	var words []string
	if ms := w.median(who); ms > 0 {
		words = append(words, milliseconds(ms))
	}
	if w.hung[who] > 0 {
		words = append(words, fmt.Sprintf("(%d hung)", w.hung[who]))
	}
	if w.failed[who] > 0 {
		words = append(words, fmt.Sprintf("(%d failed)", w.failed[who]))
	}
	return strings.Join(words, " ")
}

func (w *benchmark) row() string {
	cells := []string{w.name, fmt.Sprint(w.runs)}
	for who := range contenders {
		cells = append(cells, w.cell(who))
	}
	ratio, goal := "", ""
	if w.median(ours) > 0 && w.median(w.baseline) > 0 {
		r := w.median(ours) / w.median(w.baseline)
		ratio = fmt.Sprintf("%.2f x %s", r, contenderNames[w.baseline])
		if w.limit > 0 && r <= w.limit {
			goal = fmt.Sprint(w.limit, ", met")
		} else if w.limit > 0 {
			goal = fmt.Sprint(w.limit, ", **missed**")
		}
	}
	return "| " + strings.Join(append(cells, ratio, goal), " | ") + " |"
}

const tableHead = "| Work | Runs | goprte | Hydra | PRRTE | xargs | parallel | floor | Ratio | Goal |\n" +
	"|---|--:|--:|--:|--:|--:|--:|--:|---|---|\n"

// A row's cells are its name, its runs, one for each contender, its ratio and its goal.
const firstContenderCell = 2

func cells(row string) []string {
	return strings.Split(strings.TrimSuffix(strings.TrimPrefix(row, "| "), " |"), " | ")
}

// publish puts a row into the table in dir, in place of any of its name, and draws
// the chart again.
func publish(dir, row string) error {
	page := filepath.Join(dir, "performance.md")
	text, err := os.ReadFile(page)
	if err != nil {
		return err
	}
	before, rest, found := strings.Cut(string(text), tableHead)
	if !found {
		return fmt.Errorf("%s has no table to put the results in", page)
	}
	table, after, _ := strings.Cut(rest, "\n\n")
	rows := strings.Split(table, "\n")
	if i := slices.IndexFunc(rows, func(old string) bool { return cells(old)[0] == cells(row)[0] }); i >= 0 {
		rows[i] = row
	} else {
		rows = append(rows, row)
	}
	return errors.Join(
		os.WriteFile(page, []byte(before+tableHead+strings.Join(rows, "\n")+"\n\n"+after), 0o644),
		os.WriteFile(filepath.Join(dir, "performance.svg"), []byte(chart(rows)), 0o644))
}

// chart draws the times of each row that has a goal, scaled to its slowest.
func chart(rows []string) string {
	const left, width, line = 80, 480, 16
	colours := [contenders]string{
		ours: "#0b6bcb", hydra: "#9aa5b1", prrte: "#c3cad2", xargs: "#9aa5b1", parallel: "#c3cad2", floor: "#5d9b63",
	}
	var body strings.Builder
	y := 8
	for _, row := range rows {
		cells := cells(row)
		if cells[len(cells)-1] == "" {
			continue
		}
		y += line + 6
		fmt.Fprintf(&body, `<text x="12" y="%d" font-weight="bold">%s</text>`+"\n", y, strings.ReplaceAll(cells[0], "`", ""))
		var times [contenders]float64
		for who := range contenders {
			_, _ = fmt.Sscan(cells[firstContenderCell+who], &times[who]) // An empty cell has no bar.
		}
		for who, ms := range times {
			if ms == 0 {
				continue
			}
			y += line
			length := max(1, int(width*ms/slices.Max(times[:])))
			fmt.Fprintf(&body, `<text x="20" y="%d">%s</text>`, y, contenderNames[who])
			fmt.Fprintf(&body, `<rect x="%d" y="%d" width="%d" height="12" fill="%s"/>`, left, y-10, length, colours[who])
			fmt.Fprintf(&body, `<text x="%d" y="%d">%s ms</text>`+"\n", left+length+6, y, milliseconds(ms))
		}
	}
	return fmt.Sprintf(`<svg xmlns="http://www.w3.org/2000/svg" width="%d" height="%d" `+
		`font-family="sans-serif" font-size="12">`+"\n"+
		`<rect width="100%%" height="100%%" fill="white"/>`+"\n%s</svg>\n", left+width+80, y+line, body.String())
}
