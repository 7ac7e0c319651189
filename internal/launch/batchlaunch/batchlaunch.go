// Package batchlaunch starts daemons through a resource manager's own command, such as srun.
//
// It is the launcher that all managers share. A package under plm supplies the command
// lines; this one runs them, hands the daemons the secret, and reports failures with
// the command's own output. The daemons then dial the controller.
package batchlaunch

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"io"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/goprte/goprte/internal/launch/batchsys"
	"github.com/goprte/goprte/internal/resource/batchvars"
	"github.com/goprte/goprte/internal/transport/role"
	"github.com/goprte/goprte/plm"
)

// Options are what every manager's launcher takes.
type Options struct {
	// Args are the user's extra arguments for the manager's command.
	Args []string
	// OutlivesNodes says that the other daemons must go on when a node fails.
	OutlivesNodes bool
	// Log takes each command line at level Info. Nil discards them.
	Log *slog.Logger
	// Stderr takes what the commands and their daemons print, unless it becomes
	// part of an error. Nil is standard error.
	Stderr io.Writer
	// Concurrency is how many commands for one node each may be starting at once. Zero
	// is DefaultConcurrency.
	Concurrency int
}

// A Manager is what differs between the launchers.
type Manager struct {
	// Commands returns the commands that run daemon once on each target's node.
	// It may block, and be called from several goroutines.
	Commands func(ctx context.Context, targets []plm.Target, daemon []string) ([]Command, error)
	// Drop, if set, says which variables the commands must not see.
	Drop func(name string) bool
	// FailedNodes, if set, recognises a line in which a command says that its
	// tasks on some nodes have ended while it goes on.
	FailedNodes func(line string) (nodes []string, status int)
	// Noise, if set, recognises a line that our own options provoke and that tells
	// the user nothing.
	Noise func(line string) bool
	// NoEnvironment says that the command passes on no variables, so that the
	// secret has to go through a file in the home folder.
	NoEnvironment bool
	// StoresEnvironment says that the manager writes a task's variables where others
	// may read them, so that Commands has to pass the secret, as a Script does.
	StoresEnvironment bool
	// StatusCannotRun, if not zero, is the command's status when it cannot execute the daemon.
	StatusCannotRun int
	// Remedy, if set, says what the user can do about a failure, or nothing.
	Remedy func(Failure) string
}

// A Command is one run of a manager's program. It lasts as long as its daemons.
type Command struct {
	Targets []plm.Target
	// Args begin with the program's path.
	Args []string
	// Env is added to the environment, in place of any variables of the same names.
	Env []string
	// Input is its standard input, and List what it finds at ListPath.
	Input, List string
	// Fallback, if set, may answer a failure with another command to try.
	Fallback func(Failure) (next Command, ok bool)
}

// A Failure is the end of some of a command's tasks, or of the command.
type Failure struct {
	Targets []plm.Target
	Status  int
	// Output is the command's latest lines.
	Output string
	// DaemonMissing says that the nodes have no daemon to run, or not the right one.
	DaemonMissing bool
}

// PerNode returns a command for each target, whose daemon is told its name.
func PerNode(targets []plm.Target, daemon []string, args func(node string, daemon []string) []string) []Command {
	commands := make([]Command, len(targets))
	for i, t := range targets {
		named := append(slices.Clip(daemon), "--node", t.Node)
		commands[i] = Command{Targets: targets[i : i+1], Args: args(t.Node, named)}
	}
	return commands
}

// Nodes returns the names of the targets' nodes.
func Nodes(targets []plm.Target) []string {
	nodes := make([]string, len(targets))
	for i, t := range targets {
		nodes[i] = t.Node
	}
	return nodes
}

// New returns a launcher that starts d with m's commands.
func New(d plm.Daemon, opts Options, m Manager) plm.Launcher {
	if opts.Log == nil {
		opts.Log = slog.New(slog.DiscardHandler)
	}
	if opts.Stderr == nil {
		opts.Stderr = os.Stderr
	}
	if len(d.Command) == 0 {
		d.Command = []string{d.Executable}
	}
	l := &launcher{daemon: d, opts: opts, manager: m, window: newWindow(cmp.Or(opts.Concurrency, DefaultConcurrency))}
	l.expired, l.expire = context.WithCancel(context.Background())
	return l
}

type launcher struct {
	daemon  plm.Daemon
	opts    Options
	manager Manager
	window  *window
	// running counts the goroutines, of which each launch and command has one.
	// They end with their commands, and at the latest soon after expired.
	running sync.WaitGroup
	expired context.Context
	expire  context.CancelFunc

	mu         sync.Mutex // guards the rest, and writes to opts.Stderr
	secretFile string
	watchdog   *batchsys.Watchdog // removes that file if we are killed
}

func (l *launcher) Launch(ctx context.Context, plan plm.Plan, r plm.Reporter) {
	if plan.Count() == 0 {
		return
	}
	l.running.Go(func() {
		ctx, cancel := context.WithCancel(ctx)
		defer cancel()
		defer context.AfterFunc(l.expired, cancel)()

		commands, err := l.commands(ctx, plan)
		if err != nil {
			r.Failed(plan.Targets, err)
			return
		}
		s := &launch{launcher: l, ctx: ctx, reporter: r, env: l.environ()}
		for _, c := range commands {
			l.window.enter(ctx, c.Targets)
			s.start(c)
		}
		s.runs.Wait()
	})
}

func (l *launcher) commands(ctx context.Context, plan plm.Plan) ([]Command, error) {
	daemon := slices.Concat(l.daemon.Command, l.daemon.Args, []string{"--launch", strconv.FormatUint(uint64(plan.ID), 10)})
	if l.manager.NoEnvironment {
		path, err := l.writeSecret()
		if err != nil {
			return nil, fmt.Errorf("cannot leave the daemons' secret in the home folder: %w", err)
		}
		daemon = append(daemon, "--secret-file", path)
	}
	return l.manager.Commands(ctx, plan.Targets, slices.Clip(daemon))
}

// environ is ours, less what would tie the daemons to an enclosing DVM.
func (l *launcher) environ() []string {
	env := batchsys.Without(os.Environ(), func(name string) bool {
		return batchvars.Match(name, "PMIX_*", "PRTE_*") || l.manager.Drop != nil && l.manager.Drop(name)
	})
	if !l.manager.NoEnvironment && !l.manager.StoresEnvironment {
		env = append(env, role.SecretVar+"="+l.daemon.Secret)
	}
	return env
}

// writeSecret makes the file, which only its owner can read, on first use.
func (l *launcher) writeSecret() (string, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.secretFile != "" {
		return l.secretFile, nil
	}
	home, err := os.UserHomeDir()
	if err != nil {
		return "", err
	}
	path := filepath.Join(home, ".goprte-secret-"+rand.Text())
	watchdog, err := batchsys.NewWatchdog(`rm -f -- "$thing"`, nil)
	if err != nil {
		return "", err
	}
	if err = watchdog.Register(path); err == nil {
		err = os.WriteFile(path, []byte(l.daemon.Secret), 0o600)
	}
	if err != nil {
		watchdog.Trigger()
		return "", err
	}
	l.secretFile = path
	l.watchdog = watchdog
	return path, nil
}

// closeTimeout is how long Close lets commands end by themselves.
const closeTimeout = 3 * time.Second

func (l *launcher) Close() {
	timer := time.AfterFunc(closeTimeout, l.expire)
	l.running.Wait()
	timer.Stop()
	l.expire()
	if l.secretFile != "" {
		os.Remove(l.secretFile)
		l.watchdog.Cancel()
	}
}
