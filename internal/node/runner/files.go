package runner

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"

	"github.com/goprte/goprte/internal/api"
	"github.com/goprte/goprte/internal/node/preload"
	"github.com/goprte/goprte/internal/proc"
)

// privateName is where a preloaded file goes within the job's private folder.
func privateName(file api.File) string { return api.PreloadPath(file.Name) }

// preloads sorts the job's files by where they go.
func (j *job) preloads() (private, inPlace []api.File) {
	for _, file := range j.cargo.files {
		if file.Path == "" {
			private = append(private, file)
		} else {
			inPlace = append(inPlace, file)
		}
	}
	return private, inPlace
}

func (j *job) privateDir() (string, error) {
	session, err := j.node.sessionDir.get()
	return filepath.Join(session, "files."+strconv.Itoa(int(j.Job))), err
}

// makePrivateDir makes the job's private folder, unless it has one, and adds files.
func (j *job) makePrivateDir(files []api.File) (string, error) {
	dir, err := j.privateDir()
	if err != nil {
		return "", err
	}
	err = os.Mkdir(dir, 0o700)
	if err == nil {
		j.removeAtEnd(dir, true)
		j.atEnd(func() { j.warnOfResults(dir) })
	} else if !errors.Is(err, os.ErrExist) {
		return "", err
	}
	proc.WithoutForks(func() { err = writeFiles(dir, files) })
	return dir, err
}

func writeFiles(dir string, files []api.File) error {
	for _, file := range files {
		name := filepath.Join(dir, privateName(file))
		if err := os.MkdirAll(filepath.Dir(name), 0o700); err != nil {
			return err
		}
		if err := os.WriteFile(name, file.Data, preload.Mode(&file)); err != nil {
			return err
		}
	}
	return nil
}

// warnOfResults names the files that the ranks made in a folder that is about to go.
func (j *job) warnOfResults(dir string) {
	var names []string
	_ = fs.WalkDir(os.DirFS(dir), ".", func(name string, entry fs.DirEntry, err error) error {
		sent := func(f api.File) bool { return privateName(f) == name || filepath.Clean(f.Path) == name }
		if err == nil && !entry.IsDir() && !slices.ContainsFunc(j.Spec.Preload, sent) {
			names = append(names, name)
		}
		return nil // What cannot be listed is passed over.
	})
	if len(names) > 0 {
		const text = "the ranks on %s ran in a session folder, which is removed with the files that they left in it: " +
			"%s; --wdir DIR runs them where their files stay"
		j.warn(fmt.Sprintf(text, j.node.Node, someOf(names)))
	}
}

// placeFiles puts files in the ranks' working directory until the job ends. It returns
// the folder in which the ranks are to start, which is another if that one is no use.
func (j *job) placeFiles(dir string, files []api.File) (string, error) {
	keeper, _ := j.node.keeper.peek() // The job has its family from it.
	forget := keeper.Note(dir)
	j.atEnd(forget)
	var lease *preload.Lease
	var err error
	if slices.ContainsFunc(files, func(f api.File) bool { return f.Executable }) {
		proc.WithoutForks(func() { lease, err = preload.Place(dir, files) })
	} else {
		lease, err = preload.Place(dir, files)
	}
	if errors.Is(err, preload.ErrUnusable) {
		private, other := j.makePrivateDir(nil)
		if other == nil && private != dir {
			j.warn(fmt.Sprintf("the ranks on %s run in a session folder, since files cannot be preloaded into %s: %v",
				j.node.Node, dir, err))
			return j.placeFiles(private, files)
		}
	}
	if err != nil {
		return "", err
	}
	j.atEnd(lease.Release)
	for _, text := range lease.Warnings {
		j.warn("on " + j.node.Node + ", " + text)
	}
	return dir, nil
}
