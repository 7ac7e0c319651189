// Package contain keeps a bug in the handling of one request or one connection from
// ending the process, and with it everybody's jobs.
package contain

import (
	"fmt"
	"path"
	"runtime"
	"strings"
)

// Run calls f, and returns an error if that panics. Use it only where f leaves no
// shared state half changed, and releases its locks by defer.
func Run(f func()) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("internal error: %v, at %s; please report this", cause, origin())
		}
	}()
	f()
	return nil
}

// origin names the place of the panic that is under way.
func origin() string {
	var callers [16]uintptr
	frames := runtime.CallersFrames(callers[:runtime.Callers(3, callers[:])])
	for {
		frame, more := frames.Next()
		if !more || !strings.HasPrefix(frame.Function, "runtime.") {
			return fmt.Sprintf("%s (%s:%d)", path.Base(frame.Function), path.Base(frame.File), frame.Line)
		}
	}
}
