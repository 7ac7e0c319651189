// Package prun is the command that runs a job, or a file of tasks, in a DVM.
// prterun runs the same code against a DVM in its own process.
package prun

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/goprte/goprte/client"
	"github.com/goprte/goprte/internal/api"
	"github.com/goprte/goprte/internal/cli/cmdline"
	"github.com/goprte/goprte/internal/cli/command"
	"github.com/goprte/goprte/internal/rank/pmix"
)

// Main runs prun, and returns its exit status.
func Main(args []string) int {
	con, cmd, status := command.Begin(cmdline.Prun, "prun", args)
	if cmd == nil {
		return status
	}
	return Run(con, cmd)
}

// Run carries out a command in the running DVM that it names.
func Run(con *command.Console, cmd *cmdline.Command) int {
	removePid, err := con.ReportPid(cmd.ReportPid)
	if err != nil {
		return con.Exit(err)
	}
	defer removePid()
	s := NewSession(con, cmd)
	defer s.LeaveDebugger()
	if err := s.CallDebugger(); err != nil {
		return con.Exit(err)
	}
	if err := s.Prepare(); err != nil {
		return con.Exit(err)
	}
	return s.Supervisor.Run(func(ctx context.Context) error {
		c, err := command.Dial(ctx, cmd.Connect)
		if err != nil {
			return err
		}
		con.NoteAway(c)
		if err := s.introduce(ctx, c); err != nil {
			return err
		}
		return s.Work(ctx, c, nil)
	})
}

// A Session is one command's use of a DVM.
type Session struct {
	Supervisor command.Supervisor
	// Launched, if set, is called once the job's ranks have started. An error ends the job.
	Launched func(job string) error

	// Findable is set once tools can find a DVM that ends with the command.
	Findable atomic.Bool

	debugger *pmix.Debugger // nil unless one has started the command

	con   *command.Console
	cmd   *cmdline.Command
	tasks *taskRun // nil unless the command runs tasks
}

// NewSession returns the session of a command.
func NewSession(con *command.Console, cmd *cmdline.Command) *Session {
	return &Session{
		Supervisor: command.Supervisor{Console: con, Forward: cmd.Signals, Grace: cmd.Job.Grace},
		con:        con,
		cmd:        cmd,
	}
}

// Prepare does what can fail without a DVM, so that none is formed in vain.
func (s *Session) Prepare() (err error) {
	if s.cmd.Tasks.File != "" {
		s.tasks, err = openTasks(s.con, s.cmd)
	}
	return err
}

// introduce says which DVM was found, if that was asked for.
func (s *Session) introduce(ctx context.Context, c *client.Client) error {
	if s.cmd.Verbose == 0 && s.cmd.ReportURI == "" {
		return nil
	}
	dvm, err := c.Status(ctx)
	if err != nil {
		return err
	}
	if s.cmd.Verbose > 0 {
		s.con.Notef("using DVM %s: %d nodes up, %d of %d slots in use", dvm.Name, dvm.NodesUp, dvm.Used, dvm.Slots)
	}
	// The name is all of a URI that our own tools need.
	return s.con.Report(s.cmd.ReportURI, dvm.Name+"@0.0\n")
}

// Work runs the job or the tasks, under the session's Supervisor. Formed holds
// the phases of forming the DVM, if this command did that.
func (s *Session) Work(ctx context.Context, c *client.Client, formed []api.Phase) error {
	if s.debugger != nil {
		if err := s.awaitRelease(ctx, c); err != nil {
			return err
		}
	}
	if s.tasks != nil {
		return s.tasks.run(ctx, c, &s.Supervisor)
	}
	defer s.outlastDebuggers(ctx, c)
	spec := &s.cmd.Job
	if !spec.Detach {
		s.suitTerminal(&spec.Output)
	}
	if spec.Stdin == api.StdinOne && spec.StdinRank == 0 && stdinIsNull() {
		spec.Stdin = api.StdinNone
	}
	stopProgress := s.con.LaunchProgress(s.cmd.Display.Progress, c.Status)
	defer stopProgress()
	job, err := c.Spawn(ctx, spec)
	if err != nil {
		return err
	}
	if spec.Detach {
		stopProgress()
		if _, err := fmt.Fprintln(s.con.Stdout, job.ID); err != nil {
			// Nobody has learnt its id, so nobody would ever end it.
			return errors.Join(err, c.Kill(ctx, job.ID, nil))
		}
		return nil
	}
	f := &follower{con: s.con, client: c, job: job, spec: spec, formed: formed, stopProgress: stopProgress}
	f.launched = s.Launched
	f.debugger = s.debugger
	f.displays = Displays{Console: s.con, Want: s.cmd.Display, Records: spec.Output.Style}
	f.redirection = redirection{patterns: s.cmd.Redirect, style: spec.Output.Style}
	s.Supervisor.Watch(f)
	if spec.Timeout > 0 {
		limit := time.AfterFunc(spec.Timeout, func() { f.enforceTimeout(ctx, &s.Supervisor) })
		defer limit.Stop()
	}
	return f.follow(ctx)
}

// suitTerminal has ranks treat a terminal of ours as theirs. A stream that is
// redirected keeps its lines whole.
func (s *Session) suitTerminal(out *api.OutputOptions) {
	if !s.con.StdoutIsTerminal() {
		return
	}
	if !out.Prompt && !s.con.StderrIsTerminal() {
		out.PromptOn = api.Stdout
	}
	out.Prompt = true
	out.PTY = out.PTY || !s.cmd.NoTerminal
}

// Attach prints the output of a job that belongs to another, until it ends,
// and returns its failure.
func Attach(ctx context.Context, con *command.Console, c *client.Client, id string, style api.Style) error {
	job, err := c.Attach(ctx, id)
	if err != nil {
		return err
	}
	defer job.Close()
	spec := &api.Spec{Output: api.OutputOptions{Style: style}}
	f := &follower{con: con, client: c, job: job, spec: spec, stopProgress: func() {}, attached: true}
	return f.follow(ctx)
}
