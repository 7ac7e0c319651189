package command

import (
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

// stdoutWasClosed reports whether we were started with ">&-". Go has by now opened
// /dev/null in its place, for reading and writing, so all that was written would be
// lost without an error. A shell's ">/dev/null" is only for writing, but programs
// open it as Go does, so the parent must be one that cannot have meant it.
func stdoutWasClosed() bool {
	flags, err := unix.FcntlInt(1, unix.F_GETFL, 0)
	if err != nil || flags&unix.O_ACCMODE != unix.O_RDWR || !isNull("/proc/self/fd/1") {
		return false
	}
	parent := "/proc/" + strconv.Itoa(os.Getppid())
	if _, err := os.Readlink(parent + "/fd/1"); os.IsNotExist(err) {
		return os.Getppid() != 0
	}
	shell, _ := os.Readlink(parent + "/exe")
	if !slices.Contains([]string{"sh", "dash", "bash", "zsh", "ksh", "busybox"}, filepath.Base(shell)) {
		return false
	}
	// A shell passes on what it was given.
	info, _ := os.ReadFile(parent + "/fdinfo/1")
	_, mode, _ := strings.Cut(string(info), "flags:")
	mode, _, _ = strings.Cut(strings.TrimSpace(mode), "\n")
	inherited, _ := strconv.ParseInt(mode, 8, 64)
	return !isNull(parent+"/fd/1") || inherited&unix.O_ACCMODE != unix.O_RDWR
}

func isNull(link string) bool {
	target, _ := os.Readlink(link)
	return target == os.DevNull
}
