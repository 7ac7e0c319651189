package runner

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/goprte/goprte/internal/api"
	"github.com/goprte/goprte/internal/node/linkage"
)

// A program whose standard output is a pipe holds its lines back, and loses them when
// it aborts or is stopped. A pseudo-terminal cures that for all, but is ten times
// slower and changes what gzip and its like do. So each kind gets the least that works.
type programKind uint8

const (
	// otherProgram includes those of Open MPI 5, which heeds a variable.
	otherProgram programKind = iota
	pythonProgram
	// openMPI4Program heeds no variable.
	openMPI4Program
	// scriptProgram may run any of the others.
	scriptProgram
)

var shells = []string{"sh", "bash", "dash", "zsh", "ksh", "csh", "tcsh", "fish"}

// keepLines makes the program flush each line, if the job asks for that.
func (p *program) keepLines(which api.KeepLines, known *programKinds) {
	if which == api.KeepNoLines {
		return
	}
	p.env.edit(api.EnvEdit{Op: api.EnvDefault, Name: "OMPI_MCA_ompi_stream_buffering", Value: "1"})
	path := linkage.Unwrap(p.path, p.args[1:], p.env.get("PATH"), p.dir)
	switch known.of(path, p.env.get("LD_LIBRARY_PATH")) {
	case pythonProgram:
		p.env.edit(api.EnvEdit{Op: api.EnvDefault, Name: "PYTHONUNBUFFERED", Value: "1"})
	case openMPI4Program:
		p.terminal = true
	case scriptProgram:
		p.terminal = p.terminal || which == api.KeepScriptLines
	}
}

// programKinds remembers what was found out, since tasks run few programs many times.
type programKinds struct {
	mu    sync.Mutex
	kinds map[programKey]programKind
}

type programKey struct {
	path, libraryPath string
	size, modified    int64
}

const maxProgramKinds = 1024

func (k *programKinds) of(path, libraryPath string) programKind {
	info, err := os.Stat(path)
	if err != nil {
		return otherProgram
	}
	key := programKey{path, libraryPath, info.Size(), info.ModTime().UnixNano()}
	k.mu.Lock()
	kind, known := k.kinds[key]
	k.mu.Unlock()
	if known {
		return kind
	}
	kind = examine(path, libraryPath)
	k.mu.Lock()
	defer k.mu.Unlock()
	if k.kinds == nil || len(k.kinds) == maxProgramKinds {
		k.kinds = map[programKey]programKind{}
	}
	k.kinds[key] = kind
	return kind
}

func examine(path, libraryPath string) programKind {
	switch {
	case isPython(path):
		return pythonProgram
	case slices.Contains(shells, filepath.Base(path)):
		return scriptProgram
	}
	mpi, err := linkage.MPIOf(path, libraryPath)
	switch {
	case err != nil && isPython(linkage.Interpreter(path)):
		return pythonProgram
	case err != nil:
		return scriptProgram
	case mpi == linkage.OpenMPI4:
		return openMPI4Program
	}
	return otherProgram
}

func isPython(path string) bool { return strings.HasPrefix(filepath.Base(path), "python") }
