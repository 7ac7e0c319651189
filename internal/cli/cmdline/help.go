package cmdline

import (
	"fmt"
	"strings"

	"github.com/goprte/goprte/internal/cli/params"
)

// Synopsis returns the tool's forms of use, each without the command's name.
func (t Tool) Synopsis() []string {
	if t&jobs == 0 {
		return []string{"[options]"}
	}
	return []string{"[options] PROGRAM [ARGUMENTS] [: [options] PROGRAM [ARGUMENTS]]...", "[options] --tasks FILE"}
}

// Summary says in a line what the tool is for.
func (t Tool) Summary() string {
	switch t {
	case Prterun:
		return "Run a parallel program on this host or many"
	case Prte:
		return "Start a persistent DVM: a daemon on each node, which prun sends jobs to"
	case Prun:
		return "Run a job, or a file of tasks, in a running DVM"
	case Prted:
		return "Join this node to a DVM whose daemons the site starts itself"
	}
	return "End a DVM and the jobs in it"
}

// Usage returns the option's spellings and arguments, as in "-n, -np N".
func (o *Option) Usage() string {
	names := make([]string, len(o.Names))
	for i, name := range o.Names {
		names[i] = Dashed(name)
	}
	if o.TakesValue() {
		return strings.Join(names, ", ") + " " + o.Args
	}
	return strings.Join(names, ", ") + o.Args
}

func help(in *Invocation, topic string) (string, error) {
	var b strings.Builder
	switch topic {
	case "", "all":
		for i, form := range in.Tool.Synopsis() {
			fmt.Fprintf(&b, "%-6s %s %s\n", [...]string{"Usage:", ""}[i], in.Name, form)
		}
		fmt.Fprintf(&b, "\n%s.\n", in.Tool.Summary())
		// The tools that run no jobs have few enough options to show them all.
		listOptions(&b, in.Tool, topic == "all" || in.Tool&jobs == 0)
		b.WriteString("\nOptions take one dash or two, and may be shortened.\n")
		if topic == "" && in.Tool&jobs != 0 {
			fmt.Fprintf(&b, "There are more: %s --help all, --help parameters, --help OPTION.\n", in.Name)
		}
	case "parameters", "params":
		b.WriteString("Set these with --prtemca NAME VALUE, $PRTE_MCA_NAME or ~/.prte/mca-params.conf.\n\n")
		for id := range params.Count {
			entry(&b, id.Name(), params.Table[id].Summary())
		}
	default:
		name := strings.TrimLeft(topic, "-")
		switch o, err := lookup(in.Tool, name); {
		case err != nil:
			return "", fmt.Errorf("%s %w", topic, err)
		case o == nil:
			return "", fmt.Errorf("%s is no option; %s", topic, suggestion(in, name))
		case o.Refused:
			entry(&b, o.Usage(), "Not supported: "+o.Help)
		default:
			entry(&b, o.Usage(), o.Help)
		}
	}
	return b.String(), nil
}

func listOptions(b *strings.Builder, tool Tool, all bool) {
	for _, section := range Table {
		title := "\n" + section.Title + ":\n"
		for _, o := range section.Options {
			if o.Tools&tool != 0 && !o.Refused && (all || o.Common) {
				b.WriteString(title)
				title = ""
				entry(b, o.Usage(), o.Help)
			}
		}
	}
}

// entry writes a term and its text in two columns that fit 80 characters.
func entry(b *strings.Builder, term, text string) {
	const column, width = 28, 80
	line := "  " + term
	if len(line) > column-2 {
		b.WriteString(line + "\n")
		line = ""
	}
	for word := range strings.FieldsSeq(text) {
		if len(line) > column && len(line)+1+len(word) > width {
			b.WriteString(line + "\n")
			line = ""
		}
		line = fmt.Sprintf("%-*s %s", column-1, line, word)
	}
	b.WriteString(line + "\n")
}
