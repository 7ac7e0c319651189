package cmdline

import (
	"fmt"
	"iter"
	"slices"
	"strings"

	"github.com/goprte/goprte/internal/cli/suggest"
)

// An Option is one row of the table.
type Option struct {
	// Names are its spellings without dashes, the usual one first. Each takes
	// one dash or two.
	Names []string
	// Args names its arguments for people. It is empty if there are none, and
	// begins with "[=" if the one argument is optional and follows "=".
	Args string
	// Choices are the usual values of the first, for shells to offer.
	Choices string
	Tools   Tool
	// Help says what it does or, if it is refused, why.
	Help    string
	Refused bool
	// Common options are those that the short help shows.
	Common bool

	// whole marks an option that cannot be abbreviated. Those that are added must be, or
	// they would make ambiguous what has been short for another.
	whole bool
	// once marks an option of the whole command, which a task cannot give.
	once bool
	// set records the option. It gets the first argument and takes any other
	// from the parser. It is nil if the option asks for what is always so.
	set func(p *parser, value string)
}

// A Section is a group of options under a heading.
type Section struct {
	Title   string
	Options []Option
}

// Table holds every option of every tool. It is static data, so that it costs
// nothing at start-up.
var Table = []Section{
	{"Processes", processOptions},
	{"Hosts", hostOptions},
	{"Placement", placementOptions},
	{"Environment and parameters", environmentOptions},
	{"Input and output", outputOptions},
	{"Displays", displayOptions},
	{"Time limits and failures", failureOptions},
	{"Tasks", taskOptions},
	{"Using a running DVM", connectOptions},
	{"Forming a DVM", formOptions},
	{"General", generalOptions},
	{"Hydra and Intel MPI", hydraOptions},
	{"Open MPI 4", orteOptions},
	{"Other launchers", foreignOptions},
}

// Options yields the table's rows in order.
func Options() iter.Seq[*Option] {
	return func(yield func(*Option) bool) {
		for _, section := range Table {
			for i := range section.Options {
				if !yield(&section.Options[i]) {
					return
				}
			}
		}
	}
}

// Dashed returns an option's name as it is usually typed.
func Dashed(name string) string {
	if len(name) == 1 || slices.Contains(oneDash, name) {
		return "-" + name
	}
	return "--" + name
}

// oneDash lists the long names that come from launchers which use one dash.
var oneDash = []string{
	"np", "rf", "ppn", "perhost", "hosts", "genv", "env", "genvall", "envall", "genvnone", "envnone", "genvlist",
	"envlist", "configfile", "prepend-rank", "bootstrap", "launcher-exec", "bootstrap-exec", "iface", "print-rank-map",
	"disable-auto-cleanup", "outfile-pattern", "errfile-pattern", "prepend-pattern", "membind", "rr", "grr", "rsh",
	"rmk", "demux", "localhost", "disable-x", "enable-x", "localonly", "usize", "print-all-exitcodes", "ordered-output",
	"check_mpi", "check-mpi", "trace", "gtool", "aps", "IB", "psm2", "ofi", "prot", "bootstrap-exec-args", "hosts-group",
	"skip-launch-node", "gwdir", "prepend-timestamp", "info", "topolib", "disable-hostname-propagation", "hybrid-hosts",
	"silent-abort", "rankmap", "order-nodes", "gpus-per-proc", "nameserver", "pmi-port", "gdb", "mps", "gtoolfile",
}

// TakesValue reports whether the option must be given an argument.
func (o *Option) TakesValue() bool { return o.Args != "" && !strings.HasPrefix(o.Args, "[=") }

// wordsAfter says how many of the words that follow the option are its arguments.
func (o *Option) wordsAfter(words []string, attached bool) int {
	n := len(strings.Fields(o.Args))
	switch {
	case !o.TakesValue():
		return 0
	case attached:
		return n - 1
	case o.Args == "NAME VALUE" && len(words) > 0 && strings.Contains(words[0], "="):
		return 1
	}
	return n
}

// lookup finds the option that name spells, or that it alone begins among the
// options of the tool. It returns nil and no error if there is none.
func lookup(tool Tool, name string) (*Option, error) {
	for o := range Options() {
		if slices.Contains(o.Names, name) {
			return o, nil
		}
	}
	if len(name) < 2 {
		return nil, nil
	}
	var found *Option
	var choices []string
	for o := range Options() {
		i := slices.IndexFunc(o.Names, func(n string) bool { return strings.HasPrefix(n, name) })
		if i >= 0 && o.Tools&tool != 0 && !o.whole {
			found = o
			choices = append(choices, Dashed(o.Names[i]))
		}
	}
	if len(choices) > 1 {
		return nil, fmt.Errorf("is short for several options: %s", strings.Join(choices, ", "))
	}
	return found, nil
}

// suggestion says what to do about a name that is no option.
func suggestion(in *Invocation, name string) string {
	guess, likely := suggest.Name(name, func(yield func(string) bool) {
		for o := range Options() {
			for _, n := range o.Names {
				if o.Tools&in.Tool != 0 && !o.Refused && !yield(n) {
					return
				}
			}
		}
	})
	if likely && len(name) > 2 {
		return "did you mean " + Dashed(guess) + "?"
	}
	return "see " + in.Name + " --help"
}
