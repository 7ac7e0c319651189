// Package linkage says what a program is, and which libraries it would load, without
// running it.
package linkage

import (
	"debug/elf"
	"io"
	"iter"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// Interpreter returns the program that a script's first line names, seeing through
// env. It is empty for anything else.
func Interpreter(path string) string {
	file, err := os.Open(path)
	if err != nil {
		return ""
	}
	defer file.Close()
	head, _ := io.ReadAll(io.LimitReader(file, 256)) // as much as the kernel reads
	line, _, _ := strings.Cut(string(head), "\n")
	line, isScript := strings.CutPrefix(line, "#!")
	words := strings.FieldsFunc(line, func(r rune) bool { return r == ' ' || r == '\t' })
	switch {
	case !isScript || len(words) == 0:
		return ""
	case len(words) == 2 && filepath.Base(words[0]) == "env":
		return words[1]
	}
	return words[0]
}

// A Library is a shared library that a program needs.
type Library struct {
	Name string
	// Path is empty if it was not found. The loader may still find it in its cache.
	Path string
}

// maxLibraries bounds the files that are read for one program.
const maxLibraries = 100

// systemFolders are where the loader looks last.
var systemFolders = []string{
	"/usr/lib/x86_64-linux-gnu", "/usr/lib/aarch64-linux-gnu", "/usr/lib64", "/usr/local/lib", "/usr/lib",
}

// plain lists libraries that lead to nothing of interest, and so are not opened.
var plain = []string{"libc", "libm", "libdl", "librt", "libpthread", "libgcc_s", "libstdc++", "libgfortran", "libtinfo"}

// Libraries yields what a program needs, directly or not, nearest first. It reads no
// more files than it must. search is the value of LD_LIBRARY_PATH. An error says that the
// program is no ELF file that we can read.
func Libraries(program, search string) iter.Seq2[Library, error] {
	return func(yield func(Library, error) bool) {
		files := []string{program}
		seen := map[string]bool{}
		for i := 0; i < min(len(files), maxLibraries); i++ {
			libraries, err := needs(files[i], search)
			if err != nil && i == 0 { // A library that cannot be read only adds nothing.
				yield(Library{}, err)
				return
			}
			for _, l := range libraries {
				if !seen[l.Name] && !yield(l, nil) {
					return
				}
				if !seen[l.Name] && l.Path != "" {
					files = append(files, l.Path)
				}
				seen[l.Name] = true
			}
		}
	}
}

func needs(path, search string) ([]Library, error) {
	file, err := elf.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	names, _ := file.ImportedLibraries() // A static program has none.
	names = slices.DeleteFunc(names, func(name string) bool {
		stem, _, _ := strings.Cut(name, ".so")
		return slices.Contains(plain, stem) || strings.HasPrefix(stem, "ld-")
	})
	if len(names) == 0 {
		return nil, nil
	}
	folders := searchOrder(file, path, search)
	libraries := make([]Library, len(names))
	for i, name := range names {
		libraries[i] = Library{name, find(name, folders)}
	}
	return libraries, nil
}

// searchOrder lists the folders in which the loader looks for what a file needs.
func searchOrder(file *elf.File, path, search string) []string {
	before, _ := file.DynString(elf.DT_RPATH)
	after, _ := file.DynString(elf.DT_RUNPATH)
	if len(after) > 0 {
		before = nil
	}
	list := strings.Join(slices.Concat(before, []string{search}, after, systemFolders), ":")
	if strings.Contains(list, "ORIGIN") {
		if target, err := filepath.EvalSymlinks(path); err == nil {
			path = target
		}
		list = strings.NewReplacer("$ORIGIN", filepath.Dir(path), "${ORIGIN}", filepath.Dir(path)).Replace(list)
	}
	return strings.FieldsFunc(list, func(r rune) bool { return r == ':' })
}

func find(name string, folders []string) string {
	for _, folder := range folders {
		path := filepath.Join(folder, name)
		if _, err := os.Stat(path); err == nil {
			return path
		}
	}
	return ""
}
