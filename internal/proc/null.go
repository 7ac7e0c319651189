package proc

import (
	"os"
	"sync"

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
		null.fd = fd
		null.open = true
	}
	return uintptr(null.fd), nil
}
