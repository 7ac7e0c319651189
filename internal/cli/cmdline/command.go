// Package cmdline reads the command lines of prterun, prte, prun, pterm and prted.
// One table of options drives the parser, --help, the manual and the shell
// completions. The result is a Command, in which the files that options name
// are already read and the parameters of every source are gathered.
package cmdline

import (
	"syscall"
	"time"

	"github.com/goprte/goprte/internal/api"
	"github.com/goprte/goprte/internal/cli/display"
	"github.com/goprte/goprte/internal/cli/params"
)

// A Tool is a command whose line this package reads, or a set of them.
type Tool uint8

// The values of Tool.
const (
	Prterun Tool = 1 << iota
	Prte
	Prun
	Pterm
	Prted

	jobs    = Prterun | Prun // those that run jobs
	forming = Prterun | Prte // those that form a DVM
	callers = jobs | Pterm   // those that can call on a running DVM
	every   = callers | Prte | Prted
)

// Tools lists every Tool.
var Tools = []Tool{Prterun, Prte, Prun, Pterm, Prted}

// String names the tools of the set, as in "prterun or prte".
func (t Tool) String() string {
	var text string
	for i, name := range [...]string{"prterun", "prte", "prun", "pterm", "prted"} {
		if t&(1<<i) != 0 {
			text += " or " + name
		}
	}
	return text[min(len(text), len(" or ")):]
}

// An Invocation is how a tool was started.
type Invocation struct {
	Tool Tool
	// Name is what the user called it, such as "mpirun".
	Name string
	Args []string
	// Env and Dir are the process's environment and working directory.
	Env []string
	Dir string
	// Limits are its umask and soft limits.
	Limits api.Limits
	// ProgramOptional lets the job have one app without a command.
	ProgramOptional bool
}

// A Command is what a command line asks for.
type Command struct {
	// Print, if not empty, is the help or the version, and all there is to do.
	Print string

	// Job is the job to run. It has no apps if Tasks.File is set, or if the
	// tool runs no jobs.
	Job api.Spec
	// Signals are those to forward to the job.
	Signals []syscall.Signal
	Display Display
	Tasks   Tasks

	// Connect and Form say which DVM to use, or how to make one.
	Connect Connect
	Form    Form
	// Params also holds the options that have a parameter of the same meaning,
	// and the warnings that the command line has earned.
	Params params.Set

	// Redirect has, by stream, the pattern of the files that take it in place of ours.
	Redirect map[api.Stream]string
	// ActingAs says whose launcher the command acts as and why, if that was chosen.
	ActingAs string
	// NoTerminal keeps the ranks' standard output a pipe even if ours is a terminal.
	NoTerminal bool
	// Verbose counts -v. Quiet drops notes and warnings.
	Verbose int
	Quiet   bool
	// ReportURI and ReportPid are a file, "-" for standard output or "+" for
	// standard error, or empty for nowhere. So is Display.Proctable.
	ReportURI, ReportPid string

	defaults *parser // what tasks start from
}

// Display says what to show beside the job's output.
type Display struct {
	display.Options
	Timing, Usage bool
	// Progress reports a slow launch even if standard error is no terminal.
	Progress  bool
	Proctable string
}

// ofJob reports whether anything is to be shown of a job.
func (d *Display) ofJob() bool { return d.Any() || d.Timing || d.Usage || d.Proctable != "" }

// Tasks describes a run of a file of tasks.
type Tasks struct {
	// File and Results may be "-" for standard input and output.
	File, Results string
	Resume, Halt  bool
}

// Connect says how to reach a running DVM.
type Connect struct {
	// DVM is in the syntax of --dvm. It is empty if the user named none.
	DVM string
	// Retries is how often to try again, and Delay the wait before each try.
	Retries int
	Delay   time.Duration
}

// Form holds the options for forming a DVM that are not parameters.
type Form struct {
	// Hosts has an entry for each app context that names hosts.
	Hosts []api.Hosts
	// DefaultHosts is the pool where no resource manager gives one.
	DefaultHosts        api.Hosts
	Resources, Features api.File
	Exclude, KeyFile    string
	// Topologies holds hwloc XML by node name, or under "" for every node.
	Topologies map[string]api.File
	// TopologyFile is the name of the one for every node, if nodes may have their own copies.
	TopologyFile string
	// Prefix is the root of an installation on the nodes.
	Prefix       string
	WaitForHosts time.Duration
	DebugDaemons bool
	// Env is applied to the ranks of every job, before the job's own edits.
	Env []api.EnvEdit

	// Controller and Node are for a prted that the site starts.
	Controller, Node string

	Daemonize, NoReadyMessage, SetSid bool
	// Keepalive is a descriptor's number or a pipe's path. The DVM ends when
	// the pipe's other end closes.
	Keepalive string
	// Log is the file that takes the DVM's notable events.
	Log string
	// Journal is the absolute path of the DVM's, if it has one, and ControllerWait how long its
	// daemons then wait for a controller.
	Journal        string
	ControllerWait time.Duration
	// Rejoin is how long to keep trying to bring a lost node back.
	Rejoin time.Duration
	// Singleton is the PMIx name of the program that has started prte.
	Singleton string
}

// FormsDVM reports whether a command of that tool starts a DVM of its own.
func (c *Command) FormsDVM(tool Tool) bool {
	return tool == Prte || tool == Prterun && c.Connect.DVM == ""
}
