package doctor

import (
	"bytes"
	"context"
	"debug/elf"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/goprte/goprte/internal/build"
	"github.com/goprte/goprte/internal/node/linkage"
	"github.com/goprte/goprte/internal/proc"
	"github.com/goprte/goprte/internal/searchpath"
)

// examineProgram checks that a rank could start, without running the program.
func examineProgram(e probeRequest) (results []result, mpi string) {
	path, err := searchpath.Find(e.Program, e.Path, e.Dir)
	if err != nil {
		return []result{failed(CheckProgram, fmt.Sprintf("%s: %v", e.Program, bare(err)),
			"Copy it to the host or to a shared folder, make it executable, or give its full path.")}, ""
	}
	if !filepath.IsAbs(path) {
		path = filepath.Join(e.Dir, path)
	}
	binary := path
	detail := path
	if name := linkage.Interpreter(path); name != "" {
		if binary, err = searchpath.Find(name, e.Path, e.Dir); err != nil {
			remedy := "Install it on the host, or change the script's first line."
			if strings.HasSuffix(name, "\r") {
				remedy = "The script has Windows line ends: convert it with dos2unix."
			}
			return []result{failed(CheckProgram, fmt.Sprintf("%s needs %q: %v", path, name, bare(err)), remedy)}, ""
		}
		detail += ", a script for " + binary
	}
	file, err := elf.Open(binary)
	if err != nil { // unreadable, or a format that only the kernel can judge
		return []result{passed(CheckProgram, detail)}, ""
	}
	defer file.Close()
	if fault := cannotLoad(file); fault != "" {
		return []result{failed(CheckProgram, binary+" "+fault, "Build it for this host.")}, ""
	}
	libraries, found := examineLibraries(file, binary, e)
	results = []result{passed(CheckProgram, detail), libraries}
	if len(found) == 0 {
		return results, ""
	}
	return append(results, examinePMIx(binary, found, e.LibraryPath)...), identifyMPI(found)
}

// cannotLoad says why the kernel would refuse file, if it would.
func cannotLoad(file *elf.File) string {
	if self, err := elf.Open(build.Self); err == nil {
		defer self.Close()
		if file.Machine != self.Machine && file.Class == self.Class {
			return "is built for " + strings.ToLower(strings.TrimPrefix(file.Machine.String(), "EM_"))
		}
	}
	for _, segment := range file.Progs {
		if segment.Type == elf.PT_INTERP {
			name, _ := io.ReadAll(io.LimitReader(segment.Open(), 4096))
			loader := string(bytes.TrimRight(name, "\x00"))
			if _, err := os.Stat(loader); err != nil {
				return "needs the loader " + loader
			}
		}
	}
	return ""
}

// examineLibraries also returns the libraries' paths, if it found them all.
func examineLibraries(file *elf.File, path string, e probeRequest) (r result, paths []string) {
	if needed, _ := file.ImportedLibraries(); len(needed) == 0 {
		return passed(CheckLibraries, "linked statically"), nil
	}
	if _, err := searchpath.Find("ldd", os.Getenv("PATH"), ""); err != nil {
		return passed(CheckLibraries, "not checked: the host has no ldd"), nil
	}
	env := slices.DeleteFunc(os.Environ(), func(v string) bool {
		return strings.HasPrefix(v, "LC_ALL=") || e.LibraryPath != "" && strings.HasPrefix(v, "LD_LIBRARY_PATH=")
	})
	env = append(env, "LC_ALL=C")
	if e.LibraryPath != "" {
		env = append(env, "LD_LIBRARY_PATH="+e.LibraryPath)
	}
	const remedy = "Install it on the host, or add its folder to LD_LIBRARY_PATH here: ranks get this environment."
	// The loader tells of missing symbol versions on standard error.
	command := &proc.Command{Args: []string{"/bin/sh", "-c", `cd "$1"; exec ldd "$0" 2>&1`, path, e.Dir}, Env: env}
	out, err := proc.Run(context.Background(), command)
	found, missing := parseLdd(string(out))
	switch {
	case len(missing) > 0:
		return failed(CheckLibraries, "not found: "+strings.Join(missing, ", "), remedy), nil
	case err != nil:
		return failed(CheckLibraries, strings.TrimSpace(fmt.Sprintf("ldd failed: %v\n%s", err, out)), remedy), nil
	}
	return passed(CheckLibraries, "all found"), found
}

// parseLdd returns the paths of the libraries found, and the names of the
// libraries and symbol versions that were not.
func parseLdd(out string) (found, missing []string) {
	for line := range strings.Lines(out) {
		name, place, arrow := strings.Cut(strings.TrimSpace(line), " => ")
		_, version, _ := strings.Cut(line, "version `")
		version, _, lacksVersion := strings.Cut(version, "' not found")
		switch {
		case lacksVersion:
			missing = append(missing, version)
		case place == "not found":
			missing = append(missing, name)
		case arrow:
			path, _, _ := strings.Cut(place, " (0x")
			found = append(found, path)
		}
	}
	slices.Sort(missing)
	return found, slices.Compact(missing)
}

// identifyMPI names the MPI among libraries by its soname, and gives its real
// file, whose name holds the exact version of the interface.
func identifyMPI(libraries []string) string {
	for _, path := range libraries {
		var implementation string
		switch name := filepath.Base(path); {
		case name == "libmpi.so.40", name == "libmpi.so.20":
			implementation = "Open MPI"
		case name == "libmpi.so.12", strings.HasPrefix(name, "libmpich.so"):
			implementation = "MPICH or a derivative"
		case strings.HasPrefix(name, "libmpi_cray"), strings.HasPrefix(name, "libmpi_gnu"):
			implementation = "Cray MPICH"
		case strings.HasPrefix(name, "libmpi_abi.so"), strings.HasPrefix(name, "libmpi.so"):
			implementation = "an MPI library"
		default:
			continue
		}
		if target, err := filepath.EvalSymlinks(path); err == nil {
			path = target
		}
		return implementation + " (" + path + ")"
	}
	return "none linked"
}
