package manual

import (
	"fmt"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/goprte/goprte/internal/cli/cmdline"
	"github.com/goprte/goprte/internal/cli/params"
)

// A roff is a man page being written.
type roff struct{ strings.Builder }

// escape makes text mean itself, at the start of a line too.
func escape(text string) string {
	return `\&` + strings.NewReplacer(`\`, `\e`, "-", `\-`, "'", `\(aq`, `"`, `\(dq`, "~", `\(ti`, "^", `\(ha`, "\n", " ").Replace(text)
}

func (r *roff) begin(name, summary, version string) {
	fmt.Fprintf(r, ".TH %s 1 \"\" \"goprte %s\" \"goprte manual\"\n.nh\n.ad l\n", strings.ToUpper(name), version)
	fmt.Fprintf(r, ".SH NAME\n%s \\- %s\n.SH SYNOPSIS\n", name, strings.ToLower(summary[:1])+summary[1:])
}

func (r *roff) item(term, text string) {
	fmt.Fprintf(r, ".TP\n\\fB%s\\fR\n%s\n", escape(term), escape(text))
}

func (r *roff) end() string {
	r.WriteString(".SH EXIT STATUS\n")
	r.item("0", "Nothing failed.")
	r.item("N", "The status of the first rank that failed.")
	r.item("128 + N", "Signal N killed a rank, or told the command to stop.")
	r.item("127, 126", "The program was not found, or cannot be run.")
	r.item("110", "A time limit passed.")
	r.item("2", "The command line, or a file that it names, is at fault.")
	r.item("1", "Any other failure, or a task that failed.")
	r.WriteString(".SH SEE ALSO\n.BR prterun (1),\n.BR prte (1),\n.BR prun (1),\n.BR pterm (1),\n.BR prted (1),\n.BR prtectl (1)\n")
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

// VerbsManPage returns the one page of a command that has verbs.
func VerbsManPage(root *cobra.Command, version string) string {
	var r roff
	flags := func(set *pflag.FlagSet) {
		set.VisitAll(func(f *pflag.Flag) {
			term := "--" + f.Name
			if f.Shorthand != "" {
				term = "-" + f.Shorthand + ", " + term
			}
			arg, help := pflag.UnquoteUsage(f)
			r.item(strings.TrimSpace(term+" "+arg), help)
		})
	}
	r.begin(root.Name(), root.Short, version)
	fmt.Fprintf(&r, ".B %s\n[options] VERB [ARGUMENTS]\n.SH OPTIONS\n", root.Name())
	flags(root.LocalFlags())
	r.WriteString(".SH VERBS\n")
	for _, verb := range root.Commands() {
		fmt.Fprintf(&r, ".SS %s\n", escape(verb.Use))
		text := verb.Long
		if text == "" {
			text = verb.Short + "."
		}
		for paragraph := range strings.SplitSeq(text, "\n\n") {
			fmt.Fprintf(&r, ".PP\n%s\n", escape(paragraph))
		}
		flags(verb.LocalFlags())
	}
	return r.end()
}
