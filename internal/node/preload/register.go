package preload

import (
	"errors"
	"hash/fnv"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strconv"

	"github.com/vmihailenco/msgpack/v5"
	"golang.org/x/sys/unix"

	"github.com/goprte/goprte/internal/api"
)

// A register is the open list of what was put in one folder. Its first byte is locked
// by whoever reads or changes it.
type register struct {
	dir     string
	file    *os.File
	entries []entry
}

// An entry is a file or a folder that was made. Folders come before what is in them.
type entry struct {
	Name   string
	Folder bool
	// Sum is of the file's content as it was written.
	Sum uint64
}

func registerPath(dir string) string {
	return filepath.Join(dir, ".prte-preload."+strconv.Itoa(os.Geteuid()))
}

func hasRegister(dir string) bool { return unix.Access(registerPath(dir), unix.F_OK) == nil }

// openRegister returns the folder's register, locked.
func openRegister(dir string, create bool) (*register, error) {
	flags := os.O_RDWR | unix.O_NOFOLLOW
	if create {
		flags |= os.O_CREATE
	}
	for {
		file, err := os.OpenFile(registerPath(dir), flags, 0o600)
		if err != nil {
			return nil, err
		}
		r := &register{dir: dir, file: file}
		var opened, named unix.Stat_t
		err = errors.Join(unix.Fstat(int(file.Fd()), &opened), r.lock(unix.F_OFD_SETLKW, unix.F_WRLCK, 0, 1))
		switch {
		case int(opened.Uid) != os.Geteuid(): // It says what to remove, so it must be ours.
			file.Close()
			return nil, os.ErrPermission
		case err != nil:
			file.Close()
			if opened.Size == 0 {
				_ = os.Remove(file.Name())
			}
			return nil, err
		case unix.Lstat(file.Name(), &named) == nil && named.Ino == opened.Ino:
			_ = msgpack.NewDecoder(file).Decode(&r.entries) // A new one is empty.
			return r, nil
		}
		r.close() // The last job to leave removed it while we waited.
	}
}

func (r *register) lock(command int, kind int16, start, length int64) error {
	for {
		err := unix.FcntlFlock(r.file.Fd(), command, &unix.Flock_t{Type: kind, Start: start, Len: length})
		if !errors.Is(err, unix.EINTR) {
			return err
		}
	}
}

func (r *register) unlock() error { return r.lock(unix.F_OFD_SETLK, unix.F_UNLCK, 0, 1) }

// close drops the locks by hand, since a child that is being forked shares them.
func (r *register) close() {
	_ = r.lock(unix.F_OFD_SETLK, unix.F_UNLCK, 0, 0) // Closing does the same, if later.
	r.file.Close()
}

func sum(data []byte) uint64 {
	h := fnv.New64a()
	h.Write(data)
	return h.Sum64()
}

// byteOf returns the byte that stands for a name. Two names may share one, which only
// keeps a file for longer.
func byteOf(name string) int64 { return 1 + int64(sum([]byte(name))>>34) }

func (r *register) hold(name string) error {
	return r.lock(unix.F_OFD_SETLK, unix.F_RDLCK, byteOf(name), 1)
}

// held reports whether any job holds one of these bytes.
func (r *register) held(start, length int64) bool {
	lock := unix.Flock_t{Type: unix.F_WRLCK, Start: start, Len: length}
	return unix.FcntlFlock(r.file.Fd(), unix.F_OFD_GETLK, &lock) != nil || lock.Type != unix.F_UNLCK
}

func (r *register) made(name string) bool {
	return slices.ContainsFunc(r.entries, func(e entry) bool { return e.Name == name })
}

func (r *register) makeFolder(name string) error {
	if _, err := os.Stat(filepath.Join(r.dir, name)); err == nil || name == "." {
		return err
	}
	if err := r.makeFolder(filepath.Dir(name)); err != nil {
		return err
	}
	if err := os.Mkdir(filepath.Join(r.dir, name), 0o777); err != nil {
		return err
	}
	r.entries = append(r.entries, entry{Name: name, Folder: true})
	return nil
}

func (r *register) create(name string, from *api.File) error {
	if err := r.makeFolder(filepath.Dir(name)); err != nil {
		return err
	}
	file, err := os.OpenFile(filepath.Join(r.dir, name), os.O_WRONLY|os.O_CREATE|os.O_EXCL, Mode(from))
	if err != nil {
		return err
	}
	_, err = file.Write(from.Data)
	if err := errors.Join(err, file.Close()); err != nil {
		_ = os.Remove(file.Name())
		return err
	}
	r.entries = append(r.entries, entry{Name: name, Sum: sum(from.Data)})
	return r.hold(name)
}

// Mode gives the permissions of a preloaded file.
func Mode(f *api.File) os.FileMode {
	if f.Executable {
		return 0o700
	}
	return 0o600
}

func (r *register) save() error {
	if err := r.file.Truncate(0); err != nil {
		return err
	}
	return msgpack.NewEncoder(io.NewOffsetWriter(r.file, 0)).Encode(r.entries)
}

// tidy removes what no job holds, and then the register if no job holds anything.
func (r *register) tidy() {
	var kept []entry
	for _, e := range slices.Backward(r.entries) {
		path := filepath.Join(r.dir, e.Name)
		switch {
		case !filepath.IsLocal(e.Name):
		case e.Folder && unix.Rmdir(path) != nil, !e.Folder && r.held(byteOf(e.Name), 1):
			kept = slices.Insert(kept, 0, e)
		case !e.Folder && unchanged(path, e.Sum):
			_ = os.Remove(path)
		}
	}
	r.entries = kept
	if r.held(1, 0) {
		_ = r.save() // The next to leave finds files that have gone, which does no harm.
	} else {
		_ = os.Remove(r.file.Name())
	}
}

func unchanged(path string, written uint64) bool {
	if info, err := os.Lstat(path); err != nil || !info.Mode().IsRegular() {
		return false
	}
	h := fnv.New64a()
	return copyFile(h, path) == nil && h.Sum64() == written
}

// copyFile reads a file in pieces, since it may be large.
func copyFile(to io.Writer, path string) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	_, err = io.Copy(to, file)
	return err
}
