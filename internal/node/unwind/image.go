package unwind

import (
	"bytes"
	"debug/dwarf"
	"debug/elf"
	"io"
	"os"
	"sync"

	"github.com/go-delve/delve/pkg/dwarf/frame"

	"github.com/goprte/goprte/internal/contain"
)

// An Image is a program or a library. Each of its tables is read when it is first needed,
// and kept. One that cannot be read is taken to be empty.
type Image struct {
	// Name is its file's, without the folder.
	Name string

	// elf is nil if the file cannot be read.
	elf       *elf.File
	functions func() frame.FrameDescriptionEntries
	symbols   func() []symbol
	debug     func() *dwarf.Data
	// rules has the *rules, and sources the []Frame, of each address that was asked about.
	rules, sources sync.Map
}

func newImage(name string, file io.ReaderAt) *Image {
	image := &Image{Name: name}
	if file != nil {
		image.elf, _ = elf.NewFile(file)
	}
	image.functions = table(image.elf, readFunctions)
	image.symbols = table(image.elf, readSymbols)
	image.debug = table(image.elf, readDebug)
	return image
}

// table returns a function that reads a part of a file once. The file is the user's, and
// the readers trust it, so a panic of theirs only leaves the table empty.
func table[T any](file *elf.File, read func(*elf.File) T) func() T {
	return sync.OnceValue(func() (t T) {
		if file != nil {
			_ = contain.Run(func() { t = read(file) })
		}
		return t
	})
}

// remembered is table for what is worked out for each address.
func remembered[T any](known *sync.Map, address uint64, find func() T) T {
	once, found := known.Load(address)
	if !found {
		once, _ = known.LoadOrStore(address, sync.OnceValue(func() (t T) {
			_ = contain.Run(func() { t = find() })
			return t
		}))
	}
	return once.(func() T)()
}

// addressOf returns the address that was linked for an offset in the file.
func (image *Image) addressOf(offset uint64) uint64 {
	if image.elf != nil {
		for _, p := range image.elf.Progs {
			if p.Type == elf.PT_LOAD && offset-p.Off < p.Filesz {
				return offset - p.Off + p.Vaddr
			}
		}
	}
	return offset
}

// A Cache keeps the Images that some processes have run, with their files open, until it
// is closed. The zero Cache is ready to use.
type Cache struct {
	mu     sync.Mutex
	images map[version]*Image
	files  []*os.File
	closed bool
}

// A version tells a file from what it held before it was written over.
type version struct {
	file           string
	size, modified int64
}

// Images is one look at a Cache, within which no file is taken to change.
type Images struct {
	cache *Cache
	// opened has a func() *Image for each mapping's file.
	opened sync.Map
}

// Look begins a look at processes, which may be made from many goroutines.
func (c *Cache) Look() *Images { return &Images{cache: c} }

func (images *Images) of(pid int, m *mapping) *Image {
	open, found := images.opened.Load(m.file)
	if !found {
		open, _ = images.opened.LoadOrStore(m.file, sync.OnceValue(func() *Image { return images.cache.open(pid, m) }))
	}
	return open.(func() *Image)()
}

func (c *Cache) open(pid int, m *mapping) *Image {
	if m.path == vdso {
		return newImage(vdso, bytes.NewReader(readMemory(pid, m.start, m.end-m.start)))
	}
	file, err := m.open(pid)
	if err != nil {
		return newImage(m.name(), nil)
	}
	info, err := file.Stat()
	if err != nil {
		file.Close()
		return newImage(m.name(), nil)
	}
	image, kept := c.keep(version{m.file, info.Size(), info.ModTime().UnixNano()}, newImage(m.name(), file), file)
	if !kept {
		file.Close()
	}
	return image
}

// keep returns the Image of that version: the given one, unless there is one already.
func (c *Cache) keep(v version, image *Image, file *os.File) (_ *Image, kept bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if known := c.images[v]; known != nil {
		return known, false
	} else if c.closed {
		return image, false
	}
	if c.images == nil {
		c.images = map[version]*Image{}
	}
	c.images[v] = image
	c.files = append(c.files, file)
	return image, true
}

// Close closes the files. A look that is under way finds no more in them.
func (c *Cache) Close() {
	c.mu.Lock()
	files := c.files
	c.files = nil
	c.closed = true
	c.mu.Unlock()
	for _, file := range files {
		file.Close()
	}
}
