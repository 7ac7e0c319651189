package stacks

import (
	"slices"
	"strings"

	"github.com/goprte/goprte/internal/node/unwind"
	"github.com/goprte/goprte/internal/proc"
)

// shells only run other programs, even while they wait for a pipe and not for a child.
var shells = []string{"sh", "dash", "bash", "ksh", "ksh93", "mksh", "zsh", "csh", "tcsh", "fish", "busybox"}

// program returns the process that does a rank's work: the nearest that has loaded an MPI
// library, or else the first that is more than a wrapper.
func (s *sample) program(r Rank, process *unwind.Process) int {
	pid := r.Pid
	if r.Unwrapped || loadsMPI(process) {
		return pid
	}
	children := s.family.Children(pid)
	for queue := slices.Clone(children); len(queue) > 0; queue = queue[1:] {
		// One that cannot be read has loaded nothing.
		if descendant, _ := s.images.Process(queue[0].Pid); loadsMPI(descendant) {
			return queue[0].Pid
		}
		queue = append(queue, s.family.Children(queue[0].Pid)...)
	}
	for len(children) > 0 && isWrapper(pid) {
		pid = foremost(children)
		children = s.family.Children(pid)
	}
	return pid
}

func isWrapper(pid int) bool {
	sleep, _ := proc.Thread{Pid: pid, Tid: pid}.Sleep() // One that runs awaits nothing.
	return sleep.AwaitsChild() || slices.Contains(shells, proc.Executable(pid))
}

// foremost returns the youngest child, since a script starts its helpers first. One that
// only filters another's output is the last choice.
func foremost(children []proc.Child) int {
	for _, child := range slices.Backward(children) {
		if !child.Filter {
			return child.Pid
		}
	}
	return children[0].Pid
}

func loadsMPI(process *unwind.Process) bool {
	for name := range process.Files() {
		if isMPILibrary(name) {
			return true
		}
	}
	return false
}

// isMPILibrary knows those of Open MPI and of MPICH's kin, with their bindings.
func isMPILibrary(file string) bool {
	for _, stem := range []string{"libmpi.", "libmpi_", "libmpich", "libmpifort", "libmpicxx", "libfmpich"} {
		if strings.HasPrefix(file, stem) {
			return true
		}
	}
	return false
}
