package runner

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"

	"golang.org/x/sys/unix"

	"github.com/goprte/goprte/internal/api"
	"github.com/goprte/goprte/internal/output"
	"github.com/goprte/goprte/internal/proc"
)

// A program is what the ranks of one app have in common on this node.
type program struct {
	path, dir string
	args      []string
	env       environ
}

// prepare does all that can fail for a whole app before any rank starts. With an
// error it returns a rank that could not start for it.
func (j *job) prepare() (*rank, error) {
	keeper, err := j.node.keeper.get()
	if err != nil {
		return j.ranks[0], fmt.Errorf("cannot start the process that cleans up after ranks: %v", proc.Explain(err)) //nolint:errorlint // It must not pass for the rank's own.
	}
	j.family = keeper.NewFamily()
	if o := j.Spec.Output; o.File != "" || o.Dir != "" {
		j.files = &output.Files{Options: o, Dir: j.Spec.Dir, Size: j.Layout.Size}
	}
	private, err := j.preload()
	if err != nil {
		return j.ranks[0], err
	}
	j.programs = make([]*program, len(j.Spec.Apps))
	for _, r := range j.ranks {
		if j.programs[r.app] == nil {
			if j.programs[r.app], err = j.newProgram(r, private); err != nil {
				return r, err
			}
		}
	}
	return nil, nil
}

// preload makes the job's private folder, if it is to have one, and fills it.
func (j *job) preload() (dir string, err error) {
	if len(j.Spec.Preload) == 0 && !j.Spec.SessionDir {
		return "", nil
	}
	session, err := j.node.sessionDir.get()
	if err != nil {
		return "", err
	}
	dir = filepath.Join(session, "files."+strconv.Itoa(int(j.Job)))
	j.cleanUpLater(dir, true)
	if err := os.Mkdir(dir, 0o700); err != nil {
		return "", err
	}
	proc.WithoutForks(func() { err = writeFiles(dir, j.Spec.Preload) })
	return dir, err
}

func writeFiles(dir string, files []api.File) error {
	for _, file := range files {
		name, mode := file.Name, os.FileMode(0o600)
		if !filepath.IsLocal(name) {
			name = filepath.Base(name)
		}
		if file.Executable {
			mode = 0o700
		}
		name = filepath.Join(dir, name)
		if err := errors.Join(os.MkdirAll(filepath.Dir(name), 0o700), os.WriteFile(name, file.Data, mode)); err != nil {
			return err
		}
	}
	return nil
}

// newProgram prepares the app of first, its first rank here.
func (j *job) newProgram(first *rank, private string) (*program, error) {
	app := &j.Spec.Apps[first.app]
	p := &program{args: slices.Concat(j.Spec.ExecAgent, app.Command), env: j.appEnv(app, first)}
	var err error
	if p.dir, err = j.workDir(app, private); err != nil {
		return nil, err
	}
	if p.dir != j.Spec.Dir {
		p.env.set("PWD=" + p.dir)
	}

	// As under mpirun, the working directory is searched too, and last.
	search, name := cmp.Or(p.env.get("PATH"), "/usr/local/bin:/usr/bin:/bin")+":.", p.args[0]
	if app.Path != "" {
		search = app.Path + ":" + search
	}
	if i := slices.IndexFunc(j.Spec.Preload, func(f api.File) bool { return f.Executable && filepath.Base(f.Name) == filepath.Base(name) }); i >= 0 {
		if name = j.Spec.Preload[i].Name; !filepath.IsLocal(name) {
			name = filepath.Base(name)
		}
		name = filepath.Join(private, name)
	}
	p.path, err = proc.LookPath(name, search, p.dir)
	if errors.Is(err, os.ErrNotExist) && p.dir != j.Spec.Dir && j.Spec.Dir != "" {
		// The user may have named it from where the command was typed.
		if path, other := proc.LookPath(name, ".", j.Spec.Dir); other == nil {
			p.path, err = path, nil
		}
	}
	return p, err
}

func (j *job) workDir(app *api.App, private string) (string, error) {
	if app.Dir != "" {
		dir := app.Dir
		if !filepath.IsAbs(dir) {
			dir = filepath.Join(j.Spec.Dir, dir)
		}
		if err := enterable(dir); err != nil {
			return "", fmt.Errorf("cannot enter the working directory %s: %w; check --wdir", dir, err)
		}
		return dir, nil
	}
	if private != "" {
		return private, nil
	}
	for _, dir := range []string{j.Spec.Dir, os.Getenv("HOME")} {
		if dir != "" && enterable(dir) == nil {
			return dir, nil
		}
	}
	return "/", nil
}

func enterable(dir string) error { return unix.Access(dir+"/.", unix.X_OK) }
