package unwind

import (
	"cmp"
	"debug/elf"
	"fmt"
	"slices"
	"sort"
	"strings"

	"github.com/ianlancetaylor/demangle"
)

// What gdb, too, calls a frame of which nothing is known, and a signal's.
const (
	Unknown     = "??"
	signalFrame = "<signal handler called>"
)

type symbol struct {
	start, size uint64
	name        string
	weak        bool
}

// readSymbols lists the functions by address, each under the best of its names. A
// stripped file still has those that it exports.
func readSymbols(file *elf.File) (symbols []symbol) {
	all, err := file.Symbols()
	if err != nil {
		all, _ = file.DynamicSymbols() // A static program has none.
	}
	for _, s := range all {
		if elf.ST_TYPE(s.Info) == elf.STT_FUNC && s.Section != elf.SHN_UNDEF && s.Size > 0 {
			name, _, _ := strings.Cut(s.Name, "@") // Its version may follow.
			symbols = append(symbols, symbol{s.Value, s.Size, name, elf.ST_BIND(s.Info) == elf.STB_WEAK})
		}
	}
	slices.SortFunc(symbols, func(a, b symbol) int {
		if a.start != b.start {
			return cmp.Compare(a.start, b.start)
		}
		return cmp.Or(cmp.Compare(a.obscurity(), b.obscurity()), cmp.Compare(len(a.name), len(b.name)),
			cmp.Compare(b.name, a.name))
	})
	return slices.CompactFunc(symbols, func(a, b symbol) bool { return a.start == b.start })
}

// obscurity orders the names of one function. Those of MPI's profiling interface come
// first, as all libraries have them, and the C library's inner ones last.
func (s symbol) obscurity() int {
	switch {
	case strings.HasPrefix(s.name, "PMPI_"), strings.HasPrefix(s.name, "pmpi_"):
		if strings.HasSuffix(s.name, "_") && !strings.HasSuffix(s.name, "__") { // as Fortran compilers call it
			return 0
		}
		return 1
	case strings.HasPrefix(s.name, "_"):
		return 4
	case s.weak:
		return 3
	}
	return 2
}

// Function names the site's function by the symbols, or else by its file and address.
func (s Site) Function() string {
	switch {
	case s.Signal:
		return signalFrame
	case s.Image == nil:
		return Unknown
	}
	symbols := s.Image.symbols()
	i := sort.Search(len(symbols), func(i int) bool { return symbols[i].start > s.Address }) - 1
	if i >= 0 && s.Address-symbols[i].start < symbols[i].size {
		return readable(symbols[i].name)
	}
	// Its start is given, so that it has one name however far it has got.
	address := s.Address
	if function := s.Image.functionAt(address); function != nil {
		address = function.Begin()
	}
	return fmt.Sprintf("%s+%#x", s.Image.Name, address)
}

// readable gives a symbol the name that the programmer wrote.
func readable(name string) string {
	// GCC marks the copies and parts that it makes of a function.
	for _, mark := range []string{".constprop.", ".isra.", ".part.", ".lto_priv."} {
		name, _, _ = strings.Cut(name, mark)
	}
	name = strings.TrimSuffix(name, ".cold")
	if module, procedure, found := strings.Cut(name, "_MOD_"); found && strings.HasPrefix(module, "__") { // gfortran
		return module[2:] + "::" + procedure
	}
	const longest = 8 // as a power of two
	return demangle.Filter(name, demangle.NoParams, demangle.NoEnclosingParams, demangle.MaxLength(longest))
}
