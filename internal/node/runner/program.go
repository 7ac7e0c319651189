package runner

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/goprte/goprte/internal/api"
	"github.com/goprte/goprte/internal/proc"
	"github.com/goprte/goprte/internal/searchpath"
)

// A program is what the ranks of one app have in common on this node.
type program struct {
	path, dir string
	args      []string
	env       environ
	// terminal says that its standard output is a pseudo-terminal.
	terminal bool
}

// prepare does all that can fail for a whole app before any rank starts. With an
// error it returns a rank that could not start for it.
func (j *job) prepare() (*rank, error) {
	j.awaitProceed()
	keeper, err := j.node.keeper.get()
	if err != nil {
		//nolint:errorlint // It must not pass for the rank's own.
		return j.ranks[0], fmt.Errorf("cannot start the process that cleans up after ranks: %v", proc.Explain(err))
	}
	family := keeper.NewFamily(api.JobVar + "=" + j.Namespace)
	j.mu.Lock()
	j.family = family
	j.mu.Unlock()
	if !j.awaitCargo() {
		return nil, nil
	}
	j.claimFiles()
	var private string
	if files, _ := j.preloads(); len(files) > 0 || j.Spec.SessionDir {
		if private, err = j.makePrivateDir(files); err != nil {
			return j.ranks[0], err
		}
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

// newProgram prepares the app of first, its first rank here.
func (j *job) newProgram(first *rank, private string) (*program, error) {
	app := &j.Spec.Apps[first.app]
	p := &program{args: slices.Concat(j.Spec.ExecAgent, app.Command), env: j.appEnv(app, first)}
	var err error
	if p.dir, err = j.workDir(app, private); err != nil {
		return nil, err
	}
	if _, files := j.preloads(); len(files) > 0 {
		if p.dir, err = j.placeFiles(p.dir, files); err != nil {
			return nil, err
		}
	}
	if p.dir != j.Spec.Dir {
		p.env.set("PWD=" + p.dir)
	}
	if p.path, err = j.findProgram(p, app, private); err != nil {
		return nil, err
	}
	p.terminal = j.Spec.Output.PTY
	p.keepLines(j.Spec.Output.KeepLines, &j.node.programKinds)
	return p, nil
}

func (j *job) findProgram(p *program, app *api.App, private string) (string, error) {
	// As under mpirun, the working directory is searched too, and last.
	search := cmp.Or(p.env.get("PATH"), "/usr/local/bin:/usr/bin:/bin") + ":."
	name := p.args[0]
	if app.Path != "" {
		search = app.Path + ":" + search
	}
	sent := slices.IndexFunc(j.Spec.Preload, func(f api.File) bool {
		return f.Executable && filepath.Base(f.Name) == filepath.Base(name)
	})
	switch {
	case sent < 0:
	case j.Spec.Preload[sent].Path == "":
		name = filepath.Join(private, privateName(j.Spec.Preload[sent]))
	default:
		name = filepath.Join(p.dir, j.Spec.Preload[sent].Path)
	}
	path, err := searchpath.Find(name, search, p.dir)
	if errors.Is(err, os.ErrNotExist) && p.dir != j.Spec.Dir && j.Spec.Dir != "" {
		// The user may have named it from where the command was typed.
		if path, other := searchpath.Find(name, ".", j.Spec.Dir); other == nil {
			return path, nil
		}
	}
	return path, err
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
