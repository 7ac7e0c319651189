package proc

import (
	"os"
	"path/filepath"
	"strings"
	"sync"
	"syscall"

	"golang.org/x/sys/unix"
)

var null struct {
	sync.Mutex
	fd   int
	open bool
}

// Null returns a descriptor of /dev/null that stays open for good.
func Null() (uintptr, error) {
	null.Lock()
	defer null.Unlock()
	if !null.open {
		fd, err := unix.Open(os.DevNull, unix.O_RDWR|unix.O_CLOEXEC, 0)
		if err != nil {
			return 0, &os.PathError{Op: "open", Path: os.DevNull, Err: err}
		}
		null.fd, null.open = fd, true
	}
	return uintptr(null.fd), nil
}

// LookPath finds a program as a shell would, in the colon-separated folders of
// search. Relative names and folders are relative to dir. The error wraps
// os.ErrNotExist, or os.ErrPermission if what was found cannot be run.
func LookPath(name, search, dir string) (string, error) {
	folders := strings.Split(search, ":")
	if strings.Contains(name, "/") {
		folders = []string{""}
	}
	failure := &os.PathError{Op: "find", Path: name, Err: syscall.ENOENT}
	for _, folder := range folders {
		path := name
		if folder != "" {
			path = folder + "/" + name
		}
		if !filepath.IsAbs(path) && dir != "" {
			path = dir + "/" + path
		}
		var stat unix.Stat_t
		if name == "" || unix.Stat(path, &stat) != nil {
			continue
		}
		if stat.Mode&unix.S_IFMT == unix.S_IFREG && unix.Access(path, unix.X_OK) == nil {
			return path, nil
		}
		if stat.Mode&unix.S_IFMT != unix.S_IFDIR || len(folders) == 1 {
			failure = &os.PathError{Op: "find", Path: path, Err: syscall.EACCES}
		}
	}
	return "", failure
}
