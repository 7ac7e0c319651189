package cmdline

import (
	"strconv"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/goprte/goprte/internal/api"
	"github.com/goprte/goprte/internal/cli/params"
	"github.com/goprte/goprte/internal/shell"
)

var processOptions = []Option{
	{Names: []string{"n", "np", "c"}, Args: "N", Tools: jobs, Common: true,
		Help: "Start N ranks. Without it, or with 0, fill every slot",
		set:  func(p *parser, v string) { p.app.Procs, p.app.counted = p.number(v), true }},
	{Names: []string{"wdir", "wd"}, Args: "DIR", Tools: jobs, Common: true,
		Help: "Start the ranks in DIR, not in the current folder",
		set:  func(p *parser, v string) { p.app.Dir = p.path(v) }},
	{Names: []string{"set-cwd-to-session-dir"}, Tools: jobs,
		Help: "Start the ranks in a private folder on their node, which is removed after the job",
		set:  func(p *parser, _ string) { p.cmd.Job.SessionDir = true }},
	{Names: []string{"path"}, Args: "DIRS", Tools: jobs,
		Help: "Look for the program in these folders before $PATH",
		set:  func(p *parser, v string) { p.app.Path = p.text(v) }},
	{Names: []string{"app", "configfile"}, Args: "FILE", Tools: jobs, once: true,
		Help: "Read the app contexts from FILE, one a line",
		set:  func(p *parser, v string) { p.appFile = p.text(v) }},
	{Names: []string{"name"}, Args: "NAME", Tools: jobs,
		Help: "Label the job in listings, or a task in its result",
		set:  func(p *parser, v string) { p.cmd.Job.Name = p.text(v) }},
	{Names: []string{"pset"}, Args: "NAME", Tools: jobs,
		Help: "Name this context's ranks as a PMIx process set",
		set:  func(p *parser, v string) { p.app.Pset = p.text(v) }},
	{Names: []string{"preload-binary", "s"}, Tools: jobs,
		Help: "Copy the program to a private folder on each node, and start the ranks there",
		set:  func(p *parser, _ string) { p.preloadBinary = true }},
	{Names: []string{"preload-files"}, Args: "FILES", Tools: jobs,
		Help: "Copy these files, separated by commas, into the ranks' working folder for as long as the job runs",
		set: func(p *parser, v string) {
			for path := range strings.SplitSeq(v, ",") {
				p.preload(path, api.PreloadPath(path))
			}
		}},
	{Names: []string{"exec-agent"}, Args: "COMMAND", Tools: jobs | Prte,
		Help: "Put COMMAND before each rank's own", set: (*parser).execAgent},
	{Names: []string{"personality"}, Args: "NAME", Tools: jobs,
		Choices: "torch prte ompi hydra",
		Help: "With torch, also set RANK, WORLD_SIZE, LOCAL_RANK, LOCAL_WORLD_SIZE, MASTER_ADDR and MASTER_PORT. " +
			"What prte, ompi and hydra ask for is always so",
		set: (*parser).personality},
	{Names: []string{"do-not-launch"}, Tools: jobs, once: true,
		Help: "Place the ranks, but start nothing and contact no host",
		set:  func(p *parser, _ string) { p.cmd.Job.DoNotLaunch = true }},
	{Names: []string{"stop-on-exec"}, Tools: jobs,
		Help: "Stop each rank before its first instruction, for a debugger; SIGCONT releases it",
		set:  func(p *parser, _ string) { p.cmd.Job.Hold = api.HoldAtExec }},
	{Names: []string{"stop-in-init"}, Tools: jobs,
		Help: "Hold each rank in PMI's or PMIx's init until SIGCONT",
		set:  func(p *parser, _ string) { p.cmd.Job.Hold = api.HoldInInit }},
	{Names: []string{"stop-in-app"}, Tools: jobs, Refused: true, Help: noStopInApp},
	{Names: []string{"soft"}, Tools: jobs, Refused: true,
		Help: "a job gets all the ranks it asks for or none; leave out -n to fill the slots there are"},
	{Names: []string{"arch"}, Tools: jobs, Refused: true,
		Help: "nodes are chosen with --host or --constraint"},
	{Names: []string{"file"}, Tools: jobs, Refused: true,
		Help: "the MPI standard leaves this file's format open; use --app, --hostfile or --tune"},
}

const (
	noStopInApp   = "the runtime knows no breakpoints of the application's; use --stop-in-init or --stop-on-exec"
	noStackTraces = "the runtime runs no debugger; --report-state-on-timeout says where each rank waits, and --output-proctable gives the pids"
	noContinuous  = "restarts are always counted; use --max-restarts N"
)

var failureOptions = []Option{
	{Names: []string{"timeout"}, Args: "SECONDS", Tools: jobs | Prte, Common: true,
		Help: "End the job, or prte's DVM, after this long, with status 110. The default is $MPIEXEC_TIMEOUT",
		set:  func(p *parser, v string) { p.cmd.Job.Timeout = p.seconds(v) }},
	{Names: []string{"spawn-timeout"}, Args: "SECONDS", Tools: jobs,
		Help: "End the job unless every rank has started by then",
		set:  func(p *parser, v string) { p.cmd.Job.SpawnTimeout = p.seconds(v) }},
	{Names: []string{"report-state-on-timeout"}, Tools: jobs,
		Help: "When the time is up, say what each rank was doing",
		set:  func(p *parser, _ string) { p.cmd.Job.ReportState = true }},
	{Names: []string{"get-stack-traces"}, Tools: jobs, Refused: true, Help: noStackTraces},
	{Names: []string{"grace"}, Args: "SECONDS", Tools: jobs,
		Help: "The time between SIGTERM and SIGKILL when the job is ended, " +
			"and for what the ranks leave running to finish (default 3)",
		set: func(p *parser, v string) {
			if p.cmd.Job.Grace = p.seconds(v); p.cmd.Job.Grace == 0 {
				p.cmd.Job.Grace = -1 // In a Spec, zero is the default.
			}
		}},
	{Names: []string{"forward-signals"}, Args: "LIST", Tools: jobs, once: true,
		Help: "The signals to pass on to the ranks, or none (default TSTP,CONT,USR1,USR2,ALRM,ABRT)",
		set:  (*parser).signals},
	{Names: []string{"enable-recovery", "disable-auto-cleanup"}, Tools: jobs,
		Help: "Let the job outlive failed ranks and lost nodes, and tell the survivors",
		set:  func(p *parser, _ string) { p.cmd.Job.Recover = true }},
	{Names: []string{"disable-recovery"}, Tools: jobs,
		Help: "End the job at its first failure, which is the default",
		set:  func(p *parser, _ string) { p.cmd.Job.Recover = false }},
	{Names: []string{"with-ft"}, Args: "ulfm|mpi|no", Tools: jobs,
		Help: "With ulfm or mpi, turn on Open MPI's fault tolerance and --enable-recovery", set: (*parser).faultTolerance},
	{Names: []string{"max-restarts"}, Args: "N", Tools: jobs,
		Help: "Start a failed rank again, up to N times",
		set:  func(p *parser, v string) { p.cmd.Job.MaxRestarts = p.number(v) }},
	{Names: []string{"continuous"}, Tools: jobs, Refused: true, Help: noContinuous},
	{Names: []string{"report-child-jobs-separately"}, Tools: jobs,
		Help: "Keep the jobs that this one spawns out of its exit status",
		set:  func(p *parser, _ string) { p.cmd.Job.SeparateChildren = true }},
	{Names: []string{"runtime-options", "rtos"}, Args: "LIST", Tools: jobs | Prte,
		Help: "PRRTE's directives, separated by commas: error-nonzero-status, donotlaunch, show-progress, notifyerrors, recoverable, " +
			"autorestart, max-restarts=N, exec-agent=COMMAND, default-exec-agent, output-proctable, stop-on-exec, stop-in-init, " +
			"timeout=TIME, spawn-timeout=TIME, report-state-on-timeout, report-child-jobs-separately, fwd-environment",
		set: (*parser).runtimeOptions},
}

var taskOptions = []Option{
	{Names: []string{"tasks"}, Args: "FILE", Tools: jobs, once: true, Common: true,
		Help: "Run a task for each line of FILE, or of standard input for -. A line is the arguments of one prun",
		set:  func(p *parser, v string) { p.cmd.Tasks.File = p.text(v) }},
	{Names: []string{"results"}, Args: "FILE", Tools: jobs, once: true,
		Help: "Append a JSON line to FILE, or to standard output for -, as each task ends",
		set:  func(p *parser, v string) { p.cmd.Tasks.Results = p.text(v) }},
	{Names: []string{"resume"}, Tools: jobs, once: true,
		Help: "Run only the tasks that have no successful result in that file",
		set:  func(p *parser, _ string) { p.cmd.Tasks.Resume = true }},
	{Names: []string{"retries"}, Args: "N", Tools: jobs, once: true,
		Help: "Run a failed task again, up to N times",
		set:  func(p *parser, v string) { p.cmd.Tasks.Retries = p.number(v) }},
	{Names: []string{"halt-on-error"}, Tools: jobs, once: true,
		Help: "Once a task has failed, let those that run finish and start no more",
		set:  func(p *parser, _ string) { p.cmd.Tasks.Halt = true }},
}

func (p *parser) execAgent(command string) {
	words, err := shell.Split(p.text(command))
	p.check(err)
	if p.cmd.Job.ExecAgent = words; p.in.Tool == Prte {
		p.param(params.ExecAgent, command)
	}
}

func (p *parser) personality(name string) {
	switch strings.ToLower(name) {
	case "torch":
		p.cmd.Job.Personality = "torch"
	case "prte", "ompi", "ompi5", "hydra", "mpich":
		p.cmd.Job.Personality = ""
	default:
		p.failf("%q is not torch, prte, ompi or hydra", name)
	}
}

func (p *parser) faultTolerance(kind string) {
	on := strings.EqualFold(kind, "ulfm") || strings.EqualFold(kind, "mpi") || p.boolean(p.text(kind))
	p.cmd.Job.Recover = on
	p.library("mpi_ft_enable", strconv.FormatBool(on))
}

var defaultSignals = []syscall.Signal{
	syscall.SIGTSTP, syscall.SIGCONT, syscall.SIGUSR1, syscall.SIGUSR2, syscall.SIGALRM, syscall.SIGABRT,
}

// ParseSignal reads a signal's number, or its name with or without "SIG".
func ParseSignal(name string) (sig syscall.Signal, ok bool) {
	const last = 64
	if n, err := strconv.Atoi(name); err == nil {
		return syscall.Signal(n), 0 < n && n <= last
	}
	sig = unix.SignalNum("SIG" + strings.TrimPrefix(strings.ToUpper(name), "SIG"))
	return sig, sig != 0
}

func (p *parser) signals(list string) {
	p.cmd.Signals = nil
	if strings.EqualFold(list, "none") {
		return
	}
	for name := range strings.SplitSeq(list, ",") {
		sig, ok := ParseSignal(strings.TrimSpace(name))
		switch {
		case !ok:
			p.failf("%q is not a signal", name)
		case sig == syscall.SIGINT, sig == syscall.SIGTERM, sig == syscall.SIGHUP:
			p.failf("%s cannot be forwarded, since it ends the job; the ranks then get SIGTERM", name)
		case sig == syscall.SIGKILL, sig == syscall.SIGSTOP:
			p.failf("%s cannot be forwarded, since no process can catch it", name)
		case sig == syscall.SIGCHLD, sig == syscall.SIGPIPE, sig == syscall.SIGURG, sig == syscall.SIGPROF, 32 <= sig && sig <= 34:
			p.failf("%s cannot be forwarded, since the launcher gets it for reasons of its own", name)
		}
		p.cmd.Signals = append(p.cmd.Signals, sig)
	}
}

func (p *parser) runtimeOptions(list string) {
	job := &p.cmd.Job
	for item := range strings.SplitSeq(list, ",") {
		name, v := p.directive(item, "error-nonzero-status donotlaunch show-progress notifyerrors recoverable autorestart "+
			"continuous max-restarts exec-agent default-exec-agent output-proctable stop-on-exec stop-in-init stop-in-app timeout "+
			"spawn-timeout report-state-on-timeout get-stack-traces report-child-jobs-separately aggregate-help-messages fwd-environment")
		switch {
		case p.in.Tool == Prte && name != "timeout" && name != "show-progress" && name != "exec-agent":
			p.failf("%s is for a job; give it to prun", name)
		case p.inTask && (name == "donotlaunch" || name == "show-progress" || name == "output-proctable"):
			p.failf("%s cannot be given in a task", name)
		}
		switch name {
		case "error-nonzero-status":
			p.param(params.AbortOnExitStatus, strconv.FormatBool(p.boolean(v)))
		case "donotlaunch":
			job.DoNotLaunch = p.boolean(v)
		case "show-progress":
			p.cmd.Display.Progress = p.boolean(v)
		case "notifyerrors", "recoverable":
			job.Recover = p.boolean(v)
		case "autorestart":
			if !p.boolean(v) {
				job.MaxRestarts = 0
			} else if job.MaxRestarts == 0 {
				job.MaxRestarts = 1
			}
		case "max-restarts":
			job.MaxRestarts = p.number(v)
		case "exec-agent":
			p.execAgent(v)
		case "default-exec-agent":
			job.ExecAgent = nil
		case "output-proctable":
			p.proctable(v)
		case "stop-on-exec":
			p.hold(api.HoldAtExec, v)
		case "stop-in-init":
			p.hold(api.HoldInInit, v)
		case "timeout":
			job.Timeout = p.seconds(v)
		case "spawn-timeout":
			job.SpawnTimeout = p.seconds(v)
		case "report-state-on-timeout":
			job.ReportState = p.boolean(v)
		case "report-child-jobs-separately":
			job.SeparateChildren = p.boolean(v)
		case "fwd-environment":
			p.forwardEnvironment(v)
		case "aggregate-help-messages":
			p.boolean(v) // There is only ever one message about a failure.
		case "continuous":
			p.refuse(name, v, noContinuous)
		case "stop-in-app":
			p.refuse(name, v, noStopInApp)
		case "get-stack-traces":
			p.refuse(name, v, noStackTraces)
		}
	}
}

func (p *parser) hold(where api.Hold, value string) {
	if p.boolean(value) {
		p.cmd.Job.Hold = where
	} else if p.cmd.Job.Hold == where {
		p.cmd.Job.Hold = api.HoldNever
	}
}

// refuse fails a directive, unless it is being turned off.
func (p *parser) refuse(name, value, reason string) {
	if on, err := params.ParseBool(value); on || err != nil {
		p.failf("%s is not supported: %s", name, reason)
	}
}

// directive reads "NAME[=VALUE]", where NAME is one of the names, which spaces
// separate, or the beginning of only one, in any case. The name that it
// returns is empty after a fault.
func (p *parser) directive(item, names string) (name, value string) {
	typed, value, _ := strings.Cut(strings.TrimSpace(item), "=")
	typed = strings.ToLower(typed)
	var matches []string
	for name := range strings.SplitSeq(names, " ") {
		if name == typed {
			return name, value
		}
		if typed != "" && strings.HasPrefix(name, typed) {
			matches = append(matches, name)
		}
	}
	switch {
	case len(matches) == 0:
		p.failf("%q is not one of %s", typed, strings.ReplaceAll(names, " ", ", "))
	case !allBeginWith(matches, matches[0]):
		p.failf("%q is short for several directives: %s", typed, strings.Join(matches, ", "))
	default:
		name = matches[0]
	}
	return name, value
}

func allBeginWith(names []string, prefix string) bool {
	for _, name := range names {
		if !strings.HasPrefix(name, prefix) {
			return false
		}
	}
	return true
}
