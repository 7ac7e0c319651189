// Package spawn turns a rank's request for more processes into a job like any
// other, whichever protocol the request came by.
package spawn

import (
	"context"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/goprte/goprte/client"
	"github.com/goprte/goprte/internal/api"
	"github.com/goprte/goprte/internal/resource/place"
	"github.com/goprte/goprte/internal/textfile"
	"github.com/goprte/goprte/internal/transport/role"
	"github.com/goprte/goprte/internal/transport/wire"
)

const maxPreload = wire.MaxFrame / 2

// A Request is a job being put together.
type Request struct {
	Spec api.Spec
	env  []api.EnvEdit // what each app starts with
}

// Child begins a job that belongs to the given rank. It has that rank's
// environment and directory as they were at its launch, and its job's ways.
func Child(parent *wire.Launch, rank int) *Request {
	from := parent.Spec
	index, _ := parent.AppOf(rank)
	app := from.Apps[index]
	// The port on which Open MPI's own parent waited is not for its children.
	env := slices.DeleteFunc(slices.Clone(app.Env), func(e api.EnvEdit) bool { return e.Name == "OMPI_PARENT_PORT" })
	r := &Request{env: env, Spec: api.Spec{
		Joined: true, ParentRank: rank,
		Env: from.Env, Dir: from.Dir, Output: from.Output, Grace: from.Grace,
		Recover: from.Recover, ExecAgent: from.ExecAgent, Limits: from.Limits,
		Deal: from.Deal, Memory: from.Memory, Universe: from.Universe,
		AllowUnfinalized: from.AllowUnfinalized, OutliveExits: from.OutliveExits, MemoryKinds: from.MemoryKinds,
	}}
	if role.StandsIn(from.ExecAgent) {
		r.Spec.ExecAgent = nil
	}
	if app.Dir != "" {
		r.Spec.Dir = r.resolve(app.Dir)
	}
	return r
}

// Add adds a program. The result is valid until the next Add.
func (r *Request) Add(command []string, procs int) *api.App {
	r.Spec.Apps = append(r.Spec.Apps, api.App{Command: command, Procs: procs, Env: slices.Clone(r.env)})
	return &r.Spec.Apps[len(r.Spec.Apps)-1]
}

// Hint applies one of MPI_Comm_spawn's info keys to an app. As MPI requires,
// a key that it does not know has no effect.
func (r *Request) Hint(app *api.App, key, value string) (err error) {
	switch strings.ReplaceAll(strings.ToLower(key), "-", "_") {
	case "host", "hosts":
		app.Hosts.Lists = append(app.Hosts.Lists, value)
	case "hostfile", "machinefile":
		err = r.addFile(&app.Hosts, value)
	case "add_host":
		r.Spec.AddHosts.Lists = append(r.Spec.AddHosts.Lists, value)
	case "add_hostfile":
		err = r.addFile(&r.Spec.AddHosts, value)
	case "wdir":
		app.Dir = value
	case "path":
		app.Path = value
	case "map_by":
		app.MapBy = value
		if name := place.MapFileName(value); name != "" {
			app.MapFile, err = r.read(name)
		}
	case "rank_by":
		app.RankBy = value
	case "bind_to":
		app.BindTo = value
	}
	return err
}

func (r *Request) addFile(hosts *api.Hosts, name string) error {
	file, err := r.read(name)
	hosts.Files = append(hosts.Files, file)
	return err
}

// read reads a file that the request names, on the requester's node.
func (r *Request) read(name string) (api.File, error) {
	data, err := textfile.Read(r.resolve(name))
	if err != nil {
		return api.File{}, api.Errorf(api.CodeInvalid, "%v", err)
	}
	return api.File{Name: name, Data: data}, nil
}

// Preload has a file of the requester's node copied to each of the job's: into the
// ranks' working directory or, if it is their program, into a private one.
func (r *Request) Preload(name string, program bool) error {
	path := r.resolve(name)
	if slices.ContainsFunc(r.Spec.Preload, func(f api.File) bool { return f.Name == filepath.Base(path) }) {
		return nil
	}
	stat, err := os.Stat(path)
	if err == nil && (!stat.Mode().IsRegular() || stat.Size() > maxPreload) {
		return api.Errorf(api.CodeInvalid, "cannot preload %s: it is not a plain file of at most %d bytes", name, maxPreload)
	}
	var data []byte
	if err == nil {
		data, err = os.ReadFile(path)
	}
	if err != nil {
		return api.Errorf(api.CodeInvalid, "cannot preload: %v", err)
	}
	file := api.File{Name: filepath.Base(path), Data: data, Executable: stat.Mode()&0o100 != 0}
	if !program {
		file.Path = api.PreloadPath(name)
	}
	r.Spec.Preload = append(r.Spec.Preload, file)
	return nil
}

func (r *Request) resolve(path string) string {
	if filepath.IsAbs(path) {
		return path
	}
	return filepath.Join(r.Spec.Dir, path)
}

// Start submits the job, and waits until all its ranks have started or it has
// failed. Updates that came before that are returned, for the caller to handle
// before it reads on. A job that was accepted is returned even with an error.
func (r *Request) Start(ctx context.Context, c *client.Client) (*client.Job, []client.Update, error) {
	job, err := c.Spawn(ctx, &r.Spec)
	if err != nil {
		return nil, nil, err
	}
	var early []client.Update
	for {
		update, err := job.Next(ctx)
		if err != nil {
			return job, early, err
		}
		early = append(early, update)
		switch {
		case update.Event != nil && update.Event.Job == job.ID && update.Event.Type == api.EventLaunchComplete:
			return job, early, nil
		case update.Result != nil && update.Result.Err != nil:
			return job, early, update.Result.Err
		case update.Result != nil:
			return job, early, nil
		}
	}
}
