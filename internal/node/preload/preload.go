// Package preload puts the files that were sent with a job where its ranks expect
// them, and takes them away again. It overwrites nothing, and removes only what it
// put there and nobody has changed.
//
// Jobs and nodes may share a folder, so the last of them to leave must clean up. They
// meet in a hidden register in the folder, which lists what was put there. A job holds
// a shared lock on one byte of the register for each name that it needs. The kernel
// drops those locks if its daemon dies.
package preload

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/goprte/goprte/internal/api"
)

// ErrUnusable says that files cannot be put in the folder at all.
var ErrUnusable = errors.New("the folder cannot be written to, or has no locks")

// A Lease is one job's need of its files in one folder.
type Lease struct {
	// Warnings are for the job's user.
	Warnings []string

	// register is nil if every file was there already.
	register *register
}

// A target is one name under which a file is to be found.
type target struct {
	name string
	file *api.File
	// alias says that the file has another name, which matters more.
	alias bool
}

func targets(files []api.File) (all []target) {
	for i, file := range files {
		all = append(all, target{name: filepath.Clean(file.Path), file: &files[i]})
	}
	for i, file := range files {
		name := filepath.Base(file.Name)
		if !slices.ContainsFunc(all, func(t target) bool { return t.name == name }) {
			all = append(all, target{name: name, file: &files[i], alias: true})
		}
	}
	return all
}

// Place makes each file appear in dir under its Path, which must be local, and under
// the last element of its Name. The caller must Release the result.
func Place(dir string, files []api.File) (*Lease, error) {
	all := targets(files)
	if !slices.ContainsFunc(all, func(t target) bool { return !t.present(dir) }) && !hasRegister(dir) {
		return &Lease{}, nil
	}
	r, err := openRegister(dir, true)
	if err != nil {
		return nil, fmt.Errorf("%w: %w", ErrUnusable, err)
	}
	lease := &Lease{register: r}
	for _, t := range all {
		if err = lease.place(t); err != nil {
			break
		}
	}
	err = errors.Join(err, r.save(), r.unlock())
	if err != nil {
		lease.Release()
		return nil, err
	}
	return lease, nil
}

func (t target) present(dir string) bool {
	path := filepath.Join(dir, t.name)
	info, err := os.Stat(path)
	if err != nil || !info.Mode().IsRegular() || info.Size() != int64(len(t.file.Data)) {
		return false
	}
	rest := expected(t.file.Data)
	return copyFile(&rest, path) == nil && len(rest) == 0
}

// An expected is a writer that takes those bytes and no others.
type expected []byte

func (e *expected) Write(p []byte) (int, error) {
	rest, same := bytes.CutPrefix(*e, p)
	if !same {
		return 0, errors.New("the content differs")
	}
	*e = rest
	return len(p), nil
}

func (l *Lease) place(t target) error {
	r := l.register
	path := filepath.Join(l.register.dir, t.name)
	if t.present(r.dir) {
		return r.hold(t.name)
	}
	if _, err := os.Lstat(path); err != nil {
		return r.create(t.name, t.file)
	}
	switch {
	case r.made(t.name):
		return fmt.Errorf("cannot preload %s: another job has preloaded a different file as %s", t.file.Path, path)
	case !t.alias:
		return fmt.Errorf("cannot preload %s: %s exists and differs; remove it, or use --wdir", t.file.Path, path)
	}
	l.Warnings = append(l.Warnings, fmt.Sprintf("%s is not the preloaded %s, and was left as it is", path, t.file.Path))
	return nil
}

// Release ends the lease, and removes what no other job needs.
func (l *Lease) Release() {
	if l.register != nil {
		l.register.close()
		Release(l.register.dir)
	}
}

// Release removes from dir the preloaded files that no job needs. It is quiet, since
// it runs when the job has ended, or its daemon has.
func Release(dir string) {
	if r, err := openRegister(dir, false); err == nil {
		r.tidy()
		r.close()
	}
}
