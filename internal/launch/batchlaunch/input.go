package batchlaunch

import (
	"io"
	"os"

	"golang.org/x/sys/unix"

	"github.com/goprte/goprte/internal/shell"
	"github.com/goprte/goprte/internal/transport/role"
)

// ListPath is where a command finds its Command.List.
const ListPath = "/dev/fd/3"

// Script returns a Command.Input on which /bin/sh runs daemon with its secret, which is
// then in no variable or argument that the manager sees.
//
// The shell stays, and exits with a status however the daemon ends, for a manager that
// takes a task's death by a signal as the whole job's failure.
func Script(secret string, daemon []string) string {
	return "trap : HUP INT QUIT TERM USR1 USR2\n" +
		"export " + role.SecretVar + "=" + shell.Quote(secret) + "\n" +
		shell.Join(daemon) + " </dev/null; exit $?\n"
}

// memoryFile returns a file that holds text and has no name, or nil for no text. The
// caller closes it.
func memoryFile(text string) (*os.File, error) {
	if text == "" {
		return nil, nil
	}
	fd, err := unix.MemfdCreate("goprte", unix.MFD_CLOEXEC)
	if err != nil {
		return nil, os.NewSyscallError("memfd_create", err)
	}
	file := os.NewFile(uintptr(fd), "goprte")
	if _, err = file.WriteString(text); err == nil {
		_, err = file.Seek(0, io.SeekStart)
	}
	if err != nil {
		file.Close()
		return nil, err
	}
	return file, nil
}
