package manual

import (
	"fmt"
	"strings"

	"github.com/goprte/goprte/internal/cli/cmdline"
	"github.com/goprte/goprte/internal/cli/params"
)

// A roff is a man page being written.
type roff struct{ strings.Builder }

var roffEscapes = strings.NewReplacer(
	`\`, `\e`, "-", `\-`, "'", `\(aq`, `"`, `\(dq`, "~", `\(ti`, "^", `\(ha`, "\n", " ",
)

// escape makes text mean itself, at the start of a line too.
func escape(text string) string { return `\&` + roffEscapes.Replace(text) }

func (r *roff) begin(name, summary, version string) {
	fmt.Fprintf(r, ".TH %s 1 \"\" \"goprte %s\" \"goprte manual\"\n.nh\n.ad l\n", strings.ToUpper(name), version)
	fmt.Fprintf(r, ".SH NAME\n%s \\- %s\n.SH SYNOPSIS\n", name, strings.ToLower(summary[:1])+summary[1:])
}

func (r *roff) item(term, text string) {
	fmt.Fprintf(r, ".TP\n\\fB%s\\fR\n%s\n", escape(term), escape(text))
}

var exitStatuses = []struct{ status, meaning string }{
	{"0", "Nothing failed."},
	{"N", "The status of the first rank that failed."},
	{"128 + N", "Signal N killed a rank, or told the command to stop."},
	{"127, 126", "The program was not found, or cannot be run."},
	{"110", "A time limit passed."},
	{"2", "The command line, or a file that it names, is at fault."},
	{"1", "Any other failure, or a task that failed."},
}

func (r *roff) end() string {
	r.WriteString(".SH EXIT STATUS\n")
	for _, exit := range exitStatuses {
		r.item(exit.status, exit.meaning)
	}
	r.WriteString(".SH SEE ALSO\n")
	for _, tool := range cmdline.Tools {
		fmt.Fprintf(r, ".BR %s (1),\n", tool)
	}
	r.WriteString(".BR prtectl (1)\n")
	return r.String()
}

// ManPage returns the page of a tool that is installed under a name.
func ManPage(tool cmdline.Tool, name, version string) string {
	var r roff
	r.begin(name, tool.Summary(), version)
	for _, form := range tool.Synopsis() {
		fmt.Fprintf(&r, ".B %s\n%s\n.br\n", name, escape(form))
	}
	r.WriteString(".SH DESCRIPTION\ngoprte is an independent implementation of the interface of PRRTE.\n" +
		"A DVM is a controller and one daemon on each node.\n.SH OPTIONS\n" +
		"Each option takes one dash or two, and may be shortened to any beginning that is its alone.\n")
	var refused []cmdline.Option
	for _, section := range cmdline.Table {
		title := ".SS " + section.Title + "\n"
		for _, o := range section.Options {
			if o.Tools&tool != 0 && o.Refused {
				refused = append(refused, o)
			} else if o.Tools&tool != 0 {
				r.WriteString(title)
				title = ""
				r.item(o.Usage(), o.Help+".")
			}
		}
	}
	for i, o := range refused {
		if i == 0 {
			r.WriteString(".SS Refused options\n")
		}
		r.item(o.Usage(), "Not supported: "+o.Help+".")
	}
	if tool == cmdline.Pterm || tool == cmdline.Prted {
		return r.end()
	}
	r.WriteString(".SH PARAMETERS\n" + escape("Strongest first: --prtemca NAME VALUE or --mca; $"+params.RuntimePrefix+
		"NAME; ~/.prte/mca-params.conf; --tune; "+params.SystemPath+".") + "\n")
	for id := range params.Count {
		if p := params.Table[id]; p.Job || tool != cmdline.Prun {
			r.item(id.Name(), p.Summary()+".")
		}
	}
	return r.end()
}
