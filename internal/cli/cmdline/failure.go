package cmdline

import (
	"strconv"
	"strings"
)

var failureOptions = []Option{
	{Names: []string{"timeout"}, Args: "SECONDS", Tools: jobs | Prte, Common: true,
		Help: "End the job, or prte's DVM, after this long, with status 110. The default is $MPIEXEC_TIMEOUT",
		set:  func(p *parser, v string) { p.cmd.Job.Timeout = p.seconds(v) }},
	{Names: []string{"stall-timeout"}, Args: "SECONDS", Tools: jobs, whole: true,
		Help: "End the job as hung, with its stacks and status 110, once no rank has written anything for this long",
		set:  func(p *parser, v string) { p.cmd.Job.StallTimeout = p.seconds(v) }},
	{Names: []string{"spawn-timeout"}, Args: "SECONDS", Tools: jobs,
		Help: "End the job unless every rank has started by then",
		set:  func(p *parser, v string) { p.cmd.Job.SpawnTimeout = p.seconds(v) }},
	{Names: []string{"report-state-on-timeout"}, Tools: jobs,
		Help: "When the time is up, say what each rank was doing",
		set:  func(p *parser, _ string) { p.cmd.Job.ReportState = true }},
	{Names: []string{"get-stack-traces"}, Tools: jobs,
		Help: "When the time is up, show the ranks' stacks, merged into one tree",
		set:  func(p *parser, _ string) { p.cmd.Job.ReportStacks = true }},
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
		Help: "PRRTE's directives, separated by commas: error-nonzero-status, donotlaunch, show-progress, " +
			"notifyerrors, recoverable, autorestart, max-restarts=N, exec-agent=COMMAND, default-exec-agent, " +
			"output-proctable, stop-on-exec, stop-in-init, stop-in-app[=NAME], timeout=TIME, spawn-timeout=TIME, " +
			"report-state-on-timeout, get-stack-traces, report-child-jobs-separately, fwd-environment",
		set: (*parser).runtimeOptions},
}

func (p *parser) faultTolerance(kind string) {
	on := strings.EqualFold(kind, "ulfm") || strings.EqualFold(kind, "mpi") || p.boolean(p.text(kind))
	p.cmd.Job.Recover = on
	p.library("mpi_ft_enable", strconv.FormatBool(on))
}
