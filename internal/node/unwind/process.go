package unwind

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"iter"
	"os"
	"path"
	"sort"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

// A Process is the code that a process had mapped when it was looked at.
type Process struct {
	pid    int
	images *Images
	// code is in the order of its addresses.
	code []mapping
}

// A mapping is an executable line of /proc/PID/maps.
type mapping struct {
	start, end, offset uint64
	// file has the device and the inode. path is empty or in brackets if there is none.
	file, path string
}

const (
	vdso    = "[vdso]"
	deleted = " (deleted)"
)

// Process reads the list of what a process has mapped, and none of those files.
func (images *Images) Process(pid int) (*Process, error) {
	maps, err := os.ReadFile(fmt.Sprintf("/proc/%d/maps", pid))
	p := &Process{pid: pid, images: images}
	for line := range bytes.Lines(maps) {
		addresses, rest, _ := bytes.Cut(line, []byte(" "))
		if len(rest) < 3 || rest[2] != 'x' {
			continue
		}
		// The permissions, the offset, the device, the inode and the path.
		if words := strings.SplitN(string(rest), " ", 5); len(words) == 5 {
			start, end, _ := strings.Cut(string(addresses), "-")
			p.code = append(p.code, mapping{
				start: hex(start), end: hex(end), offset: hex(words[1]),
				file: words[2] + " " + words[3], path: strings.TrimSpace(words[4]),
			})
		}
	}
	return p, err
}

func hex(digits string) uint64 {
	n, _ := strconv.ParseUint(digits, 16, 64) // The kernel wrote it.
	return n
}

func (m *mapping) name() string { return path.Base(strings.TrimSuffix(m.path, deleted)) }

// Files yields the names, without folders, of the program and the libraries.
func (p *Process) Files() iter.Seq[string] {
	return func(yield func(string) bool) {
		for i := range p.code {
			if !yield(p.code[i].name()) {
				return
			}
		}
	}
}

// mappingOf returns nil unless the address is in code.
func (p *Process) mappingOf(pc uint64) *mapping {
	i := sort.Search(len(p.code), func(i int) bool { return p.code[i].end > pc })
	if i == len(p.code) || pc < p.code[i].start {
		return nil
	}
	return &p.code[i]
}

func (p *Process) siteOf(pc uint64) (site Site, isCode bool) {
	m := p.mappingOf(pc)
	if m == nil {
		return Site{}, false
	}
	if m.path != vdso && !strings.HasPrefix(m.path, "/") {
		return Site{}, true
	}
	image := p.images.of(p.pid, m)
	return Site{Image: image, Address: image.addressOf(pc - m.start + m.offset)}, true
}

// open opens a mapping's file as the process sees it, which may be from a container. A
// program that has been rebuilt since it started is still to be had, and with root's
// rights a library is too.
func (m *mapping) open(pid int) (*os.File, error) {
	dir := fmt.Sprintf("/proc/%d/", pid)
	if program, _ := os.Readlink(dir + "exe"); program == m.path {
		return os.Open(dir + "exe")
	} else if strings.HasSuffix(m.path, deleted) {
		return os.Open(fmt.Sprintf("%smap_files/%x-%x", dir, m.start, m.end))
	}
	return os.Open(dir + "root" + m.path)
}

// memory reads another process's, a page at a time.
type memory struct {
	pid   int
	pages map[uint64][]byte
}

// pageSize is the least that there is.
const pageSize = 4096

func (m *memory) word(address uint64) (value uint64, readable bool) {
	start := address &^ (pageSize - 1)
	if address-start > pageSize-8 {
		start = address
	}
	page, read := m.pages[start]
	if !read {
		if m.pages == nil {
			m.pages = map[uint64][]byte{}
		}
		page = readMemory(m.pid, start, pageSize)
		m.pages[start] = page
	}
	if uint64(len(page)) < address-start+8 {
		return 0, false
	}
	return binary.LittleEndian.Uint64(page[address-start:]), true
}

// readMemory returns as much as can be read.
func readMemory(pid int, address, size uint64) []byte {
	data := make([]byte, size)
	local := []unix.Iovec{{Base: &data[0], Len: size}}
	n, err := unix.ProcessVMReadv(pid, local, []unix.RemoteIovec{{Base: uintptr(address), Len: int(size)}}, 0)
	if err != nil {
		return nil
	}
	return data[:n]
}
