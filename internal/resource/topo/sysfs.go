package topo

import (
	"errors"
	"fmt"
	"io/fs"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/goprte/goprte/internal/resource/cpuset"
)

// maxAttribute bounds a sysfs file; the longest CPU list is well below it.
const maxAttribute = 64 << 10

// A sysfs reads attribute files with three system calls each, where package os
// takes seven. Kernels and containers leave many files out, so an unreadable one
// reads as empty. The first malformed one is kept in err.
type sysfs struct {
	buf []byte
	err error
	// While lenient is set, a malformed file reads as empty too.
	lenient bool
}

func (s *sysfs) text(path string) string {
	fd, err := unix.Open(path, unix.O_RDONLY|unix.O_CLOEXEC|unix.O_NONBLOCK, 0)
	if err != nil {
		s.refused(path, err)
		return ""
	}
	defer unix.Close(fd)
	if s.buf == nil {
		s.buf = make([]byte, 4096)
	}
	for n := 0; ; s.buf = append(s.buf, make([]byte, len(s.buf))...) {
		got, err := unix.Read(fd, s.buf[n:])
		if err != nil {
			s.refused(path, err)
			return ""
		}
		n += got
		if n < len(s.buf) {
			return strings.TrimSpace(strings.TrimRight(string(s.buf[:n]), "\x00"))
		}
		if n >= maxAttribute {
			s.fail(path, fmt.Errorf("it is longer than %d bytes", maxAttribute))
			return ""
		}
	}
}

// refused keeps the failures that are ours, which would otherwise pass for missing hardware.
func (s *sysfs) refused(path string, err error) {
	if errors.Is(err, unix.EMFILE) || errors.Is(err, unix.ENFILE) || errors.Is(err, unix.ENOMEM) {
		s.keep(path, err)
	}
}

func (s *sysfs) fail(path string, err error) {
	if !s.lenient {
		s.keep(path, err)
	}
}

func (s *sysfs) keep(path string, err error) {
	if s.err == nil {
		s.err = &fs.PathError{Op: "read", Path: path, Err: err}
	}
}

// cpus reads a list such as "0-3,8".
func (s *sysfs) cpus(path string) cpuset.Set {
	set, err := cpuset.Parse(s.text(path))
	if err != nil {
		s.fail(path, err)
	}
	return set
}

// number reads a decimal or 0x number, perhaps with K or M after it. The
// kernel's -1 for "unknown" reads as a missing file does.
func (s *sysfs) number(path string, limit uint64) (n uint64, ok bool) {
	text := s.text(path)
	if text == "" || text == "-1" {
		return 0, false
	}
	digits := text
	shift := 0
	base := 10
	if d, found := strings.CutPrefix(text, "0x"); found {
		digits, base = d, 16
	} else if d, found := strings.CutSuffix(text, "K"); found {
		digits, shift = d, 10
	} else if d, found := strings.CutSuffix(text, "M"); found {
		digits, shift = d, 20
	}
	n, err := strconv.ParseUint(digits, base, 64)
	if err != nil || n > limit>>shift {
		s.fail(path, fmt.Errorf("%.40q is not a number from 0 to %d", text, limit))
		return 0, false
	}
	return n << shift, true
}
