package prtectl

import (
	"bufio"
	"os"

	"golang.org/x/sys/unix"
)

// A keyboard is the terminal on standard input, whose keys are read as they are pressed.
// Ctrl-C and Ctrl-Z work as ever.
type keyboard struct{ modes *unix.Termios }

// inForeground reports whether we may read and set a terminal on standard input.
func inForeground() bool {
	group, err := unix.IoctlGetInt(0, unix.TIOCGPGRP)
	return err == nil && group == unix.Getpgrp()
}

// readKeys calls quit when q is pressed. Its goroutine lasts until then, or as long as the
// process. The keyboard must be restored.
func readKeys(quit func()) keyboard {
	modes, err := unix.IoctlGetTermios(0, unix.TCGETS)
	if err != nil || !inForeground() {
		return keyboard{}
	}
	k := keyboard{modes}
	k.take()
	go func() {
		keys := bufio.NewReader(os.Stdin)
		for key, err := keys.ReadByte(); err == nil; key, err = keys.ReadByte() {
			if key == 'q' || key == 'Q' {
				quit()
				return
			}
		}
	}()
	return k
}

// take turns off lines and echo. A shell turns them on again when it suspends us.
func (k keyboard) take() {
	if k.modes != nil && inForeground() {
		modes := *k.modes
		modes.Lflag &^= unix.ICANON | unix.ECHO
		modes.Cc[unix.VMIN] = 1
		_ = unix.IoctlSetTermios(0, unix.TCSETS, &modes) // Then q needs a return after it.
	}
}

func (k keyboard) restore() {
	if k.modes != nil && inForeground() {
		_ = unix.IoctlSetTermios(0, unix.TCSETS, k.modes) // The terminal may have gone.
	}
}
