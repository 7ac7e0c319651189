package iof

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/goprte/goprte/internal/api"
)

// Prepare makes the files of a rank afresh in Open MPI 4's layout, if the job asks for
// that. Every run uses the same names there. An earlier run's output is unlinked and not
// emptied, so it stays under that run's own names.
func (f *Files) Prepare(rank int) error {
	if !f.Options.Numbered {
		return nil
	}
	for _, stream := range []api.Stream{api.Stdout, api.Stderr} {
		name := f.numberedName(rank, stream)
		if err := os.MkdirAll(filepath.Dir(name), 0o777); err != nil {
			return err
		}
		if err := os.Remove(name); err != nil && !errors.Is(err, os.ErrNotExist) {
			return err
		}
		if stream == api.Stderr && f.Options.Merge {
			continue
		}
		if err := os.WriteFile(name, nil, 0o666); err != nil {
			return err
		}
	}
	return nil
}

// numberedName is FILE/1/rank.N/stdout, with N as wide as the job's size.
func (f *Files) numberedName(rank int, stream api.Stream) string {
	number := f.Job[strings.LastIndexByte(f.Job, '@')+1:]
	folder := fmt.Sprintf("rank.%0*d", len(strconv.Itoa(f.Size)), rank)
	return f.resolve(filepath.Join(f.Options.File, number, folder, stream.String()))
}

// linkNumbered gives a prepared file its usual name too.
func (f *Files) linkNumbered(o *api.Output, name string) error {
	_ = os.Remove(name) // Only a DVM that had this one's name can have made it.
	numbered := f.numberedName(o.Rank, o.Stream)
	if os.Link(numbered, name) == nil {
		return nil
	}
	return os.Symlink(numbered, name) // as across file systems
}
