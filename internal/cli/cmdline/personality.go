package cmdline

import (
	"cmp"
	"os"
	"slices"
	"strings"

	"github.com/goprte/goprte/internal/cli/params"
	"github.com/goprte/goprte/internal/cli/personality"
	"github.com/goprte/goprte/internal/node/linkage"
	"github.com/goprte/goprte/internal/searchpath"
	"github.com/goprte/goprte/internal/textfile"
)

// clues are what a command line shows of the launcher that it was written for. They are
// gathered before it is parsed, since what its options mean depends on that.
type clues struct {
	// option and parameter are lists of names, as --personality takes them.
	option, parameter string
	// spelling is the first option that only one launcher takes.
	spelling string
	// given has the usual names of the options.
	given []string
	// command is the first context's.
	command []string
	appFile string
}

// gather reads the first context, and knows no more of an option than how many words it takes.
func (c *clues) gather(tool Tool, words []string) {
	for len(words) > 0 && len(words[0]) > 1 && words[0][0] == '-' && words[0] != "--" {
		o, name, value, attached, _ := readWord(tool, words[0])
		if o == nil {
			return // The parser will object.
		}
		args := words[1:min(len(words), 1+o.wordsAfter(words[1:], attached))]
		words = words[1+len(args):]
		if attached {
			args = append([]string{value}, args...)
		}
		if c.spelling == "" && personality.Taking(name) != nil {
			c.spelling = name
		}
		c.given = append(c.given, o.Names[0])
		switch usual := o.Names[0]; {
		case usual == "personality" && len(args) == 1:
			c.option = cmp.Or(withoutTorch(args[0]), c.option)
		case (usual == "mca" || usual == "prtemca") && len(args) == 2 && args[0] == params.Personality.Name():
			c.parameter = args[1]
		case usual == "app" && len(args) == 1:
			c.appFile = args[0]
		}
	}
	if len(words) > 0 && words[0] == "--" {
		words = words[1:]
	}
	c.command = words
}

// gatherFromAppFile looks at the first context of a file. A pipe can be read only once,
// and is left to the parser, as is any fault.
func (c *clues) gatherFromAppFile(tool Tool) {
	if info, err := os.Stat(c.appFile); err != nil || !info.Mode().IsRegular() {
		return
	}
	data, _ := textfile.Read(c.appFile)
	lines, _ := textfile.Lines(c.appFile, data)
	var joiner Joiner
	for _, text := range lines {
		line, _ := joiner.Add(text.Number, text.Text)
		c.gather(tool, line.Words)
		if len(c.command) > 0 {
			return
		}
	}
}

// withoutTorch returns the launcher's name in a list that may add torch to it.
func withoutTorch(list string) (name string) {
	for item := range strings.SplitSeq(list, ",") {
		if !strings.EqualFold(item, "torch") {
			name = item
		}
	}
	return name
}

// calledAsMPIs reports whether the command has the name of an MPI's launcher.
func (in *Invocation) calledAsMPIs() bool { return in.Name == "mpirun" || in.Name == "mpiexec" }

// choosePersonality settles it before any option is read. A bad name is reported then.
func (p *parser) choosePersonality() {
	p.personality = &personality.PRRTE
	if p.in.Tool&jobs == 0 {
		return
	}
	var c clues
	c.gather(p.in.Tool, p.in.Args)
	if c.appFile != "" {
		c.gatherFromAppFile(p.in.Tool)
	}
	chosen, why := p.toldPersonality(&c)
	if chosen == nil && p.in.calledAsMPIs() {
		chosen, why = p.guessPersonality(&c)
	}
	if chosen != nil {
		p.personality = chosen
		p.cmd.ActingAs = chosen.Launcher + ", since " + why
	}
	if !slices.Contains(c.given, "version") && !slices.Contains(c.given, "help") {
		p.readVariables(c.given)
	}
}

func (p *parser) toldPersonality(c *clues) (chosen *personality.Personality, why string) {
	if c.option != "" {
		return personality.Named(c.option), "--personality says so"
	}
	if c.parameter == "" {
		var set params.Set
		_ = set.Load(p.in.Env, p.in.calledAsMPIs()) // It is loaded again, for its faults.
		c.parameter = set.Text(params.Personality)
	}
	return personality.Named(withoutTorch(c.parameter)), "the parameter personality says so"
}

func (p *parser) guessPersonality(c *clues) (chosen *personality.Personality, why string) {
	search, _ := p.getenv("PATH")
	if len(c.command) > 0 {
		libraries, _ := p.getenv("LD_LIBRARY_PATH")
		path, _ := searchpath.Find(c.command[0], search+":.", p.in.Dir) // It may be only on the nodes.
		path = linkage.Unwrap(path, c.command[1:], search, p.in.Dir)
		mpi, _ := linkage.MPIOf(path, libraries) // A script links none.
		if chosen := personality.OfLibrary(mpi); chosen != nil {
			return chosen, path + " links its library"
		}
	}
	if chosen, path := p.hiddenLauncher(); chosen != nil {
		return chosen, "that is what " + path + " is"
	}
	if c.spelling != "" {
		return personality.Taking(c.spelling), "only that takes " + Dashed(c.spelling)
	}
	return &personality.OpenMPI5, "nothing points to another"
}

// A hidden launcher is the next mpirun or mpiexec on PATH. Its kind is nil if there is none.
type hidden struct {
	kind *personality.Personality
	path string
}

// hiddenLauncher searches PATH at most once.
func (p *parser) hiddenLauncher() (*personality.Personality, string) {
	if p.hidden == nil {
		search, _ := p.getenv("PATH")
		names := []string{"mpirun", "mpiexec"}
		if p.in.Name == "mpiexec" {
			slices.Reverse(names)
		}
		kind, path := personality.Hidden(search, names...)
		p.hidden = &hidden{kind, path}
	}
	return p.hidden.kind, p.hidden.path
}

// personalities checks a list of names, and acts on torch. The launcher has been chosen.
func (p *parser) personalities(list string) {
	p.cmd.Job.Personality = ""
	launchers := 0
	for name := range strings.SplitSeq(list, ",") {
		switch named := personality.Named(name); {
		case strings.EqualFold(name, "torch"):
			p.cmd.Job.Personality = "torch"
		case named == nil:
			p.failf("%q is not prte, ompi, ompi4, hydra, intel or torch", name)
		case p.inTask:
			p.personality = named
		default:
			launchers++
		}
	}
	if launchers > 1 {
		p.failf("%s names two launchers; only torch goes with another", list)
	}
}
