package iof

import (
	"errors"
	"fmt"
	"hash/fnv"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/goprte/goprte/internal/api"
	"github.com/goprte/goprte/internal/output"
)

// Files writes the output of a job's ranks on one node to their files. A file
// is made when its stream first has output. It is safe for concurrent use.
//
// Within one run no writer may destroy another's output. So files are appended to,
// and emptied only by the first job of the run that has their name.
type Files struct {
	Options api.OutputOptions
	// Dir is what relative names are relative to.
	Dir string
	// Job, Size and Node say whose output it is.
	Job  string
	Size int
	Node string

	// mu is held while a file is used, so a file system that hangs costs one thread.
	mu   sync.Mutex
	open map[string]*os.File
	// unfinished has the start of a line, by its writer, for files that others share.
	unfinished map[author]*api.Output
	inUse      atomic.Pointer[string]
}

// An author is one stream of one rank.
type author struct {
	rank   int
	stream api.Stream
}

// Reusable reports whether other jobs may have the same names.
func (f *Files) Reusable() bool { return f.Options.Pattern && !f.patternHas("%n") }

// shared reports whether ranks on other nodes have the same names.
func (f *Files) shared() bool {
	return f.Options.Pattern && f.Size > 1 && !f.patternHas("%r") && !f.patternHas("%R") && !f.patternHas("%h")
}

func (f *Files) patternHas(verb string) bool {
	return strings.Contains(strings.ReplaceAll(f.Options.File, "%%", ""), verb)
}

// Claim identifies the files of a rank, where they are Reusable.
func (f *Files) Claim(rank int) uint64 {
	h := fnv.New64a()
	h.Write([]byte(f.name(rank, api.Stdout)))
	return h.Sum64()
}

// Empty drops what an earlier run left in the files of a rank. Files that ranks on
// other nodes share are left, since those may have begun.
func (f *Files) Empty(rank int) {
	if f.shared() || f.Options.Append {
		return
	}
	for _, stream := range []api.Stream{api.Stdout, api.Stderr} {
		name := f.name(rank, stream)
		f.inUse.Store(&name)
		_ = os.Truncate(name, 0) // If it is there and cannot be written, Write says so.
	}
	f.inUse.Store(nil)
}

// InUse names the file that is being opened or written, if any.
func (f *Files) InUse() string {
	if name := f.inUse.Load(); name != nil {
		return *name
	}
	return ""
}

// Write writes a piece of output to its file. Where ranks share one, the start of a
// line waits for its end, unless the output is raw or the line too long.
func (f *Files) Write(o *api.Output) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	by := author{rank: o.Rank, stream: o.Stream}
	if start := f.unfinished[by]; start != nil {
		delete(f.unfinished, by)
		start.Data = append(start.Data, o.Data...)
		o = start
	}
	ownFile := !f.Options.Pattern || f.Size == 1 || f.patternHas("%r") || f.patternHas("%R")
	if ownFile || f.Options.Raw || len(o.Data) == 0 || len(o.Data) > api.MaxLine || o.Data[len(o.Data)-1] == '\n' {
		return f.write(o)
	}
	if f.unfinished == nil {
		f.unfinished = map[author]*api.Output{}
	}
	start := *o
	start.Data = slices.Clone(o.Data)
	f.unfinished[by] = &start
	return nil
}

// write needs the lock.
func (f *Files) write(o *api.Output) error {
	name := f.name(o.Rank, o.Stream)
	f.inUse.Store(&name)
	defer f.inUse.Store(nil)
	if f.Options.Numbered && f.open[name] == nil {
		if err := f.linkNumbered(o, name); err != nil {
			return err
		}
	}
	file, err := f.file(name)
	if err == nil {
		_, err = file.Write(output.Format(nil, f.Options.Style, o, time.Now()))
	}
	return err
}

// Close closes the files. Some file systems report a failed write only then.
func (f *Files) Close() (err error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, start := range f.unfinished {
		err = errors.Join(err, f.write(start))
	}
	defer f.inUse.Store(nil)
	for name, file := range f.open {
		f.inUse.Store(&name)
		err = errors.Join(err, file.Close())
	}
	f.open = nil
	f.unfinished = nil
	return err
}

func (f *Files) file(name string) (*os.File, error) {
	if file := f.open[name]; file != nil {
		return file, nil
	}
	if err := os.MkdirAll(filepath.Dir(name), 0o777); err != nil {
		return nil, err
	}
	flags := os.O_WRONLY | os.O_CREATE | os.O_APPEND
	if !f.Reusable() && !f.shared() { // Only a DVM that had this one's name can have made it.
		flags |= os.O_TRUNC
	}
	file, err := os.OpenFile(name, flags, 0o666)
	if err != nil {
		return nil, err
	}
	if f.open == nil {
		f.open = map[string]*os.File{}
	}
	f.open[name] = file
	return file, nil
}

func (f *Files) name(rank int, stream api.Stream) string {
	padded := fmt.Sprintf("%0*d", len(strconv.Itoa(f.Size-1)), rank)
	ending := "." + strings.TrimPrefix(stream.String(), "std")
	var name string
	switch {
	case f.Options.Dir != "":
		name = filepath.Join(f.Options.Dir, f.Job, "rank."+padded, stream.String())
	case f.Options.Pattern:
		fill := strings.NewReplacer("%%", "%", "%n", f.Job, "%r", strconv.Itoa(rank), "%R", padded, "%h", f.Node)
		name = fill.Replace(f.Options.File) + ending
	default:
		name = f.Options.File + "." + f.Job + "." + padded + ending
	}
	return f.resolve(name)
}

func (f *Files) resolve(name string) string {
	if filepath.IsAbs(name) {
		return filepath.Clean(name)
	}
	return filepath.Join(f.Dir, name)
}
