package cmdline

import (
	"fmt"
	"slices"
	"strings"

	"github.com/goprte/goprte/internal/api"
	"github.com/goprte/goprte/internal/cli/params"
	"github.com/goprte/goprte/internal/cli/personality"
)

// MaxApps is the most app contexts that a job may have.
const MaxApps = 1 << 16

// A parser holds what the options have said so far. Its first error sticks,
// so that the table's functions need not return one.
type parser struct {
	in  *Invocation
	cmd Command
	err error
	// personality is chosen before any option is read.
	personality *personality.Personality
	hidden      *hidden

	words  []string // those not yet read
	option string   // the option being read, as it was typed
	given  []string // the usual names of those that have been read

	apps []draft // the contexts that are complete
	app  draft   // the one being read
	base draft   // what each context starts from

	// What rules every context, in whichever it was given.
	env                []api.EnvEdit
	oversubscribe, cpu string // qualifiers of --map-by
	preloadBinary      bool
	// buffering says that --stream-buffering was given.
	buffering bool

	// What was said in Hydra's or Intel MPI's words, and is acted on once all are read.
	hydraBindTo, hydraMapBy, launcherArgs string
	machineFile, everyCore                bool

	helpTopic  *string
	appFile    string
	formedBy   string // an option that only a new DVM can honour
	targetedBy string // the option that named reservations; empty for a default
	hostsNamed bool   // options or parameters name the nodes of the DVM
	stdinGiven bool
	inTask     bool
}

// A draft is an app context before its placement options are joined.
type draft struct {
	api.App
	counted    bool   // -n was given, if only as 0
	mapping    string // --map-by less its qualifiers
	mappedBy   string // the option that gave the mapping; empty for a default
	aside      string // the mapping as a qualifier, if it can go beside another
	sequence   *sequenceFile
	qualifiers string // each after a colon
	ownHosts   bool   // Hosts are not a default
	hydraHosts bool   // they were named with -hosts or -f
}

// Parse reads a command line. Its errors are all faults of usage.
func Parse(in Invocation) (*Command, error) {
	p := &parser{in: &in}
	p.cmd.Job.Stdin = api.StdinOne
	p.cmd.Signals = defaultSignals
	p.choosePersonality()
	p.contexts(in.Args)
	if p.helpTopic != nil {
		p.cmd.Print, p.err = help(p.in, *p.helpTopic)
	} else if p.err == nil && p.cmd.Print == "" {
		p.finishCommand()
	}
	if p.err != nil {
		return nil, p.err
	}
	return &p.cmd, nil
}

// contexts reads "[options] program [arguments]", any number of times with
// colons between. Options that no program follows are left in p.app.
func (p *parser) contexts(words []string) {
	p.words = words
	for afterColon := false; ; afterColon = true {
		p.options()
		end := slices.Index(p.words, ":")
		if end < 0 {
			end = len(p.words)
		}
		switch {
		case p.err != nil, p.cmd.Print != "", len(p.words) == 0 && !afterColon:
			return
		case p.in.Tool&jobs == 0:
			p.errorf("unexpected argument %q; %s runs no program, prun and prterun do", p.words[0], p.in.Name)
		case end == 0:
			p.errorf(`":" must have a program on either side`)
		case p.words[0] == "":
			p.errorf("the program's name is empty")
		case len(p.apps) == MaxApps:
			p.errorf("more than %d app contexts", MaxApps)
		}
		p.app.Command = p.words[:end:end]
		p.warnOfMistakes()
		p.apps = append(p.apps, p.app)
		// The first context's placement rules the later ones anyway.
		p.app = draft{App: p.base.App, counted: p.base.counted}
		p.app.RankBy, p.app.BindTo = "", ""
		if end == len(p.words) {
			return
		}
		p.words = p.words[end+1:]
	}
}

// options reads up to the first word that is no option.
func (p *parser) options() {
	for len(p.words) > 0 && p.err == nil {
		word := p.words[0]
		if strings.HasPrefix(word, "\u2013") || strings.HasPrefix(word, "\u2014") || strings.HasPrefix(word, "\u2212") {
			p.errorf("%s begins with a typographic dash, as text pasted from a document may; type - in its place", word)
		}
		if len(word) < 2 || word[0] != '-' {
			return
		}
		p.words = p.words[1:]
		if word == "--" {
			return
		}
		p.readOption(word)
	}
}

// readWord finds the option that a word spells, which is nil if there is none.
func readWord(tool Tool, word string) (o *Option, name, value string, attached bool, err error) {
	typed, value, attached := strings.Cut(word, "=")
	name = strings.TrimPrefix(typed[1:], "-")
	o, err = lookup(tool, name)
	if short := strings.TrimRight(name, "0123456789"); o == nil && err == nil && !attached && short != name {
		// A count may touch its option, as in -n4.
		if counter, _ := lookup(tool, short); counter != nil && counter.Args == "N" {
			return counter, short, name[len(short):], true, nil
		}
	}
	return o, name, value, attached, err
}

func (p *parser) readOption(word string) {
	o, name, value, attached, err := readWord(p.in.Tool, word)
	typed, _, _ := strings.Cut(word, "=")
	p.option = typed
	switch {
	case err != nil:
		p.errorf("%s %w", typed, err)
	case o == nil:
		p.errorf("unknown option %s; %s", typed, suggestion(p.in, name))
	case o.Refused:
		p.errorf("%s is not supported: %s", typed, o.Help)
	case o.Tools&p.in.Tool == 0:
		p.errorf("%s is an option of %s, not of %s", typed, o.Tools, p.in.Name)
	case p.inTask && (o.once || o.Tools&Prun == 0):
		p.errorf("%s applies to the whole run; give it on the command line, not in a task", typed)
	case attached && o.Args == "":
		p.errorf("%s takes no value", typed)
	default:
		if !slices.Contains(p.given, o.Names[0]) {
			p.given = add(p.given, o.Names[0])
		}
		if o.Tools&Prun == 0 {
			p.formedBy = typed
		}
		if !attached && o.TakesValue() {
			value = p.take(o.Args)
		}
		if o.set != nil && p.err == nil {
			o.set(p, value)
		}
	}
}

// take returns the next word as an argument of the current option.
func (p *parser) take(what string) string {
	if len(p.words) == 0 {
		p.errorf("%s must be followed by %s", p.option, what)
		return ""
	}
	word := p.words[0]
	p.words = p.words[1:]
	return word
}

func (p *parser) errorf(format string, args ...any) {
	if p.err == nil {
		p.err = fmt.Errorf(format, args...)
	}
}

// check fails the current option if err is not nil.
func (p *parser) check(err error) {
	if err != nil {
		p.errorf("%s: %w", p.option, err)
	}
}

// failf fails the current option.
func (p *parser) failf(format string, args ...any) { p.check(fmt.Errorf(format, args...)) }

// param makes the current option set a parameter.
func (p *parser) param(id params.ID, value string) {
	p.check(p.cmd.Params.Put(id, value, params.Option))
}

func (p *parser) getenv(name string) (value string, ok bool) {
	for _, entry := range p.in.Env {
		if n, v, _ := strings.Cut(entry, "="); n == name {
			return v, true
		}
	}
	return "", false
}

func (p *parser) warnf(format string, args ...any) {
	p.cmd.Params.Warnings = append(p.cmd.Params.Warnings, fmt.Sprintf(format, args...))
}

// add is append for slices that tasks share with their defaults.
func add[T any](list []T, more ...T) []T { return append(slices.Clip(list), more...) }
