package release

import (
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/goprte/goprte/test/harness"
)

// An option is an entry of a command's help, such as "-n, -np N".
type option struct {
	names    []string // without dashes
	values   int      // the words that must follow it
	optional bool     // it may be given a value after "="
}

// optionEntry matches the term of an entry, which two spaces or the line's end close.
var optionEntry = regexp.MustCompile(`(?m)^  (-\S+(?: \S+)*)`)

func optionsIn(help string) (options []option) {
	for _, entry := range optionEntry.FindAllStringSubmatch(help, -1) {
		term, _, optional := strings.Cut(entry[1], "[=")
		o := option{optional: optional}
		for word := range strings.FieldsSeq(term) {
			if strings.HasPrefix(word, "-") {
				o.names = append(o.names, strings.Trim(word, "-,"))
			} else {
				o.values++
			}
		}
		options = append(options, o)
	}
	return options
}

// keeps reports whether o is the released option, perhaps with more spellings.
func (o option) keeps(released option) bool {
	lost := slices.ContainsFunc(released.names, func(name string) bool { return !slices.Contains(o.names, name) })
	return !lost && o.values == released.values && (o.optional || !released.optional)
}

// A resolver asks one build of a command what a word means. It uses --help=OPTION,
// which finds an option as the command line does, and runs nothing.
type resolver struct {
	env     *harness.Env
	command string
	answers map[string]harness.Result
}

func newResolver(e *harness.Env, command string) resolver {
	return resolver{env: e, command: command, answers: map[string]harness.Result{}}
}

func (r resolver) ask(word string) harness.Result {
	if _, asked := r.answers[word]; !asked {
		// The dashes keep the word from being taken for a topic, such as "all".
		r.answers[word] = r.env.Run(r.command, "--help=--"+word)
	}
	return r.answers[word]
}

func (r resolver) means(word string, o option) bool {
	found := optionsIn(r.ask(word).Stdout)
	return len(found) == 1 && found[0].keeps(o)
}

// optionsRemain checks every command but prtectl, whose grammar is another.
func optionsRemain(t *testing.T, r release) {
	commands, err := os.ReadDir(r.tree + "/cmd")
	require.NoError(t, err)
	for _, command := range commands {
		if command.Name() == "prtectl" {
			continue
		}
		t.Run(command.Name(), func(t *testing.T) {
			t.Parallel()
			optionsOfCommandRemain(t, r, command.Name())
		})
	}
}

func optionsOfCommandRemain(t *testing.T, r release, command string) {
	e := harness.New(t)
	released := optionsIn(r.in(e).Run(command, "--help=all").OK().Stdout)
	require.NotEmpty(t, released)
	offered := optionsIn(e.Run(command, "--help=all").OK().Stdout)
	old := newResolver(r.in(e), command)
	now := newResolver(e, command)
	for _, o := range released {
		require.True(t, old.means(o.names[0], o), "the release's help is misread:\n%v", old.ask(o.names[0]))
		// --help=OPTION also describes options that the command refuses.
		kept := slices.ContainsFunc(offered, func(candidate option) bool { return candidate.keeps(o) })
		if !assert.True(t, kept, "%s no longer offers %+v", command, o) {
			continue
		}
		for _, word := range beginnings(o.names) {
			// Asking the release only about the doubtful words saves most of its runs.
			if !now.means(word, o) && old.means(word, o) {
				t.Errorf("%s --%s meant --%s, and no longer does:\n%v", command, word, o.names[0], now.ask(word))
			}
		}
	}
}

// beginnings returns each way to shorten the names, and the names themselves.
func beginnings(names []string) (words []string) {
	for _, name := range names {
		for i := range len(name) {
			words = append(words, name[:i+1])
		}
	}
	slices.Sort(words)
	return slices.Compact(words)
}
