package journal

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math"
	"os"
	"path/filepath"
	"syscall"

	"golang.org/x/sys/unix"
)

// A Dir is the Folder on disk. It is for one goroutine at a time.
type Dir struct {
	dir *os.File
	// writing has the files that have been written to.
	writing map[string]*os.File
}

// MakeDir is OpenDir for a controller, and makes the folder if it is missing or empty.
func MakeDir(path string) (*Dir, error) {
	if err := os.MkdirAll(path, 0o700); err != nil {
		return nil, err
	}
	return openDir(path, true)
}

// OpenDir opens a folder, which must be the user's alone, since it holds their environments and
// says what to run.
func OpenDir(path string) (*Dir, error) { return openDir(path, false) }

func openDir(path string, mayClose bool) (*Dir, error) {
	path = filepath.Clean(path)
	if info, err := os.Lstat(path); err == nil && info.Mode()&fs.ModeSymlink != 0 {
		return nil, fmt.Errorf("%s is a symbolic link; name the folder itself", path)
	}
	dir, err := os.OpenFile(path, os.O_RDONLY|unix.O_DIRECTORY|unix.O_NOFOLLOW, 0)
	if err != nil {
		return nil, err
	}
	d := &Dir{dir: dir, writing: map[string]*os.File{}}
	if err := d.checkPrivate(mayClose); err != nil {
		d.Close()
		return nil, err
	}
	return d, nil
}

func (d *Dir) checkPrivate(mayClose bool) error {
	info, err := ownInfo(d.dir)
	if err != nil || info.Mode().Perm()&0o077 == 0 {
		return err
	}
	names, err := d.List()
	switch {
	case err != nil:
		return err
	case len(names) > 0 || info.Mode().Perm()&0o002 != 0:
		const format = "%s is open to other users (mode %o), as no journal may be; chmod 700 it, or name a new folder"
		return fmt.Errorf(format, d.dir.Name(), info.Mode().Perm())
	case mayClose:
		return d.dir.Chmod(0o700)
	}
	return nil
}

func ownInfo(f *os.File) (fs.FileInfo, error) {
	info, err := f.Stat()
	if err != nil {
		return nil, err
	}
	if owner := int(info.Sys().(*syscall.Stat_t).Uid); owner != os.Geteuid() {
		return nil, fmt.Errorf("%s belongs to uid %d, and a journal must be your own", f.Name(), owner)
	}
	return info, nil
}

// Close lets go of the folder and its files.
func (d *Dir) Close() {
	for name := range d.writing {
		d.forget(name)
	}
	d.dir.Close()
}

func (d *Dir) forget(name string) {
	if f := d.writing[name]; f != nil {
		f.Close()
		delete(d.writing, name)
	}
}

func (d *Dir) fd() int { return int(d.dir.Fd()) }

func (d *Dir) fault(op, name string, err error) error {
	if errors.Is(err, unix.ESTALE) { // That is how NFS says that another host has removed it.
		err = unix.ENOENT
	}
	if err == nil {
		return nil
	}
	return &fs.PathError{Op: op, Path: d.Path(name), Err: err}
}

// open opens a regular file of the user's that has no other name.
func (d *Dir) open(name string, flags int) (*os.File, error) {
	fd, err := unix.Openat(d.fd(), name, flags|unix.O_NOFOLLOW|unix.O_CLOEXEC|unix.O_NONBLOCK, 0o600)
	if errors.Is(err, unix.ELOOP) {
		return nil, fmt.Errorf("%s is a symbolic link, which a journal's files never are", d.Path(name))
	} else if err != nil {
		return nil, d.fault("open", name, err)
	}
	f := os.NewFile(uintptr(fd), d.Path(name))
	info, err := ownInfo(f)
	if err == nil && (!info.Mode().IsRegular() || info.Sys().(*syscall.Stat_t).Nlink > 1) {
		err = fmt.Errorf("%s is no regular file, or has another link", f.Name())
	}
	if err != nil {
		f.Close()
		return nil, err
	}
	return f, nil
}

func (d *Dir) change(name string, do func(*os.File) error) (err error) {
	f := d.writing[name]
	if f == nil {
		if f, err = d.open(name, os.O_WRONLY|os.O_CREATE); err != nil {
			return err
		}
		d.writing[name] = f
	}
	return do(f)
}

// Path implements Folder.
func (d *Dir) Path(name string) string { return filepath.Join(d.dir.Name(), name) }

// List implements Folder. It opens the folder anew, which is what has NFS look again.
func (d *Dir) List() ([]string, error) {
	fd, err := unix.Openat(d.fd(), ".", os.O_RDONLY|unix.O_DIRECTORY|unix.O_CLOEXEC, 0)
	if err != nil {
		return nil, d.fault("open", "", err)
	}
	dir := os.NewFile(uintptr(fd), d.dir.Name())
	defer dir.Close()
	return dir.Readdirnames(0)
}

// Read implements Folder.
func (d *Dir) Read(name string) ([]byte, error) {
	f, err := d.open(name, os.O_RDONLY)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	return io.ReadAll(f)
}

// Exists implements Folder by opening the file, since NFS caches what stat says.
func (d *Dir) Exists(name string) (bool, error) {
	fd, err := unix.Openat(d.fd(), name, os.O_RDONLY|unix.O_NOFOLLOW|unix.O_CLOEXEC, 0)
	if err == nil {
		return true, unix.Close(fd)
	}
	if err = d.fault("open", name, err); errors.Is(err, fs.ErrNotExist) {
		return false, nil
	}
	return false, err
}

// Free implements Folder.
func (d *Dir) Free() int64 {
	var info unix.Statfs_t
	if unix.Fstatfs(d.fd(), &info) != nil || info.Blocks == 0 {
		return math.MaxInt64
	}
	return int64(info.Bavail) * info.Bsize
}

// Write implements Folder.
func (d *Dir) Write(name string, offset int64, data []byte) error {
	return d.change(name, func(f *os.File) error {
		_, err := f.WriteAt(data, offset)
		return err
	})
}

// Cut implements Folder.
func (d *Dir) Cut(name string, size int64) error {
	return d.change(name, func(f *os.File) error { return f.Truncate(size) })
}

// Sync implements Folder.
func (d *Dir) Sync(name string) error {
	if f := d.writing[name]; f != nil {
		return d.fault("sync", name, unix.Fdatasync(int(f.Fd())))
	}
	return nil
}

// Rename implements Folder.
func (d *Dir) Rename(from, to string) error {
	d.forget(from)
	d.forget(to)
	if err := unix.Renameat(d.fd(), from, d.fd(), to); err != nil {
		return d.fault("rename", from, err)
	}
	return d.dir.Sync()
}

// Remove implements Folder.
func (d *Dir) Remove(name string) error {
	d.forget(name)
	return d.fault("remove", name, unix.Unlinkat(d.fd(), name, 0))
}
