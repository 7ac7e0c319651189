package journal

import (
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strconv"
	"strings"

	"github.com/goprte/goprte/internal/fact"
)

// A Folder is as much of a file system as a journal needs, which NFS and Lustre promise too.
type Folder interface {
	// Path is for messages.
	Path(name string) string
	List() ([]string, error)
	Read(name string) ([]byte, error)
	// Exists asks the server, and no cache.
	Exists(name string) (bool, error)
	// Free returns how many more bytes may be written, as far as that is known.
	Free() int64
	// Write makes the file if need be, and Cut drops what it has from size on. Neither
	// counts before Sync.
	Write(name string, offset int64, data []byte) error
	Cut(name string, size int64) error
	Sync(name string) error
	// Rename counts once it returns.
	Rename(from, to string) error
	Remove(name string) error
}

// The kinds of file. Each name has the epoch of its writer after a dot, so that a controller
// that has been replaced can spoil nothing.
const (
	holderFile  = "holder"
	logFile     = "log"
	historyFile = "history"
	// A draft is a log that is being made, and a stale log one that its controller ran on without.
	draftFile = "draft"
	staleFile = "stale"
)

// numbersUntold is more ids and vpids than a controller gives while it cannot record them.
const numbersUntold = 100_000

func fileName(kind string, epoch uint32) string { return kind + "." + strconv.Itoa(int(epoch)) }

// epochOf returns the epoch of a file of one of those kinds, or 0.
func epochOf(name string, kinds ...string) uint32 {
	kind, number, _ := strings.Cut(name, ".")
	epoch, err := strconv.ParseUint(number, 10, 31)
	if err != nil || !slices.Contains(kinds, kind) || name != fileName(kind, uint32(epoch)) {
		return 0
	}
	return uint32(epoch)
}

func latest(names []string, kinds ...string) (epoch uint32) {
	for _, name := range names {
		epoch = max(epoch, epochOf(name, kinds...))
	}
	return epoch
}

// Contents are what a journal holds, apart from its older history.
type Contents struct {
	// Epoch is that of the last to write it, or 0 if nobody has.
	Epoch uint32
	fact.Ledger
	// Running has no Checkpoint if the DVM cannot be carried on. Inputs followed it.
	Running
	Inputs [][]byte

	history []extent
	// size is that of the log's whole records, and base that of the first.
	size, base int64
}

// Read reads a journal, which may be in use. It changes nothing.
func Read(f Folder) (*Contents, error) {
	for tries := 1; ; tries++ {
		c, err := read(f)
		if !errors.Is(err, fs.ErrNotExist) || tries == 3 { // Its holder may just have moved on to another log.
			return c, err
		}
	}
}

func read(f Folder) (*Contents, error) {
	names, err := f.List()
	if err != nil {
		return nil, err
	}
	c := &Contents{Epoch: latest(names, logFile, staleFile)}
	if epoch := latest(names, historyFile); c.Epoch == 0 && epoch > 0 {
		return nil, fmt.Errorf("%s has lost its log", f.Path(fileName(historyFile, epoch)))
	} else if c.Epoch == 0 {
		return c, nil
	}
	name := fileName(logFile, c.Epoch)
	stale := !slices.Contains(names, name)
	if stale {
		name = fileName(staleFile, c.Epoch)
	}
	file, err := f.Read(name)
	if err != nil {
		return nil, err
	}
	if err := c.take(file); err != nil {
		return nil, fmt.Errorf("%s %w", f.Path(name), err)
	}
	if stale {
		c.Checkpoint, c.Inputs = nil, nil
		c.Numbers.Job += numbersUntold
		c.Numbers.Vpid += numbersUntold
	}
	return c, nil
}

func (c *Contents) take(file []byte) error {
	payloads, end, err := split(file)
	if err != nil {
		return err
	}
	if len(payloads) == 0 { // The first was whole before the file had its name.
		return damagedAt(end)
	}
	records, err := unpack(payloads)
	if err != nil {
		return err
	}
	c.size, c.base = int64(end), int64(len(payloads[0]))
	c.Running, c.history = records[0].Running, records[0].History
	for _, r := range records {
		for _, f := range r.Facts {
			c.Apply(f)
		}
		if r.Inputs != nil {
			c.Inputs = append(c.Inputs, r.Inputs)
		}
	}
	return nil
}

// Verify checks the older history too.
func (c *Contents) Verify(f Folder) error {
	return c.eachArchived(f, func([]byte) error { return nil })
}

// Recount reads the journal in a folder for a tool, as Each does, and returns what it comes to.
func Recount(path string, use func(fact.Fact)) (*fact.Ledger, error) {
	dir, err := OpenDir(path)
	if err != nil {
		return nil, err
	}
	defer dir.Close()
	c, err := Read(dir)
	if err != nil {
		return nil, err
	}
	if c.Epoch == 0 {
		return nil, fmt.Errorf("%s holds no journal", path)
	}
	return &c.Ledger, c.Each(dir, use)
}

// Each calls use with all the journal's history, oldest first.
func (c *Contents) Each(f Folder, use func(fact.Fact)) error {
	err := c.eachArchived(f, func(payload []byte) error {
		records, err := unpack([][]byte{payload})
		for _, r := range records {
			for _, old := range r.Facts {
				use(old)
			}
		}
		return err
	})
	if err != nil {
		return err
	}
	for _, recent := range c.History {
		use(recent)
	}
	return nil
}

func (c *Contents) eachArchived(f Folder, use func(payload []byte) error) error {
	for _, part := range c.history {
		name := fileName(historyFile, part.Epoch)
		file, err := f.Read(name)
		if err != nil {
			return err
		}
		payloads, end, err := split(file[:min(int64(len(file)), part.Size)])
		if err == nil && int64(end) != part.Size {
			err = damagedAt(end)
		}
		for i := 0; i < len(payloads) && err == nil; i++ {
			err = use(payloads[i])
		}
		if err != nil {
			return fmt.Errorf("%s %w", f.Path(name), err)
		}
	}
	return nil
}
