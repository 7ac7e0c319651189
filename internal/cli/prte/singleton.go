package prte

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/goprte/goprte/internal/api"
	"github.com/goprte/goprte/internal/cli/cmdline"
	"github.com/goprte/goprte/internal/cli/command"
	"github.com/goprte/goprte/internal/cli/personality"
	"github.com/goprte/goprte/internal/cli/prun"
	"github.com/goprte/goprte/internal/node/linkage"
	"github.com/goprte/goprte/internal/proc"
	"github.com/goprte/goprte/internal/rank/pmix"
	"github.com/goprte/goprte/internal/transport/role"
	"github.com/goprte/goprte/internal/transport/wire"
)

// A singleton is an MPI program that was started with no launcher, and has started us
// because it needs one. It becomes a job of one rank, whose process is a stand-in, so what
// it spawns is placed, shown and ended as under prterun -n 1.
type singleton struct {
	*proc.Ancestor
	// port is where it waits for PMI. If that is 0, it waits for a URI from uri.
	port uint64
	uri  io.WriteCloser
	// job and host are what it calls its job and this host, if it has said.
	job, host string
	// relies is set once it would wait for ever on a DVM that has failed.
	relies atomic.Bool
}

const pmiArgsOption = "-pmi_args"

// pmiArgs returns what follows -pmi_args, and the option that may come before that,
// if those are the words with which MPICH and its kin start mpiexec.
func pmiArgs(args []string) (verbose, rest []string, ok bool) {
	at := slices.Index(args[:min(len(args), 2)], pmiArgsOption)
	if at < 0 || at == 1 && args[0] != "-v" {
		return nil, nil, false
	}
	return args[:at], args[at+1:], true
}

// serveMPICH runs "mpiexec -pmi_args PORT INTERFACE KEY PID". No library fills in the middle two.
func serveMPICH(name string, verbose, args []string) int {
	s, err := findMPICH(args)
	if err != nil {
		const text = "-pmi_args is how a program that was started alone asks for a launcher: %w"
		return command.NewConsole(name).Exit(command.Usage(fmt.Errorf(text, err)))
	}
	s.relies.Store(true)
	habits := &personality.Hydra
	program := fmt.Sprintf("/proc/%d/exe", s.Pid)
	if path, err := os.Readlink(program); err == nil {
		program = path // Its libraries may be named from where it is.
	}
	if mpi, _ := linkage.MPIOf(program, os.Getenv("LD_LIBRARY_PATH")); mpi == linkage.IntelMPI {
		habits = &personality.Intel
	}
	words := slices.Concat(verbose, []string{"--personality", habits.Name(), "-n", "1", "--", program})
	con, cmd, status := command.Begin(cmdline.Prterun, name, words)
	if cmd != nil {
		status = s.serve(con, cmd, cmdline.Prterun)
	}
	return s.finish(status)
}

func findMPICH(args []string) (*singleton, error) {
	if len(args) != 4 {
		return nil, errors.New("it takes PORT INTERFACE KEY PID")
	}
	port, err := strconv.ParseUint(args[0], 10, 16)
	if err != nil || port == 0 {
		return nil, fmt.Errorf("%q is not a port", args[0])
	}
	pid, _ := strconv.Atoi(args[3]) // No process has the id 0.
	// Intel MPI gives its own id. MPICH gives that of its child, which is us or a wrapper.
	s := &singleton{Ancestor: proc.FindAncestor(proc.BeforeWrappers(pid, pmiArgsOption)), port: port}
	if s.Ancestor == nil {
		return nil, fmt.Errorf("%q is not the id of this process, or of one that has started it", args[3])
	}
	return s, nil
}

// fromOpenMPI restates the words with which a singleton starts prte, and leaves others
// as they are. It first tells prte to be itself, as it always is, and it joins the
// hostfiles of a spawn's programs with commas.
func fromOpenMPI(args []string) []string {
	first := []string{"--prtemca", "schizo", "prte"}
	if !slices.Contains(args, "--singleton") || !slices.Equal(args[:min(len(args), len(first))], first) {
		return args
	}
	args = args[len(first):]
	if len(args) < 2 || args[0] != "--hostfile" {
		return args
	}
	var files []string
	for file := range strings.SplitSeq(args[1], ",") {
		if !slices.Contains(files, file) {
			files = append(files, "--hostfile", file)
		}
	}
	return append(files, args[2:]...)
}

// serveOpenMPI runs "prte --singleton singleton.HOST.PID.0 --report-uri FD".
func serveOpenMPI(con *command.Console, cmd *cmdline.Command) int {
	s, err := findOpenMPI(cmd)
	if err != nil {
		const text = "--singleton is how a program that was started alone asks for a launcher: %w"
		return con.Exit(command.Usage(fmt.Errorf(text, err)))
	}
	cmd.Job.Env = os.Environ()
	cmd.Job.Dir, _ = os.Getwd() // Begin has found it.
	cmd.Job.Output.KeepLines = api.KeepMPILines
	cmd.Job.Apps = []api.App{{Procs: 1}}
	return s.finish(s.serve(con, cmd, cmdline.Prte))
}

func findOpenMPI(cmd *cmdline.Command) (*singleton, error) {
	job, ok := strings.CutSuffix(cmd.Form.Singleton, ".0")
	if !ok || job == "" {
		return nil, fmt.Errorf("%q is not a job's name followed by .0", cmd.Form.Singleton)
	}
	if cmd.Form.Daemonize {
		return nil, errors.New("its DVM ends with that program, so leave out --daemonize")
	}
	fd, err := strconv.Atoi(cmd.ReportURI)
	if err != nil || syscall.Fstat(fd, new(syscall.Stat_t)) != nil {
		return nil, errors.New("it needs --report-uri with the number of an open descriptor")
	}
	host, pid := splitSingleton(job)
	s := &singleton{Ancestor: proc.FindAncestor(pid), job: job, host: host, uri: os.NewFile(uintptr(fd), "--report-uri")}
	if s.Ancestor == nil { // It took its name from its environment.
		s.Ancestor = proc.FindAncestor(os.Getppid())
	}
	if s.Ancestor == nil {
		return nil, errors.New("that program has ended")
	}
	return s, nil
}

// splitSingleton reads a name that libpmix has made up. Any other gives zero values.
func splitSingleton(name string) (host string, pid int) {
	rest, ok := strings.CutPrefix(name, "singleton.")
	dot := strings.LastIndexByte(rest, '.')
	if pid, err := strconv.Atoi(rest[dot+1:]); ok && dot > 0 && err == nil {
		return rest[:dot], pid
	}
	return "", 0
}

// serve returns once nothing of the singleton's DVM is left.
func (s *singleton) serve(con *command.Console, cmd *cmdline.Command, tool cmdline.Tool) int {
	closeInheritedOnExec()
	// The program decides what Ctrl-C means, and a kill of its group leaves us to clean up.
	_, _ = syscall.Setsid() // It fails for a group's leader, which is apart already.
	self, err := os.Executable()
	if err != nil {
		return con.Exit(err)
	}
	cmd.Job.ExecAgent = []string{self, role.StandIn, strconv.Itoa(s.Pid), strconv.FormatUint(s.port, 10)}
	cmd.Job.Stdin = api.StdinNone
	app := &cmd.Job.Apps[0]
	app.Command = []string{s.Name}
	app.Hosts = api.Hosts{Lists: []string{"localhost"}}
	app.MapBy = "slot"
	app.MapFile = api.File{}
	app.PerNode = 0
	app.BindTo = "none"

	p, err := newPlan(tool, cmd)
	if err != nil {
		return con.Exit(command.Usage(err))
	}
	p.Config.Purpose = wire.OneJob
	p.Config.Singleton = true
	p.Config.FirstJob = s.job
	p.Config.OwnNode = s.host
	p.SetSid = false
	p.Keepalive = "" // Its closing is not to cut short the grace.
	hungUp, err := keepalive(cmd.Form.Keepalive)
	if err != nil {
		return con.Exit(command.Usage(fmt.Errorf("--keepalive: %w", err)))
	}
	session := prun.NewSession(con, cmd)
	return p.serve(con, &session.Supervisor, func(ctx context.Context, d *dvm) error {
		return s.work(ctx, d, session, hungUp)
	})
}

// work runs the stand-in's job. Its goroutines end when it returns.
func (s *singleton) work(ctx context.Context, d *dvm, session *prun.Session, hungUp <-chan struct{}) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	alive, ended := context.WithCancel(ctx)
	go func() {
		defer ended()
		select {
		case <-s.Done():
		case <-hungUp:
		case <-ctx.Done():
		}
	}()
	if _, err := d.ready(alive); errors.Is(err, context.Canceled) {
		return ctx.Err()
	} else if err != nil {
		return err
	}
	session.Launched = func(job string) error {
		context.AfterFunc(alive, func() { s.stopLeftovers(ctx, d, job, session.Supervisor.Grace) })
		return s.announce(d)
	}
	return session.Work(ctx, d.client, nil)
}

// announce lets a singleton dial the PMIx server, where its rank now runs.
func (s *singleton) announce(d *dvm) error {
	if s.uri == nil {
		return nil
	}
	uri, err := d.controller.URI()
	if err != nil {
		return err
	}
	s.relies.Store(true)
	_, err = io.WriteString(s.uri, pmix.SingletonURI(uri))
	return errors.Join(err, s.uri.Close())
}

// stopLeftovers ends what the singleton has spawned, once that has had the time to finish.
func (s *singleton) stopLeftovers(ctx context.Context, d *dvm, job string, grace time.Duration) {
	grace = api.GracePeriod(grace)
	select {
	case <-ctx.Done():
	case <-time.After(grace):
		const text = "stopped what %s had spawned, which outlived it by %v; to have that waited for, use mpiexec -n 1"
		_ = d.client.Stop(ctx, job, api.Errorf(api.CodeStopped, text, s.Name, grace)) // It may just have ended.
	}
}

// finish ends the singleton if its job has failed, as any rank would be ended. It first has
// the time to notice, and to exit with a status of its own.
func (s *singleton) finish(status int) int {
	if status == 0 || !s.relies.Load() {
		return status
	}
	for _, sig := range []syscall.Signal{syscall.SIGTERM, syscall.SIGKILL} {
		select {
		case <-s.Done():
			return status
		case <-time.After(api.DefaultGrace):
			s.Signal(sig)
		}
	}
	return status
}
