package doctor

import (
	"debug/elf"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/goprte/goprte/internal/node/linkage"
	"github.com/goprte/goprte/internal/rank/pmix"
)

// examinePMIx faults a program that the daemons would not serve, given the paths of its
// libraries. search is the value of LD_LIBRARY_PATH.
func examinePMIx(program string, libraries []string, search string) []result {
	files := append([]string{program}, libraries...)
	for _, path := range libraries {
		if version, ok := strings.CutPrefix(filepath.Base(path), "libopen-pal.so."); ok {
			const firstOfOpenMPI2 = 20
			if n, err := strconv.Atoi(version); err == nil && n > 0 && n < firstOfOpenMPI2 {
				return []result{failed(CheckPMIx, path+" is of Open MPI 1, which has no PMIx", pmix.RemedyForAge)}
			}
			files = append(files, pmixPlugins(path, search)...)
		}
	}
	for _, path := range files {
		if holdsOldPMIx(path) {
			return []result{failed(CheckPMIx, path+" holds a libpmix older than 3, which is refused", pmix.RemedyForAge)}
		}
	}
	return nil
}

// pmixPlugins returns what an Open MPI before 5 loads while it runs in order to speak
// PMIx, and the libraries that this needs. pal is the path of its libopen-pal.
func pmixPlugins(pal, search string) (files []string) {
	if target, err := filepath.EvalSymlinks(pal); err == nil {
		pal = target
	}
	// The second is Debian's place.
	for _, folder := range []string{"openmpi", "openmpi/lib/openmpi*"} {
		plugins, _ := filepath.Glob(filepath.Join(filepath.Dir(pal), folder, "mca_pmix_*.so"))
		for _, plugin := range plugins {
			files = append(files, plugin)
			for library := range linkage.Libraries(plugin, search) {
				if strings.HasPrefix(library.Name, "libpmix.so") {
					files = append(files, library.Path)
				}
			}
		}
	}
	return files
}

// holdsOldPMIx goes by the functions that a file defines, since libpmix 2 to 6 share a
// soname and Open MPI's own copy has none. That copy puts a prefix on some names.
func holdsOldPMIx(path string) bool {
	file, err := elf.Open(path)
	if err != nil {
		return false
	}
	defer file.Close()
	symbols, _ := file.DynamicSymbols() // A static program has none.
	defines := func(name string) bool {
		return slices.ContainsFunc(symbols, func(s elf.Symbol) bool {
			return s.Section != elf.SHN_UNDEF && strings.HasSuffix(s.Name, name)
		})
	}
	const newInPMIx3, ofOpenMPI2 = "PMIx_Get_credential", "mca_pmix_pmix112_component"
	return defines("PMIx_Init") && !defines(newInPMIx3) || defines(ofOpenMPI2)
}
