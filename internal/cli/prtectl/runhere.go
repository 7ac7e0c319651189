package prtectl

import (
	"errors"
	"io/fs"
	"os"
	"os/exec"
	"os/signal"
	"syscall"

	"golang.org/x/term"

	"github.com/goprte/goprte/internal/api"
	"github.com/goprte/goprte/internal/cli/command"
)

// runHere runs a command as a shell would, and returns its failure. It may be
// an interactive shell, so it must stay in our process group and keep the
// terminal, which no child of package proc does. This verb starts nothing
// through proc, whose reaper therefore does not run.
func runHere(args, env []string) error {
	signals := make(chan os.Signal, 4)
	signal.Notify(signals, syscall.SIGINT, syscall.SIGQUIT, syscall.SIGTERM, syscall.SIGHUP)
	defer signal.Stop(signals)
	child := exec.Command(args[0], args[1:]...)
	child.Env = env
	child.Stdin = os.Stdin
	child.Stdout = os.Stdout
	child.Stderr = os.Stderr
	if err := child.Start(); errors.Is(err, exec.ErrNotFound) || errors.Is(err, fs.ErrNotExist) {
		return api.Errorf(api.CodeCannotStart, "%s: command not found", args[0]).WithStatus(api.StatusNotFound)
	} else if err != nil {
		return api.Errorf(api.CodeCannotStart, "%v", err).WithStatus(api.StatusNotExecutable)
	}
	ended := make(chan error, 1)
	go func() { ended <- child.Wait() }()
	for {
		select {
		case sig := <-signals:
			// A terminal sends its own signals to the whole group.
			if sig != syscall.SIGINT && sig != syscall.SIGQUIT || !term.IsTerminal(0) {
				_ = child.Process.Signal(sig)
			}
		case err := <-ended:
			exit, failed := errors.AsType[*exec.ExitError](err)
			if !failed {
				return err
			}
			if status, ok := exit.Sys().(syscall.WaitStatus); ok && status.Signaled() {
				return command.Silent(api.StatusSignalBase + int(status.Signal()))
			}
			return command.Silent(exit.ExitCode())
		}
	}
}
