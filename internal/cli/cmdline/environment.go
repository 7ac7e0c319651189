package cmdline

import (
	"slices"
	"strconv"
	"strings"

	"github.com/goprte/goprte/internal/api"
	"github.com/goprte/goprte/internal/cli/params"
)

var environmentOptions = []Option{
	{Names: []string{"x"}, Args: "NAME[=VALUE]", Tools: jobs | Prte, Common: true,
		Help: "Set a variable for the ranks, or pass on ours; PREFIX* passes on all that begin so. " +
			"In the first context it reaches all",
		set: func(p *parser, v string) { p.edit(p.export(v)...) }},
	{Names: []string{"set-env"}, Args: "NAME=VALUE", Tools: jobs,
		Help: "Set a variable. This and the next three apply in the order given",
		set: func(p *parser, v string) {
			if !strings.Contains(v, "=") {
				p.failf("%q is not NAME=VALUE", v)
			}
			p.edit(p.export(v)...)
		}},
	{Names: []string{"unset-env"}, Args: "NAME", Tools: jobs,
		Help: "Remove a variable, or with PREFIX* all that begin so",
		set:  func(p *parser, v string) { p.edit(api.EnvEdit{Op: api.EnvUnset, Name: p.variable(v)}) }},
	{Names: []string{"prepend-env"}, Args: "NAME[C] VALUE", Tools: jobs,
		Help: "Put VALUE before a variable's value, with the character C between (default :)",
		set:  func(p *parser, v string) { p.extend(api.EnvPrepend, v) }},
	{Names: []string{"append-env"}, Args: "NAME[C] VALUE", Tools: jobs,
		Help: "Put VALUE after it",
		set:  func(p *parser, v string) { p.extend(api.EnvAppend, v) }},
	{Names: []string{"genv"}, Args: "NAME VALUE", Tools: jobs, Help: "Set a variable for every context",
		set: func(p *parser, v string) { p.env = add(p.env, p.pair(v)) }},
	{Names: []string{"env"}, Args: "NAME VALUE", Tools: jobs, Help: "Set a variable for this context",
		set: func(p *parser, v string) { p.app.Env = add(p.app.Env, p.pair(v)) }},
	{Names: []string{"fwd-environment"}, Args: "[=BOOL]", Tools: jobs,
		Help: "Give the ranks our environment, which is the default. " +
			"With false they get their daemon's, and what options set",
		set: (*parser).forwardEnvironment},
	{Names: []string{"genvall", "envall"}, Tools: jobs, Help: "The same as --fwd-environment",
		set: (*parser).forwardEnvironment},
	{Names: []string{"genvnone", "envnone"}, Tools: jobs, Help: "The same as --fwd-environment=false",
		set: func(p *parser, _ string) { p.forwardEnvironment("false") }},
	{Names: []string{"genvlist", "envlist"}, Args: "NAMES", Tools: jobs,
		Help: "Of our environment, pass on only these variables, separated by commas",
		set: func(p *parser, v string) {
			p.forwardEnvironment("false")
			for name := range strings.SplitSeq(v, ",") {
				p.edit(p.export(name)...)
			}
		}},
	{Names: []string{"mca", "gmca"}, Args: "NAME VALUE", Tools: jobs | Prte, Common: true,
		Help: "Set a parameter of the runtime, of PMIx or of Open MPI, as its name says",
		set:  func(p *parser, v string) { p.check(p.cmd.Params.PutAny(v, p.paramValue(v), params.CommandLine)) }},
	{Names: []string{"prtemca"}, Args: "NAME VALUE", Tools: jobs | Prte,
		Help: "Set a parameter of the runtime; --help parameters lists them",
		set:  func(p *parser, v string) { p.check(p.cmd.Params.PutRuntime(v, p.paramValue(v), params.CommandLine)) }},
	{Names: []string{"pmixmca", "gpmixmca"}, Args: "NAME VALUE", Tools: jobs | Prte,
		Help: "Set a parameter of the ranks' PMIx library",
		set: func(p *parser, v string) {
			p.check(p.cmd.Params.PutLibrary(params.PMIxPrefix, v, p.paramValue(v), params.CommandLine))
		}},
	{Names: []string{"omca"}, Args: "NAME VALUE", Tools: jobs, Help: "Set a parameter of Open MPI for this context",
		set: func(p *parser, v string) {
			p.app.Env = add(p.app.Env, api.EnvEdit{Name: params.OpenMPIPrefix + v, Value: p.paramValue(v)})
		}},
	{Names: []string{"gomca"}, Args: "NAME VALUE", Tools: jobs, Help: "Set a parameter of Open MPI for every context",
		set: func(p *parser, v string) { p.library(v, p.paramValue(v)) }},
	{Names: []string{"tune", "am", "amca"}, Args: "FILES", Tools: jobs | Prte,
		Help: "Read parameters, as for --mca, and variables, as for -x, from these files, separated by commas",
		set: func(p *parser, v string) {
			for name := range strings.SplitSeq(v, ",") {
				p.check(p.cmd.Params.Parse(name, p.file(name).Data, params.TuneFile))
			}
		}},
	{Names: []string{"initial-errhandler"}, Args: "HANDLER", Tools: jobs, Help: "Open MPI's first error handler",
		set: func(p *parser, v string) { p.library("mpi_initial_errhandler", p.text(v)) }},
	{Names: []string{"display-comm"}, Tools: jobs, Help: "Have Open MPI print its transports in MPI_Init",
		set: func(p *parser, _ string) { p.library("hook_comm_method_display", "mpi_init") }},
	{Names: []string{"display-comm-finalize"}, Tools: jobs, Help: "Have Open MPI print them in MPI_Finalize",
		set: func(p *parser, _ string) { p.library("hook_comm_method_display", "mpi_finalize") }},
	{Names: []string{"memory-alloc-kinds"}, Args: "LIST", Tools: jobs,
		Help: "The kinds of memory that the program asks its MPI library to support",
		set:  (*parser).memoryKinds},
	{Names: []string{"gpu-support"}, Tools: jobs, Refused: true,
		Help: "set the MPI library's own switch, such as --mca accelerator null or -x MPIR_CVAR_ENABLE_GPU=0"},
	{Names: []string{"app-pmix-prefix", "app-prefix"}, Args: "DIR", Tools: jobs,
		Help: "Have the ranks use the PMIx library that is installed under DIR",
		set: func(p *parser, v string) {
			p.edit(api.EnvEdit{Name: "PMIX_PREFIX", Value: p.path(v)}, searchFirst("LD_LIBRARY_PATH", p.path(v)+"/lib"))
		}},
	{Names: []string{"no-app-prefix"}, Tools: jobs,
		Help: "Give the ranks no PMIx prefix, which is so unless one is named"},
}

func searchFirst(variable, dir string) api.EnvEdit {
	return api.EnvEdit{Op: api.EnvPrepend, Name: variable, Value: dir, Separator: ":"}
}

// edit changes the environment of every context from the first, and of its own
// from a later one.
func (p *parser) edit(edits ...api.EnvEdit) {
	if len(p.apps) == 0 {
		p.env = add(p.env, edits...)
	} else {
		p.app.Env = add(p.app.Env, edits...)
	}
}

func (p *parser) variable(name string) string {
	if name == "" || name[0] == '-' || strings.ContainsAny(name, "= ") {
		p.failf("%q is not a variable's name", name)
	}
	return name
}

// export reads an argument of -x.
func (p *parser) export(arg string) []api.EnvEdit {
	name, value, given := strings.Cut(arg, "=")
	p.variable(name)
	if prefix, wild := strings.CutSuffix(name, "*"); wild && !given {
		return p.matching(prefix)
	}
	if !given {
		if value, given = p.getenv(name); !given {
			p.warnf("%s %s: no such variable is set", p.option, name)
			return nil
		}
	}
	return []api.EnvEdit{{Name: name, Value: value}}
}

// matching passes on those of our variables whose names begin with prefix.
func (p *parser) matching(prefix string) (edits []api.EnvEdit) {
	for _, entry := range p.in.Env {
		if name, value, _ := strings.Cut(entry, "="); strings.HasPrefix(name, prefix) {
			edits = append(edits, api.EnvEdit{Name: name, Value: value})
		}
	}
	return edits
}

// pair reads Hydra's "NAME VALUE" or "NAME=VALUE".
func (p *parser) pair(arg string) api.EnvEdit {
	name, value, given := strings.Cut(arg, "=")
	if !given {
		value = p.take("NAME VALUE")
	}
	return api.EnvEdit{Name: p.variable(name), Value: value}
}

func (p *parser) extend(op api.EnvOp, name string) {
	separator := ":"
	if n := len(name); n > 3 && name[n-3] == '[' && name[n-1] == ']' {
		name, separator = name[:n-3], name[n-2:n-1]
	}
	p.edit(api.EnvEdit{Op: op, Name: p.variable(name), Value: p.take("NAME[C] VALUE"), Separator: separator})
}

func (p *parser) forwardEnvironment(value string) {
	p.param(params.ForwardEnvironment, strconv.FormatBool(p.boolean(value)))
}

// paramValue checks a parameter's name, and takes its value.
func (p *parser) paramValue(name string) string {
	p.check(params.CheckName(name))
	return p.take("NAME VALUE")
}

// library sets a parameter of Open MPI for every context.
func (p *parser) library(name, value string) {
	p.check(p.cmd.Params.PutLibrary(params.OpenMPIPrefix, name, value, params.CommandLine))
}

// memoryKinds checks the kinds, since --memory is short for this option, and those
// who type that mean a size.
func (p *parser) memoryKinds(list string) {
	kinds := []string{"system", "mpi", "cuda", "rocm", "level_zero"}
	for item := range strings.SplitSeq(p.text(list), ",") {
		kind, _, _ := strings.Cut(strings.TrimSpace(item), ":")
		if !slices.Contains(kinds, kind) {
			p.failf("%q is no kind of memory for --memory-alloc-kinds, which takes %s, as in cuda:device; "+
				"--mem-per-rank SIZE says how much a rank needs", item, strings.Join(kinds, ", "))
		}
	}
	p.library("mpi_memory_alloc_kinds", list)
	p.cmd.Job.MemoryKinds = strings.ReplaceAll(list, " ", "")
}
