package stacks

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/goprte/goprte/internal/node/unwind"
	"github.com/goprte/goprte/internal/proc"
	"github.com/goprte/goprte/internal/searchpath"
)

// interpreter is the function in which CPython runs Python's.
const interpreter = "_PyEval_EvalFrameDefault"

// A spy asks py-spy for Python's frames, once for each process of a sample.
type spy struct {
	ctx context.Context
	// dumps has a func() ([]pythonThread, error) for each pid.
	dumps sync.Map
}

// A pythonThread is as "py-spy dump --json" gives it, with the innermost frame first.
type pythonThread struct {
	// Tid is 0 for a Python before 3.11, which does not keep it.
	Tid    int `json:"os_thread_id"`
	Frames []struct {
		Name, Filename string
		Line           int
	}
}

// withPython puts a thread's Python frames in place of the interpreter's, or with all after
// those. It returns the frames as they are if there are none, with the reason if that is
// a failure of py-spy's.
func (s *spy) withPython(t *trace, frames []frame, all bool) (_ []frame, failure string) {
	last := -1
	for i, f := range frames {
		if f.Function == interpreter {
			last = i
		}
	}
	if last < 0 {
		return frames, ""
	}
	dump, _ := s.dumps.LoadOrStore(t.Pid, sync.OnceValues(func() ([]pythonThread, error) { return s.dump(t) }))
	threads, err := dump.(func() ([]pythonThread, error))()
	if err != nil {
		return frames, "py-spy failed: " + gist(err)
	}
	python := framesOf(t.Thread, threads)
	switch {
	case python == nil:
		return frames, ""
	case all:
		return slices.Concat(frames[:last+1], python, frames[last+1:]), ""
	}
	called := frames[last:]
	for len(called) > 0 && called[0].image == frames[last].image {
		called = called[1:]
	}
	return slices.Concat(slices.Compact(python), called), ""
}

// dump returns nothing if py-spy is not installed. It does not let py-spy stop the process,
// which could then be left stopped.
func (s *spy) dump(t *trace) (threads []pythonThread, err error) {
	program, _ := searchpath.Find("py-spy", t.rank.Search+":"+os.Getenv("PATH"), "/")
	if program == "" {
		return nil, nil
	}
	args := []string{"py-spy", "dump", "--json", "--nonblocking", "--pid", strconv.Itoa(t.Pid)}
	text, err := proc.Run(s.ctx, &proc.Command{Path: program, Args: args})
	if err == nil {
		err = json.Unmarshal(text, &threads)
	}
	return threads, err
}

// gist returns the first line of a command's complaint.
func gist(err error) string {
	text := err.Error()
	if exit, ok := errors.AsType[*proc.ExitError](err); ok && exit.Stderr != "" {
		text = exit.Stderr
	}
	first, _, _ := strings.Cut(strings.TrimSpace(text), "\n")
	return first
}

// framesOf returns a thread's, the outermost first.
func framesOf(t proc.Thread, threads []pythonThread) (frames []frame) {
	i := slices.IndexFunc(threads, func(p pythonThread) bool { return p.Tid == t.Tid })
	if i < 0 && t.Tid == t.Pid {
		i = len(threads) - 1 // The interpreter lists the newest first.
	}
	if i < 0 {
		return nil
	}
	for _, f := range slices.Backward(threads[i].Frames) {
		line := fmt.Sprintf("%s:%d", path.Base(f.Filename), f.Line)
		frames = append(frames, frame{Frame: unwind.Frame{Function: f.Name, Line: line}})
	}
	return frames
}
