package cmdline

import (
	"fmt"
	"slices"
	"strings"

	"github.com/goprte/goprte/internal/textfile"
)

// readAppFile reads the contexts that --app names.
func (p *parser) readAppFile() {
	name := p.appFile
	if len(p.apps) > 0 {
		p.errorf("the programs are in %s, so the command line cannot name one too", name)
	}
	p.option = "--app"
	lines, err := textfile.Lines(name, p.file(name).Data)
	p.check(err)
	p.appFile = ""
	var joiner Joiner
	for i := 0; i <= len(lines) && p.err == nil; i++ {
		var line Line
		if i < len(lines) {
			line, p.err = joiner.Add(lines[i].Number, lines[i].Text)
		} else {
			line, p.err = joiner.End()
		}
		if len(line.Words) > 0 {
			p.readAppLine(line.Words, lines[min(i+1, len(lines)):])
		}
		if p.err != nil {
			p.err = fmt.Errorf("%s:%d: %w", name, line.Number, p.err)
		}
	}
	if len(p.apps) == 0 {
		p.errorf("%s names no program", name)
	}
}

// readAppLine reads one command of the file, which the lines of rest follow.
func (p *parser) readAppLine(words []string, rest []textfile.Line) {
	// Hydra's files may end a line with the colon that it implies.
	if last := len(words) - 1; words[last] == ":" {
		words = words[:last]
	}
	before := len(p.apps)
	p.contexts(words)
	switch {
	case p.appFile != "":
		p.errorf("one file of app contexts cannot name another")
	// A line of options alone, as Intel MPI has them, joins the next.
	case len(p.apps) == before && !slices.ContainsFunc(rest, saysSomething):
		p.errorf("no program to run")
	}
}

func saysSomething(line textfile.Line) bool {
	text := strings.TrimSpace(line.Text)
	return text != "" && text[0] != '#'
}
