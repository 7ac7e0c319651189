package output

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/goprte/goprte/internal/api"
)

// Files writes the output of a job's ranks on one node to their files. A file
// is made when its stream first has output. It is safe for concurrent use.
type Files struct {
	Options api.OutputOptions
	// Dir is what relative names are relative to, and Size the job's.
	Dir  string
	Size int

	mu   sync.Mutex
	open map[string]*os.File
}

// Write writes a piece of output to its file.
func (f *Files) Write(o *api.Output) error {
	file, err := f.file(o)
	if err == nil {
		_, err = file.Write(Format(nil, f.Options.Style, o, time.Now()))
	}
	return err
}

// Close closes the files. Some file systems report a failed write only then.
func (f *Files) Close() (err error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, file := range f.open {
		err = errors.Join(err, file.Close())
	}
	f.open = nil
	return err
}

func (f *Files) file(o *api.Output) (*os.File, error) {
	name, private := f.name(o)
	if !filepath.IsAbs(name) {
		name = filepath.Join(f.Dir, name)
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	if file := f.open[name]; file != nil {
		return file, nil
	}
	if err := os.MkdirAll(filepath.Dir(name), 0o777); err != nil {
		return nil, err
	}
	flags := os.O_WRONLY | os.O_CREATE | os.O_APPEND
	if private {
		flags |= os.O_TRUNC
	}
	file, err := os.OpenFile(name, flags, 0o666)
	if err == nil {
		if f.open == nil {
			f.open = map[string]*os.File{}
		}
		f.open[name] = file
	}
	return file, err
}

// name returns a stream's file, and whether no other node writes to it. Only
// then may what it held be dropped.
func (f *Files) name(o *api.Output) (name string, private bool) {
	padded := fmt.Sprintf("%0*d", len(strconv.Itoa(f.Size-1)), o.Rank)
	ending := "." + strings.TrimPrefix(o.Stream.String(), "std")
	switch pattern := f.Options.File; {
	case f.Options.Dir != "":
		return filepath.Join(f.Options.Dir, o.Job, "rank."+padded, o.Stream.String()), true
	case f.Options.Pattern:
		fill := strings.NewReplacer("%%", "%", "%n", o.Job, "%r", strconv.Itoa(o.Rank), "%R", padded, "%h", o.Node)
		without := strings.NewReplacer("%%", "%%", "%r", "", "%R", "", "%h", "")
		return fill.Replace(pattern) + ending, f.Size == 1 || without.Replace(pattern) != pattern
	default:
		return pattern + "." + o.Job + "." + padded + ending, true
	}
}
