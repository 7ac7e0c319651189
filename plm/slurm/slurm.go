// Package slurm starts daemons as a step of a Slurm job, with one srun for each
// launch and job.
package slurm

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"log/slog"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/goprte/goprte/internal/launch/batchlaunch"
	"github.com/goprte/goprte/internal/launch/batchsys"
	"github.com/goprte/goprte/internal/resource/batchvars"
	"github.com/goprte/goprte/internal/resource/hostlist"
	"github.com/goprte/goprte/internal/searchpath"
	"github.com/goprte/goprte/plm"
)

// Find returns the path of srun.
func Find(getenv func(string) string) (string, error) {
	return searchpath.Find("srun", getenv("PATH"), "")
}

// New returns a launcher for the Slurm job with the given id. It chooses
// --external-launcher or its like to suit the release of Slurm, and takes that
// flag in opts.Args only as a sign that the release has it.
func New(d plm.Daemon, job string, opts batchlaunch.Options) plm.Launcher {
	l := &launcher{job: job, canSend: len(d.Command) == 0, outlives: opts.OutlivesNodes, log: opts.Log}
	l.args = slices.DeleteFunc(slices.Clone(opts.Args), IsExternalLauncher)
	l.hinted = len(l.args) < len(opts.Args)
	return batchlaunch.New(d, opts, batchlaunch.Manager{
		Commands:    l.commands,
		Drop:        misleadsSrun,
		FailedNodes: failedNodes,
		Noise:       noise,
	})
}

// misleadsSrun reports whether srun must not see a variable. SLURM_STEPMGR would send it
// to our own job's step manager, whatever the job; without it, srun is told the right one.
func misleadsSrun(name string) bool {
	return name == "SLURM_STEPMGR" || batchvars.ShapesSlurmStep(name)
}

type launcher struct {
	job      string
	args     []string
	hinted   bool
	canSend  bool
	outlives bool
	log      *slog.Logger // may be nil

	probe sync.Once
	mu    sync.Mutex
	// sharing is the plainest way that srun has been found to need.
	sharing sharing
}

// A step is what one srun is asked for.
type step struct {
	srun    string
	targets []plm.Target
	daemon  []string
	sharing sharing
	// grant is what to ask for on each node.
	grant grant
	// sent counts the tries at sending the executable, this one included.
	sent int
}

// destinations are the folders to which srun may send the executable. The
// first is sure to be the node's own, but may be mounted noexec.
var destinations = [...]string{"/dev/shm", "/tmp"}

func (l *launcher) commands(ctx context.Context, targets []plm.Target, daemon []string) ([]batchlaunch.Command, error) {
	srun, err := Find(os.Getenv)
	if err != nil {
		return nil, fmt.Errorf("cannot launch through Slurm: %w", err)
	}
	l.probe.Do(func() {
		// Without a configuration srun fails even at this, which means unknown.
		out, _ := batchsys.Ask(ctx, nil, srun, "--version")
		l.atMost(sharingFor(out, l.hinted))
	})
	var commands []batchlaunch.Command
	for _, ofJob := range groupBy(targets, func(t plm.Target) string { return t.Allocation }) {
		s := step{srun: srun, daemon: daemon, sharing: l.atMost(named)}
		if l.outlives {
			s.sharing = s.sharing.outliving()
		}
		var grants map[string]grant
		if s.sharing.inherits() {
			grants = l.grants(ctx, cmp.Or(ofJob[0].Allocation, l.job))
		}
		for _, s.targets = range groupBy(ofJob, func(t plm.Target) grant { return grants[t.Node] }) {
			s.grant = grants[s.targets[0].Node]
			commands = append(commands, l.command(s))
		}
	}
	return commands, nil
}

// grants returns nil where the user's arguments choose the step's generic resources, or
// Slurm does not say what there are.
func (l *launcher) grants(ctx context.Context, job string) map[string]grant {
	if slices.ContainsFunc(l.args, func(arg string) bool { return batchvars.Match(arg, gresOptions...) }) {
		return nil
	}
	grants, err := askGrants(ctx, job)
	if err != nil && l.log != nil {
		l.log.Info("the daemons' step inherits the job's request for GPUs", "job", job, "error", err)
	}
	return grants
}

// gresOptions are those of srun that ask for generic resources.
var gresOptions = []string{"--gres", "--gres=*", "--gpus*", "-G*", "--tres-per-task*", "--ntasks-per-gpu*"}

// atMost rules out the ways before s, and returns the first that is left.
func (l *launcher) atMost(s sharing) sharing {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.sharing = max(l.sharing, s)
	return l.sharing
}

func (l *launcher) command(s step) batchlaunch.Command {
	count := strconv.Itoa(len(s.targets))
	job, component, isHet := strings.Cut(s.targets[0].Allocation, "+")
	if job == "" {
		job = l.job
	}
	args := []string{s.srun}
	if flag := s.sharing.flag(); flag != "" {
		args = append(args, flag)
	}
	// The step must outlive any one node or task, and leave binding to us.
	args = append(args, "--ntasks-per-node=1", "--no-kill", "--kill-on-bad-exit=0", "--wait=0",
		"--mpi=none", "--cpu-bind=none", "--export=ALL")
	args = slices.Concat(args, s.grant.args(), l.args, []string{"--jobid=" + job})
	if isHet {
		args = append(args, "--het-group="+component)
	}
	args = append(args, "--nodes="+count, "--ntasks="+count, "--nodelist="+hostlist.Compress(batchlaunch.Nodes(s.targets)))
	daemon := append(slices.Clip(s.daemon), "--node-var", "SLURMD_NODENAME")
	if s.sent > 0 {
		args = append(args, "--bcast="+destinations[s.sent-1]+"/prted-"+rand.Text())
		daemon = append(daemon, "--unlink")
	}
	return batchlaunch.Command{
		Targets: s.targets, Args: append(args, daemon...), Env: s.sharing.env(),
		Fallback: func(f batchlaunch.Failure) (batchlaunch.Command, bool) { return l.fallback(s, f) },
	}
}

// fallback tries a plainer command line if srun rejected ours, and sends the
// executable to nodes that lack it.
func (l *launcher) fallback(s step, f batchlaunch.Failure) (batchlaunch.Command, bool) {
	cannotRunCopy := s.sent > 0 && strings.Contains(f.Output, destinations[s.sent-1]+"/prted-")
	switch {
	case s.sharing.rejected(f.Output):
		s.sharing = l.atMost(s.sharing.plainer())
	case l.canSend && s.sent < len(destinations) && (f.DaemonMissing || cannotRunCopy):
		s.sent++
	default:
		return batchlaunch.Command{}, false
	}
	s.targets = f.Targets
	return l.command(s), true
}

// noise is srun's answer to --cpu-bind=none on a cluster that never binds and to
// --gpus-per-socket, and its remarks on the end of a job that was given back. Slurm also
// cancels the step, giving no reason, if a batch script ends while its DVM is still ending.
func noise(line string) bool {
	_, when, cancelled := strings.Cut(line, " CANCELLED AT ")
	return cancelled && !strings.Contains(when, " DUE ") ||
		strings.HasSuffix(line, "lacks support for cpu binding") ||
		batchvars.Match(line,
			"srun: Job step aborted*", "srun: Force Terminated*", "srun: warning: Ignoring --gpus-per-socket*")
}

// failedNodes reads lines such as these:
//
//	srun: error: n[1-2]: tasks 0-1: Exited with exit code 2
//	srun: error: n3: task 2: Killed
//	srun: error: Node failure on n4
func failedNodes(line string) (nodes []string, status int) {
	_, line, _ = strings.Cut(line, "srun: error: ")
	list, found := strings.CutPrefix(line, "Node failure on ")
	if !found {
		if list, _, found = strings.Cut(line, ": task"); !found {
			return nil, 0
		}
	}
	nodes, _ = hostlist.ExpandSlurm(list) // What is not a list names no nodes.
	_, code, _ := strings.Cut(line, "Exited with exit code ")
	status, _ = strconv.Atoi(code)
	return nodes, max(status, 1)
}
