package cmdline

import (
	"cmp"
	"slices"

	"github.com/goprte/goprte/internal/api"
	"github.com/goprte/goprte/internal/cli/params"
)

// finishCommand runs once the words are read. It brings in the other sources
// of settings, and checks what no one option can.
func (p *parser) finishCommand() {
	c := &p.cmd
	if p.in.Tool == Prted {
		if c.Form.KeyFile == "" || c.Form.Controller == "" {
			p.errorf("a daemon that is started by hand needs --controller HOST and --key-file FILE; " +
				"prte and prterun start their own")
		}
		return
	}
	if p.appFile != "" {
		p.readAppFile()
	}
	if p.err != nil {
		return
	}
	p.loadParameters()
	if p.err != nil {
		return
	}
	if list := c.Params.Text(params.Personality); list != "" {
		p.option = "parameter " + params.Personality.Name()
		torch := c.Job.Personality
		p.personalities(list)
		c.Job.Personality = cmp.Or(torch, c.Job.Personality)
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
		if c.Redirect != nil {
			p.errorf("-outfile-pattern is not for tasks and detached jobs; use --output file=PATTERN:pattern")
		}
		if p.stdinGiven && c.Job.Stdin != api.StdinNone {
			p.errorf("--stdin: tasks and detached jobs read no input; redirect it within sh -c")
		}
		c.Job.Stdin = api.StdinNone
	}
	switch {
	case c.Form.ControllerWait > 0 && c.Form.Journal == "":
		p.errorf("--controller-wait needs --journal DIR, without which no other controller comes")
	case p.in.Tool&jobs == 0:
	case c.Tasks.File != "":
		p.finishTasks()
	case c.Tasks != Tasks{}:
		p.errorf("--results, --resume and --halt-on-error need --tasks FILE")
	default:
		p.finishJob()
	}
}
