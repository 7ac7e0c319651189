package stacks

import (
	"errors"
	"os"
	"strings"

	"github.com/goprte/goprte/internal/proc"
	"github.com/goprte/goprte/internal/transport/wire"
)

var (
	errMoved = errors.New("it did not keep still")
	errSlow  = errors.New("its memory or its files could not be read in time")
)

// explain returns the note for a thread: why its stack is missing, if err says that it is,
// and its state, if that is odd or is all that can be had.
func explain(t proc.Thread, err error) string {
	state := t.State()
	where := ""
	if err != nil || state.Code == 'D' {
		if channel := t.WaitChannel(); channel != "" {
			where = " in " + channel
		}
	}
	switch {
	case state.Code == 'Z' && len(proc.Threads(t.Pid)) > 1:
		return "its main thread has ended; --all-threads shows the others"
	case state.Code == 0, state.Code == 'Z', state.Code == 'X':
		return wire.NoteEnded
	case err != nil:
		return cause(t, err) + "; state " + string(state.Code) + " (" + state.Name + ")" + where
	case state.Code == 'D':
		return "uninterruptible sleep" + where
	case state.Code == 'T':
		return "stopped by a signal"
	}
	return ""
}

func cause(t proc.Thread, err error) string {
	if !errors.Is(err, os.ErrPermission) {
		return err.Error()
	}
	scope, _ := os.ReadFile("/proc/sys/kernel/yama/ptrace_scope") // Not every kernel has Yama.
	switch scope := strings.TrimSpace(string(scope)); {
	case t.Traced():
		return "a debugger is attached"
	case scope > "1":
		return "ptrace is forbidden by kernel.yama.ptrace_scope=" + scope
	}
	return "ptrace is forbidden"
}
