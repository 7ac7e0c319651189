// Package command holds what goprte's commands share: their messages on the
// terminal, their handling of signals, and finding a DVM. Each command is a
// package beside this one, so that each links only what it needs.
package command

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strconv"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/goprte/goprte/client"
	"github.com/goprte/goprte/internal/api"
	"github.com/goprte/goprte/internal/cli/cmdline"
	"github.com/goprte/goprte/internal/limits"
)

// Begin reads the process's command line and prints its warnings. The Command
// is nil if there is nothing more to do than exit with the status.
func Begin(tool cmdline.Tool, name string, args []string) (con *Console, cmd *cmdline.Command, status int) {
	con = NewConsole(name)
	dir, dirErr := os.Getwd()
	cmd, err := cmdline.Parse(cmdline.Invocation{
		Tool: tool, Name: name, Args: args, Env: os.Environ(), Dir: dir, Limits: limits.AtStart(),
	})
	switch {
	case err != nil:
		return con, nil, con.Exit(Usage(err))
	case cmd.Print != "":
		_, err = io.WriteString(con.Stdout, cmd.Print)
		return con, nil, con.Exit(err)
	case dirErr != nil && tool != cmdline.Pterm:
		return con, nil, con.Exit(fmt.Errorf("cannot find the current folder, which may have been removed: %w", dirErr))
	}
	con.Quiet = cmd.Quiet
	if cmd.Verbose > 0 && cmd.ActingAs != "" {
		con.Notef("acting as %s", cmd.ActingAs)
	}
	for _, warning := range cmd.Params.Warnings {
		con.Notef("warning: %s", warning)
	}
	return con, cmd, 0
}

// Usage marks err as a fault of usage.
func Usage(err error) error { return api.Errorf(api.CodeInvalid, "%v", err) }

// Silent returns an error that gives a status and needs no message.
func Silent(status int) *api.Error { return api.Errorf(api.CodeStopped, "").WithStatus(status) }

// Failure gives any error the form that holds an exit status.
func Failure(err error) *api.Error {
	if errors.Is(err, syscall.EPIPE) {
		// The reader has had enough, as head does; a shell expects no comment.
		return Silent(api.StatusSignalBase + int(syscall.SIGPIPE))
	}
	failure := api.Errorf(api.CodeFailed, "%v", err)
	if inner, ok := errors.AsType[*api.Error](err); ok {
		failure.Code = inner.Code
		return failure.WithStatus(inner.Status).WithNode(inner.Node)
	}
	return failure
}

// Dial connects to a running DVM, waiting for it as long as the options say.
func Dial(ctx context.Context, to cmdline.Connect) (*client.Client, error) {
	limit := to.Delay
	if to.Retries > 0 {
		if limit == 0 {
			limit = time.Second
		}
		const longest = 365 * 24 * time.Hour
		limit *= min(time.Duration(to.Retries), longest/limit+1)
	}
	for deadline := time.Now().Add(limit); ; {
		c, err := client.Dial(ctx, to.DVM)
		if err == nil || !time.Now().Before(deadline) {
			return c, err
		}
		select {
		case <-time.After(50 * time.Millisecond):
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		}
	}
}

// NoteAway has the console say, once, that a client's controller is being waited for. The
// result is set once it has.
func (c *Console) NoteAway(dvm *client.Client) *atomic.Bool {
	var away atomic.Bool
	dvm.OnAway(func(wait time.Duration) {
		away.Store(true)
		go c.Notef("the DVM's controller is away; waiting up to %v for the next", wait) // It ends with the write.
	})
	return &away
}

// Report writes text to dest: a file, "-" for standard output, "+" for
// standard error, or "" for nowhere.
func (c *Console) Report(dest, text string) (err error) {
	switch dest {
	case "":
	case "-":
		_, err = io.WriteString(c.Stdout, text)
	case "+":
		_, err = io.WriteString(c.Stderr, text)
	default:
		err = os.WriteFile(dest, []byte(text), 0o666)
	}
	return err
}

// IsFile reports whether a destination of Report is a file's name.
func IsFile(dest string) bool { return dest != "" && dest != "-" && dest != "+" }

// ReportPid writes our pid to dest. The caller must call remove before it
// exits, lest the file come to name a stranger.
func (c *Console) ReportPid(dest string) (remove func(), err error) {
	if err := c.Report(dest, strconv.Itoa(os.Getpid())+"\n"); err != nil {
		return nil, fmt.Errorf("--report-pid: %w", err)
	}
	return sync.OnceFunc(func() {
		if !IsFile(dest) {
			return
		}
		if info, err := os.Lstat(dest); err == nil && info.Mode().IsRegular() {
			_ = os.Remove(dest)
		}
	}), nil
}
