package personality

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"syscall"

	"github.com/goprte/goprte/internal/node/linkage"
)

// OfLibrary returns the personality whose launcher comes with an MPI library, or nil.
func OfLibrary(mpi linkage.MPI) *Personality {
	switch mpi {
	case linkage.OpenMPI4:
		return &OpenMPI4
	case linkage.OpenMPI5:
		return &OpenMPI5
	case linkage.MPICH:
		return &Hydra
	case linkage.IntelMPI:
		return &Intel
	}
	return nil
}

// Hidden returns the personality and the path of the launcher that goprte hides: the
// first command of one of the names on search that is known to be another's.
func Hidden(search string, names ...string) (*Personality, string) {
	for _, dir := range filepath.SplitList(search) {
		for _, name := range names {
			path := filepath.Join(dir, name)
			if p := ofLauncher(path); p != nil {
				return p, path
			}
		}
	}
	return nil, ""
}

// ofLauncher recognizes a launcher by the name that its links lead to, and by what is
// installed beside that.
func ofLauncher(path string) *Personality {
	// Open MPI's own mpirun is never a link to prterun.
	isOurs := func(path string) bool { return slices.Contains([]string{"prterun", "goprterun"}, filepath.Base(path)) }
	target, err := os.Readlink(path) // This settles most, and resolving takes a call for each folder.
	if err == nil && !isOurs(target) {
		path, err = filepath.EvalSymlinks(path)
	}
	dir, name := filepath.Split(path)
	switch {
	case err != nil && !errors.Is(err, syscall.EINVAL), isOurs(target), isOurs(name):
		return nil
	case name == "orterun":
		return &OpenMPI4
	case exists(dir + "hydra_bstrap_proxy"):
		return &Intel
	case name == "mpiexec.hydra", name == "mpiexec.mpich":
		return &Hydra
	case exists(dir+"ompi_info") && !exists(dir+"orted"):
		return &OpenMPI5
	case exists(dir + "orted"):
		return &OpenMPI4
	case exists(dir + "hydra_pmi_proxy"):
		return &Hydra
	}
	return nil
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}
