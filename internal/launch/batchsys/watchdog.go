package batchsys

import (
	"fmt"
	"os"

	"github.com/goprte/goprte/internal/proc"
)

// A Watchdog is a shell that undoes things if this process dies, however that
// happens. It waits on a pipe from us, in a session of its own.
type Watchdog struct {
	process *proc.Process
	pipe    *os.File
}

// NewWatchdog starts one that will run the shell text undo for each thing that
// it was told of, latest first, which that text finds in $thing.
func NewWatchdog(undo string, env []string) (*Watchdog, error) {
	r, w, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer r.Close()
	script := `trap '' HUP INT TERM; while IFS= read -r thing; do set -- "$thing" "$@"; done; ` +
		`for thing do ` + undo + "; done"
	p, err := proc.Start(&proc.Command{
		Path: "/bin/sh", Args: []string{"sh", "-c", script, "goprte-watchdog"},
		Env: env, Dir: "/", Files: []*os.File{r}, Outlive: true,
	})
	if err != nil {
		w.Close()
		return nil, err
	}
	return &Watchdog{p, w}, nil
}

// Register names a thing to undo. Do it before the thing exists.
func (w *Watchdog) Register(thing string) error {
	if _, err := fmt.Fprintln(w.pipe, thing); err != nil {
		return fmt.Errorf("the process that cleans up after a crash has gone: %w", err)
	}
	return nil
}

// Trigger lets it do its work now, and does not wait for that.
func (w *Watchdog) Trigger() { w.pipe.Close() }

// Cancel ends it with nothing done.
func (w *Watchdog) Cancel() {
	w.process.Stop(0)
	w.pipe.Close()
}
