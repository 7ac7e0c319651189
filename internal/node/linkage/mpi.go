package linkage

import (
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/goprte/goprte/internal/searchpath"
)

// An MPI is a kind of MPI library.
type MPI uint8

// The values of MPI.
const (
	NoMPI MPI = iota
	// OpenMPI4 includes earlier versions, and one that cannot be found.
	OpenMPI4
	OpenMPI5
	// MPICH includes MVAPICH and Cray's.
	MPICH
	IntelMPI
)

// MPIOf says which MPI library a program would load. search and the error are as for
// Libraries.
func MPIOf(program, search string) (MPI, error) {
	for library, err := range Libraries(program, search) {
		if mpi := library.mpi(); err != nil || mpi != NoMPI {
			return mpi, err
		}
	}
	return NoMPI, nil
}

// mpi goes by the library's name, and by the version in the name of its file. Those of
// the bindings for Fortran and C++ do not say enough, and lead on to one that does.
func (l Library) mpi() MPI {
	file, _ := os.Readlink(l.Path)
	stem, version, _ := strings.Cut(l.Name, ".so.")
	isCray := strings.HasPrefix(stem, "libmpi_cray") || strings.HasPrefix(stem, "libmpi_gnu")
	switch {
	case strings.HasPrefix(stem, "libmpich"), isCray:
		return MPICH
	case stem == "libopen-rte", strings.HasPrefix(stem, "libmpi") && version == "40" && l.Path == "":
		return OpenMPI4
	case stem != "libmpi":
		return NoMPI
	case version == "12" && (filepath.Base(file) == "libmpi.so.12.0.0" || hasSibling(l.Path, "libmpi_ilp64.so")):
		return IntelMPI
	case version == "12", version == "0":
		return MPICH
	case version == "20", minorVersion(file) >= 0 && minorVersion(file) < firstMinorOfOpenMPI5:
		return OpenMPI4
	case minorVersion(file) >= 0:
		return OpenMPI5
	}
	return NoMPI
}

// Open MPI 3 to 5 all have libmpi.so.40, and the 5.0 series is libmpi.so.40.40.N.
const firstMinorOfOpenMPI5 = 40

// minorVersion returns M of libmpi.so.40.M.N, or -1.
func minorVersion(file string) int {
	_, rest, _ := strings.Cut(file, ".so.40.")
	minor, _, _ := strings.Cut(rest, ".")
	if n, err := strconv.Atoi(minor); err == nil {
		return n
	}
	return -1
}

func hasSibling(path, name string) bool {
	_, err := os.Lstat(filepath.Join(filepath.Dir(path), name))
	return path != "" && err == nil
}

// wrappers run a program that is among their arguments.
var wrappers = []string{
	"env", "time", "timeout", "nice", "nohup", "ionice", "chrt", "setsid", "taskset", "numactl", "hwloc-bind",
	"strace", "ltrace", "valgrind", "perf", "nsys", "ncu", "rocprof", "likwid-pin",
}

// Unwrap returns the program that a known wrapper would run with those arguments, looked
// for as searchpath.Find does. Any other program is returned as it is.
func Unwrap(program string, args []string, search, dir string) string {
	if !slices.Contains(wrappers, filepath.Base(program)) {
		return program
	}
	const mostArguments = 16
	for _, arg := range args[:min(len(args), mostArguments)] {
		path, err := searchpath.Find(arg, search, dir)
		if err == nil && !slices.Contains(wrappers, filepath.Base(path)) {
			return path
		}
	}
	return program
}
