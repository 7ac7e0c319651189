package cmdline

import (
	"cmp"
	"os"
	"path/filepath"
	"slices"

	"github.com/goprte/goprte/internal/api"
	"github.com/goprte/goprte/internal/searchpath"
)

// preloadProgram sends the app's program along, to be found by its bare name.
func (p *parser) preloadProgram(app *api.App) {
	p.option = "--preload-binary"
	path := app.Command[0]
	if _, err := os.Stat(path); err != nil {
		search, _ := p.getenv("PATH")
		if path, err = searchpath.Find(path, search, p.in.Dir); err != nil {
			p.failf("there is no program %s on this host to send", app.Command[0])
			return
		}
	}
	p.preload(path, "")
	app.Command = slices.Concat([]string{filepath.Base(path)}, app.Command[1:])
}

// hasRoomFor refuses files that would be too much for the job, before any of them is read.
func (p *parser) hasRoomFor(paths ...string) bool {
	size := api.PreloadSize(p.cmd.Job.Preload)
	for _, path := range paths {
		if info, err := os.Stat(path); err == nil { // Reading it will say what is wrong.
			size += info.Size()
		}
	}
	err := api.CheckPreloadSize(size)
	if err != nil {
		p.failf("%s", err.Message)
	}
	return err == nil
}

// preload sends a file along, to be found at the relative path as or, if that is
// empty, in a private folder.
func (p *parser) preload(path, as string) {
	job := &p.cmd.Job
	if !p.hasRoomFor(path) {
		return
	}
	file := p.file(path)
	file.Name = filepath.Base(path)
	file.Path = as
	if info, err := os.Stat(path); err == nil {
		file.Executable = info.Mode()&0o100 != 0
	}
	place := func(f api.File) string { return cmp.Or(f.Path, f.Name) }
	i := slices.IndexFunc(job.Preload, func(f api.File) bool { return place(f) == place(file) })
	switch {
	case i >= 0 && !slices.Equal(job.Preload[i].Data, file.Data):
		p.failf("two different files would both be called %s on the nodes", place(file))
	case i < 0 || job.Preload[i].Path != as:
		job.Preload = add(job.Preload, file)
	}
}
