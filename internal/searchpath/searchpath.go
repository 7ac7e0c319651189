// Package searchpath finds programs on a PATH.
package searchpath

import (
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"
)

// Find finds a program as a shell would, in the colon-separated folders of
// search. Relative names and folders are relative to dir. The error wraps
// os.ErrNotExist, or os.ErrPermission if what was found cannot be run.
func Find(name, search, dir string) (string, error) {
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
