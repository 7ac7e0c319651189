package prun

import (
	"errors"
	"os"

	"github.com/goprte/goprte/internal/api"
	"github.com/goprte/goprte/internal/output"
)

// A redirection writes a job's streams to files on this host, in place of the command's
// own. A file is emptied when it first has output. The zero redirection takes nothing.
type redirection struct {
	// patterns has the names by stream, as output.Expand takes them.
	patterns map[api.Stream]string
	style    api.Style
	files    map[string]*redirected
}

type redirected struct {
	file    *os.File
	printer *output.Printer
}

func (r *redirection) takes(o *api.Output) bool { return r.patterns[o.Stream] != "" }

func (r *redirection) write(o *api.Output) error {
	name := string(output.Expand(nil, r.patterns[o.Stream], o))
	if r.files[name] == nil {
		file, err := os.Create(name)
		if err != nil {
			return err
		}
		if r.files == nil {
			r.files = map[string]*redirected{}
		}
		r.files[name] = &redirected{file, output.NewPrinter(r.style, "mpiexec", file, file, true)}
	}
	printer := r.files[name].printer
	return errors.Join(printer.Print(o), printer.Flush())
}

func (r *redirection) close() (err error) {
	for _, f := range r.files {
		err = errors.Join(err, f.printer.Close(), f.file.Close())
	}
	return err
}
