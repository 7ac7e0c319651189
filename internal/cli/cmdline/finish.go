package cmdline

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/goprte/goprte/internal/api"
	"github.com/goprte/goprte/internal/cli/params"
	"github.com/goprte/goprte/internal/searchpath"
	"github.com/goprte/goprte/internal/textfile"
)

// FormsDVM reports whether a command of that tool starts a DVM of its own.
func (c *Command) FormsDVM(tool Tool) bool {
	return tool == Prte || tool == Prterun && c.Connect.DVM == ""
}

// finishCommand runs once the words are read. It brings in the other sources
// of settings, and checks what no one option can.
func (p *parser) finishCommand() {
	c := &p.cmd
	if p.in.Tool == Prted {
		if c.Form.KeyFile == "" || c.Form.Controller == "" {
			p.errorf("a daemon that is started by hand needs --controller HOST and --key-file FILE; prte and prterun start their own")
		}
		return
	}
	if p.appFile != "" {
		p.readAppFile()
	}
	if p.err != nil {
		return
	}
	if p.err = c.Params.Load(p.in.Env, p.in.Name == "mpirun" || p.in.Name == "mpiexec"); p.err != nil {
		return
	}
	if limit, _ := p.getenv("MPIEXEC_TIMEOUT"); limit != "" && c.Job.Timeout == 0 && p.in.Tool&jobs != 0 {
		p.option = "$MPIEXEC_TIMEOUT"
		c.Job.Timeout = p.seconds(limit)
	}
	if c.FormsDVM(p.in.Tool) {
		p.finishForm()
	} else {
		p.finishConnect()
	}
	for _, name := range []string{api.DVMVar, api.ReservationVar} {
		if _, set := p.getenv(name); set {
			p.env = slices.Concat([]api.EnvEdit{{Op: api.EnvUnset, Name: name}}, p.env)
		}
	}
	if c.Job.Detach || c.Tasks.File != "" {
		if p.stdinGiven && c.Job.Stdin != api.StdinNone {
			p.errorf("--stdin: tasks and detached jobs read no input; redirect it within sh -c")
		}
		c.Job.Stdin = api.StdinNone
	}
	switch {
	case p.in.Tool&jobs == 0:
	case c.Tasks.File != "":
		p.finishTasks()
	case c.Tasks != Tasks{}:
		p.errorf("--results, --resume, --retries and --halt-on-error need --tasks FILE")
	default:
		p.finishJob()
	}
}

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
		if before := len(p.apps); len(line.Words) > 0 {
			// Hydra's files may end a line with the colon that it implies.
			if last := len(line.Words) - 1; line.Words[last] == ":" {
				line.Words = line.Words[:last]
			}
			// A line of options alone, as Intel MPI has them, joins the next.
			if p.contexts(line.Words); p.appFile != "" {
				p.errorf("one file of app contexts cannot name another")
			} else if len(p.apps) == before && !slices.ContainsFunc(lines[min(i+1, len(lines)):], saysSomething) {
				p.errorf("no program to run")
			}
		}
		if p.err != nil {
			p.err = fmt.Errorf("%s:%d: %w", name, line.Number, p.err)
		}
	}
	if len(p.apps) == 0 {
		p.errorf("%s names no program", name)
	}
}

func saysSomething(line textfile.Line) bool {
	text := strings.TrimSpace(line.Text)
	return text != "" && text[0] != '#'
}

func (p *parser) finishForm() {
	c := &p.cmd
	for _, app := range add(p.apps, p.app) {
		if !app.Hosts.Empty() {
			c.Form.Hosts = append(c.Form.Hosts, app.Hosts)
		}
	}
	if list := c.Params.Text(params.DefaultHost); list != "" {
		p.hostList(&c.Form.DefaultHosts, list)
	}
	if name := c.Params.Text(params.DefaultHostfile); name != "" && name != "none" {
		p.option = "the default hostfile"
		p.hostFile(&c.Form.DefaultHosts, name)
	}
	if name := c.Params.Text(params.TopologyFile); name != "" && c.Form.Topologies == nil {
		p.option = "parameter " + params.TopologyFile.Name()
		c.Form.Topologies = map[string]api.File{"": p.file(name)}
	}
	p.hostsNamed = len(c.Form.Hosts) > 0 || c.Form.Resources.Name != "" || !c.Form.DefaultHosts.Empty()
	if c.Params.Text(params.IncludeInterfaces) != "" && c.Params.Text(params.ExcludeInterfaces) != "" {
		p.errorf("%s and %s exclude each other", params.IncludeInterfaces.Name(), params.ExcludeInterfaces.Name())
	}
	if c.Form.KeyFile != "" && c.Form.Resources.Name == "" {
		p.errorf("--key-file needs --resources FILE, which says what daemons to expect")
	}
	if len(p.apps) > 0 {
		return
	}
	// What would rule one job becomes the default of prte's jobs, or of tasks.
	usual := api.App{MapBy: p.mapBy(&p.app, true), MapFile: p.app.MapFile,
		RankBy: cmp.Or(p.app.RankBy, c.Params.Text(params.RankBy)), BindTo: cmp.Or(p.app.BindTo, c.Params.Text(params.BindTo))}
	p.checkPolicy(&usual)
	if p.in.Tool == Prte {
		if usual.MapFile.Name != "" {
			p.errorf("a mapping from a file is for one job; give it to prun")
		}
		c.Form.Env = slices.Concat(c.Params.Library, p.env)
		p.param(params.MapBy, usual.MapBy)
		p.param(params.RankBy, usual.RankBy)
		p.param(params.BindTo, usual.BindTo)
	}
}

// finishConnect objects to what a DVM that already runs cannot honour.
func (p *parser) finishConnect() {
	c := &p.cmd
	if c.Connect.DVM == "" {
		c.Connect.DVM, _ = p.getenv(api.DVMVar)
	}
	if id, _ := p.getenv(api.ReservationVar); id != "" && c.Job.Targets == nil {
		c.Job.Targets = []api.Target{{ID: id}}
	}
	if p.formedBy != "" {
		p.errorf("%s is for forming a DVM, and --dvm names one that is running", p.formedBy)
	}
	for id := range params.Count {
		if _, given := c.Params.Within(id, params.CommandLine, params.Option); given && !params.Table[id].Job {
			p.warnf("parameter %s has no effect on a running DVM; give it to prte", id.Name())
		}
	}
}

func (p *parser) finishTasks() {
	c := &p.cmd
	switch {
	case len(p.apps) > 0:
		p.errorf("the programs are in the file of --tasks, so the command line cannot name one too (%s)", p.apps[0].Command[0])
	case c.Tasks.Resume && (c.Tasks.Results == "" || c.Tasks.Results == "-"):
		p.errorf("--resume needs the --results FILE of the earlier run")
	case c.Job.Detach:
		p.errorf("--detach cannot go with --tasks, which must stay to feed the DVM")
	case c.Job.DoNotLaunch:
		p.errorf("--do-not-launch cannot go with --tasks, whose results would say that they had run")
	case c.Display.ofJob():
		p.errorf("displays cannot go with --tasks; try them on one task's line with prun")
	}
	defaults := *p
	if c.FormsDVM(p.in.Tool) {
		defaults.app.Hosts = api.Hosts{} // They are the DVM.
	}
	defaults.app.mappedBy, defaults.app.ownHosts, defaults.targetedBy = "", false, ""
	defaults.base, defaults.inTask = defaults.app, true
	c.defaults = &defaults
}

// finishJob turns the drafts into the job's apps.
func (p *parser) finishJob() {
	if len(p.apps) == 0 && p.in.ProgramOptional {
		p.apps, p.preloadBinary = []draft{p.app}, false
	} else if len(p.apps) == 0 {
		if p.inTask {
			p.errorf("no program to run")
		}
		if n := len(p.in.Args); n > 1 && strings.HasPrefix(p.in.Args[n-1], "./") {
			p.errorf("no program to run, since %s took %s as its value; give it one before the program", p.option, p.in.Args[n-1])
		}
		p.errorf("no program to run; try %[1]s -n 2 hostname, or %[1]s --help", p.in.Name)
		return
	}
	p.dealAsHydra()
	job, set := &p.cmd.Job, &p.cmd.Params
	job.Dir = p.in.Dir
	env := slices.Concat(set.Library, p.env)
	if set.Bool(params.ForwardEnvironment, true) {
		job.Env = p.in.Env
	} else {
		env = slices.Concat(p.matching(params.OpenMPIPrefix), p.matching(params.PMIxPrefix), env)
	}
	job.IgnoreExitStatus = !set.Bool(params.AbortOnExitStatus, true)
	job.Apps = make([]api.App, len(p.apps))
	for i := range p.apps {
		app := &job.Apps[i]
		*app = p.placed(i)
		app.Env = add(env, app.Env...)
		if p.preloadBinary {
			p.preloadProgram(app)
		}
	}
	job.WantMap, job.WantTopologies = p.cmd.Display.Any(), p.cmd.Display.NeedsTopologies()
	if job.Detach && p.cmd.Display.ofJob() {
		p.errorf("--detach returns before there is anything to display; use prtectl jobs JOB")
	} else if p.inTask && p.cmd.Display.ofJob() {
		p.errorf("a task cannot report its bindings; try its line with prun")
	}
	p.chooseStdout()
	p.checkOutput()
}

// preloadProgram sends the app's program along, to be found by its bare name.
func (p *parser) preloadProgram(app *api.App) {
	p.option = "--preload-binary"
	path := app.Command[0]
	if _, err := os.Stat(path); err != nil {
		search, _ := p.getenv("PATH")
		if path, err = searchpath.Find(path, search, p.in.Dir); err != nil {
			p.failf("there is no program %s on this host to send", app.Command[0])
			return
		}
	}
	p.preload(path, "")
	app.Command = slices.Concat([]string{filepath.Base(path)}, app.Command[1:])
}

// preload sends a file along, to be found at the relative path as or, if that is
// empty, in a private folder.
func (p *parser) preload(path, as string) {
	file := p.file(path)
	file.Name, file.Path = filepath.Base(path), as
	if info, err := os.Stat(path); err == nil {
		file.Executable = info.Mode()&0o100 != 0
	}
	job := &p.cmd.Job
	place := func(f api.File) string { return cmp.Or(f.Path, f.Name) }
	i := slices.IndexFunc(job.Preload, func(f api.File) bool { return place(f) == place(file) })
	switch {
	case i >= 0 && !slices.Equal(job.Preload[i].Data, file.Data):
		p.failf("two different files would both be called %s on the nodes", place(file))
	case i < 0 || job.Preload[i].Path != as:
		job.Preload = add(job.Preload, file)
	}
}
