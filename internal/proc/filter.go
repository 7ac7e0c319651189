package proc

import (
	"errors"
	"os"
	"strings"

	"golang.org/x/sys/unix"
)

// A filter is a process that reads a pipe from another of its family, as tee does in
// "exec > >(tee log)". Ending it before its input has ended would lose output.
//
// In "cat input | ./app" the program itself looks like one, and must not miss the
// SIGTERM that it saves its state on. What tells them apart is that a filter has a
// writer until the family is told to end, and ends by itself soon after it has none.

// filterInput returns the path of the pipe that a process filters, or nothing. That is
// its standard input, or a named pipe that it opened first, as in "sort fifo". The tee
// that zsh forks for "app >a >b" has closed its standard input, and reads some other pipe.
func (f *Family) filterInput(pid int) string {
	if f.started[pid] != nil {
		return ""
	}
	fds := []string{"0", "3", "4"} // It is 4 under a script that holds 3.
	_, err := os.Lstat(procPath(pid, "fd/0"))
	noStdin := errors.Is(err, os.ErrNotExist)
	if noStdin {
		entries, _ := os.ReadDir(procPath(pid, "fd"))
		fds = nil
		for _, entry := range entries {
			fds = append(fds, entry.Name())
		}
	}
	for _, fd := range fds {
		path := procPath(pid, "fd/"+fd)
		var file unix.Statx_t
		// The flag keeps a file server that has hung from being asked.
		err := unix.Statx(unix.AT_FDCWD, path, unix.AT_STATX_DONT_SYNC, unix.STATX_TYPE|unix.STATX_INO, &file)
		if err != nil || file.Mode&unix.S_IFMT != unix.S_IFIFO || f.inputs[file.Ino] {
			continue
		}
		if fd == "0" || onlyReads(path) && (noStdin || isNamed(path)) {
			return path
		}
	}
	return ""
}

// onlyReads reports whether a link in /proc/PID/fd is open only for reading.
func onlyReads(path string) bool {
	link, err := os.Lstat(path)
	return err == nil && link.Mode()&0o200 == 0
}

func isNamed(path string) bool {
	target, _ := os.Readlink(path)
	return strings.HasPrefix(target, "/")
}

// inputState reports whether a filter's pipe may have a writer, and whether it holds data.
func inputState(path string) (writer, unread bool) {
	fd, err := unix.Open(path, unix.O_RDONLY|unix.O_NONBLOCK|unix.O_CLOEXEC, 0)
	if err != nil {
		return false, false
	}
	defer unix.Close(fd) //nolint:errcheck // It is a reading end.
	state := []unix.PollFd{{Fd: int32(fd), Events: unix.POLLIN}}
	_, _ = unix.Poll(state, 0) // With no answer, it is taken to have a writer.
	if state[0].Revents != 0 {
		return state[0].Revents&unix.POLLHUP == 0, state[0].Revents&unix.POLLIN != 0
	}
	// A named pipe does not tell a new reader that its writers have gone. A read would,
	// and tee is one that takes nothing away.
	var scratch [2]int
	if unix.Pipe2(scratch[:], unix.O_CLOEXEC) != nil {
		return true, false
	}
	defer closeAll(scratch[:])
	n, err := unix.Tee(fd, scratch[1], 1, unix.SPLICE_F_NONBLOCK)
	return n > 0 || errors.Is(err, unix.EAGAIN), n > 0
}
