package proc

import (
	"io"
	"math"
	"os"
	"strings"
	"sync"

	"golang.org/x/sys/unix"
)

// An entry is something that a keeper must know.
type entry struct {
	kind entryKind
	text string
}

type entryKind byte

const (
	// Paths to remove, alone or with what is below them.
	fileEntry entryKind = 'f'
	treeEntry entryKind = 'r'
	// A note for the function that was given to Keep.
	noteEntry entryKind = 'n'
	// What tells a Family's members, besides their mark.
	groupEntry    entryKind = 'g'
	variableEntry entryKind = 'v'
	cgroupEntry   entryKind = 'c'
)

// A ledger is a set of entries in a file in memory, which the keeper shares. Each is
// written as its kind, its text and a NUL. A later one with dropped for its first byte
// cancels it.
type ledger struct {
	file *os.File

	mu      sync.Mutex
	entries map[entry]bool
	// stale counts the file's entries that were cancelled.
	stale int
	// unwritten is what goes out with the next write, to save short jobs a system call.
	unwritten []byte
}

const dropped = '-'

func newLedger() (*ledger, error) {
	fd, err := unix.MemfdCreate("ledger", unix.MFD_CLOEXEC)
	if err != nil {
		return nil, os.NewSyscallError("memfd_create", err)
	}
	return &ledger{file: os.NewFile(uintptr(fd), "ledger"), entries: map[entry]bool{}}, nil
}

func (e entry) appendTo(text []byte) []byte {
	return append(append(append(text, byte(e.kind)), e.text...), 0)
}

// add ignores a failed write, as drop does: the ledger is in memory, and a last resort.
func (l *ledger) add(e entry) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.entries[e] = true
	l.unwritten = e.appendTo(l.unwritten)
	if e.kind != variableEntry { // It means nothing until a group follows.
		l.write()
	}
}

func (l *ledger) write() {
	_, _ = l.file.Write(l.unwritten)
	l.unwritten = l.unwritten[:0]
}

func (l *ledger) has(e entry) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.entries[e]
}

func (l *ledger) drop(entries ...entry) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, e := range entries {
		delete(l.entries, e)
		l.unwritten = e.appendTo(append(l.unwritten, dropped))
	}
	l.stale += len(entries)
	// Rewriting only when most is stale keeps the cost per entry constant.
	if l.stale < len(l.entries)+256 {
		l.write()
		return
	}
	var text []byte
	for e := range l.entries {
		text = e.appendTo(text)
	}
	l.stale = 0
	l.unwritten = nil
	_, _ = l.file.WriteAt(text, 0)
	_ = l.file.Truncate(int64(len(text)))
	_, _ = l.file.Seek(0, io.SeekEnd)
}

// list returns the texts of one kind.
func (l *ledger) list(kind entryKind) (texts []string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for e := range l.entries {
		if e.kind == kind {
			texts = append(texts, e.text)
		}
	}
	return texts
}

// readLedger reads what another process has written.
func readLedger(file *os.File) (*ledger, error) {
	text, err := io.ReadAll(io.NewSectionReader(file, 0, math.MaxInt32))
	l := &ledger{file: file, entries: map[entry]bool{}}
	for record := range strings.SplitAfterSeq(string(text), "\x00") {
		record, whole := strings.CutSuffix(record, "\x00")
		switch {
		case !whole || len(record) < 2:
		case record[0] == dropped:
			delete(l.entries, entry{entryKind(record[1]), record[2:]})
		default:
			l.entries[entry{entryKind(record[0]), record[1:]}] = true
		}
	}
	return l, err
}
