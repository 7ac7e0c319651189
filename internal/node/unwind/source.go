package unwind

import (
	"debug/dwarf"
	"debug/elf"
	"fmt"
	"path"
	"slices"
	"strings"
)

// maxDebugSize is the most debug information that is read from one file. It stays in the
// daemon's memory, which the ranks may need.
const maxDebugSize = 256 << 20

// A Frame is a function as the source has it.
type Frame struct {
	Function string
	// Line is FILE:NUMBER, or empty if that is not known.
	Line string
}

func readDebug(file *elf.File) *dwarf.Data {
	var size uint64
	for _, section := range file.Sections {
		if strings.HasPrefix(section.Name, ".debug_") {
			size += section.Size
		}
	}
	if size == 0 || size > maxDebugSize {
		return nil
	}
	data, _ := file.DWARF() // Names do without.
	return data
}

// Source returns the site's function and then those that were inlined there, each with
// its line. It is empty without debug information. The caller must not change it.
func (s Site) Source() []Frame {
	if s.Image == nil || s.Signal || s.Image.debug() == nil {
		return nil
	}
	return remembered(&s.Image.sources, s.Address, s.readSource)
}

func (s Site) readSource() []Frame {
	data := s.Image.debug()
	entries := data.Reader()
	unit, err := entries.SeekPC(s.Address)
	if err != nil {
		return nil
	}
	lines, err := data.LineReader(unit)
	if lines == nil || err != nil {
		return nil
	}
	here := lineAt(lines, s.Address)
	frames := []Frame{{Function: s.Function()}}
	for _, call := range inlinedAt(data, entries, s.Address) {
		file, _ := call.Val(dwarf.AttrCallFile).(int64)
		line, _ := call.Val(dwarf.AttrCallLine).(int64)
		if files := lines.Files(); file < int64(len(files)) {
			frames[len(frames)-1].Line = place(files[file], int(line))
		}
		frames = append(frames, Frame{Function: nameOf(data, call)})
	}
	frames[len(frames)-1].Line = here
	return frames
}

// lineAt reads the whole table. LineReader.SeekPC takes its sequences to be in order,
// which those of optimized code are not.
func lineAt(lines *dwarf.LineReader, address uint64) (found string) {
	before := dwarf.LineEntry{EndSequence: true}
	for row := before; lines.Next(&row) == nil; before = row {
		if !before.EndSequence && before.Address <= address && address < row.Address {
			found = place(before.File, before.Line)
		}
	}
	return found
}

func place(file *dwarf.LineFile, line int) string {
	if file == nil || line == 0 {
		return ""
	}
	return fmt.Sprintf("%s:%d", path.Base(file.Name), line)
}

// inlinedAt reads the rest of a unit, and returns the inlined calls that hold an address,
// the outermost first. They can be anywhere, as within a lambda within a class.
func inlinedAt(data *dwarf.Data, entries *dwarf.Reader, address uint64) (calls []*dwarf.Entry) {
	for {
		entry, err := entries.Next()
		if entry == nil || err != nil || entry.Tag == dwarf.TagCompileUnit {
			return calls
		}
		if entry.Tag != dwarf.TagInlinedSubroutine {
			continue
		}
		ranges, _ := data.Ranges(entry) // With none it holds nothing.
		if slices.ContainsFunc(ranges, func(r [2]uint64) bool { return r[0] <= address && address < r[1] }) {
			calls = append(calls, entry)
		} else {
			entries.SkipChildren()
		}
	}
}

// nameOf follows an inlined call to its function's declaration.
func nameOf(data *dwarf.Data, entry *dwarf.Entry) string {
	const mostSteps = 8
	name := Unknown
	entries := data.Reader()
	for step := 0; entry != nil && step < mostSteps; step++ {
		if symbol, ok := entry.Val(dwarf.AttrLinkageName).(string); ok {
			return readable(symbol)
		} else if plain, ok := entry.Val(dwarf.AttrName).(string); ok {
			name = plain
		}
		next, ok := entry.Val(dwarf.AttrAbstractOrigin).(dwarf.Offset)
		if !ok {
			next, ok = entry.Val(dwarf.AttrSpecification).(dwarf.Offset)
		}
		if !ok {
			break
		}
		entries.Seek(next)
		entry, _ = entries.Next() // It is nil after an error.
	}
	return name
}
