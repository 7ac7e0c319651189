package main

import (
	"fmt"
	"os"
	"strings"
)

func milliseconds(ms float64) string {
	if ms < 100 {
		return fmt.Sprintf("%.1f", ms)
	}
	return fmt.Sprintf("%.0f", ms)
}

func (w *work) cell(who contender) string {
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

func (w *work) row() string {
	cells := []string{w.name, fmt.Sprint(w.runs)}
	for who := range contenders {
		cells = append(cells, w.cell(who))
	}
	ratio, goal := "", ""
	if w.median(ours) > 0 && w.median(w.rival) > 0 {
		r := w.median(ours) / w.median(w.rival)
		if ratio = fmt.Sprintf("%.2f x %s", r, contenderNames[w.rival]); w.limit > 0 && r <= w.limit {
			goal = fmt.Sprint(w.limit, ", met")
		} else if w.limit > 0 {
			goal = fmt.Sprint(w.limit, ", **missed**")
		}
	}
	return "| " + strings.Join(append(cells, ratio, goal), " | ") + " |"
}

const tableHead = "| Work | Runs | goprte | Hydra | PRRTE | floor | Ratio | Goal |\n"

func table(works []*work) string {
	text := tableHead + "|---|--:|--:|--:|--:|--:|---|---|\n"
	for _, w := range works {
		text += w.row() + "\n"
	}
	return text
}

// replaceTable puts a table in place of the one that a page has.
func replaceTable(page, table string) error {
	text, err := os.ReadFile(page)
	if err != nil {
		return err
	}
	before, rest, found := strings.Cut(string(text), tableHead)
	if !found {
		return fmt.Errorf("%s has no table to replace", page)
	}
	_, after, _ := strings.Cut(rest, "\n\n")
	return os.WriteFile(page, []byte(before+table+"\n"+after), 0o644)
}

// chart draws each row's times as bars, scaled to the slowest of that row.
func chart(works []*work) string {
	const left, width, line = 80, 480, 16
	colours := [contenders]string{ours: "#0b6bcb", hydra: "#9aa5b1", prrte: "#c3cad2", floor: "#5d9b63"}
	var body strings.Builder
	y := 8
	for _, w := range works {
		if w.limit == 0 {
			continue
		}
		y += line + 6
		fmt.Fprintf(&body, `<text x="12" y="%d" font-weight="bold">%s</text>`+"\n", y, strings.ReplaceAll(w.name, "`", ""))
		slowest := max(w.median(ours), w.median(hydra), w.median(prrte), w.median(floor))
		for who := range contenders {
			ms := w.median(who)
			if ms == 0 {
				continue
			}
			y += line
			length := max(1, int(width*ms/slowest))
			fmt.Fprintf(&body, `<text x="20" y="%d">%s</text><rect x="%d" y="%d" width="%d" height="12" fill="%s"/><text x="%d" y="%d">%s ms</text>`+"\n",
				y, contenderNames[who], left, y-10, length, colours[who], left+length+6, y, milliseconds(ms))
		}
	}
	return fmt.Sprintf(`<svg xmlns="http://www.w3.org/2000/svg" width="%d" height="%d" font-family="sans-serif" font-size="12">`+"\n"+
		`<rect width="100%%" height="100%%" fill="white"/>`+"\n%s</svg>\n", left+width+80, y+line, body.String())
}
