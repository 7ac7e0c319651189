package proc

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"
)

const cgroupRoot = "/sys/fs/cgroup"

// A membership is the text of /proc/PID/cgroup.
type membership string

func membershipOf(pid int) membership {
	text, _ := os.ReadFile(procPath(pid, "cgroup")) // Without it the process is in none that we know.
	return membership(text)
}

// group returns the cgroup in which a controller accounts for the process, and
// whether that is of version 1. The empty controller gives the one of version 2.
func (m membership) group(controller string) (group string, version1 bool) {
	for line := range strings.Lines(string(m)) {
		fields := strings.SplitN(strings.TrimSpace(line), ":", 3)
		switch {
		case len(fields) < 3:
		case fields[1] == "":
			group = fields[2]
		case slices.Contains(strings.Split(fields[1], ","), controller):
			return fields[2], true
		}
	}
	return group, false
}

// within reports whether the process is in or below the cgroup at dir, whose name
// must be unique.
func (m membership) within(dir string) bool {
	group, _ := m.group("")
	return slices.Contains(strings.Split(group, "/"), filepath.Base(dir))
}

// delegated returns the folder of the process's cgroup, if its manager has given it
// to us to divide, and otherwise nothing. Being root is not enough: the cgroup may be
// a batch system's, which must stay the only one to change it.
func (m membership) delegated() string {
	group, _ := m.group("")
	for _, mount := range []string{cgroupRoot, cgroupRoot + "/unified"} {
		dir := filepath.Join(mount, group)
		var file unix.Stat_t
		if group == "" || unix.Stat(dir+"/cgroup.subtree_control", &file) != nil {
			continue
		}
		_, err := unix.Getxattr(dir, "user.delegate", nil) // as systemd says it
		if err == nil || file.Uid != 0 && int(file.Uid) == os.Geteuid() {
			return dir
		}
	}
	return ""
}

// cgroupNumber reads the number that follows key in a cgroup's file. It is 0 where
// there is none, and for "max".
func cgroupNumber(dir, file, key string) (n uint64) {
	text, _ := os.ReadFile(filepath.Join(dir, file))
	if _, value, found := strings.Cut(string(text), key); found {
		_, _ = fmt.Sscan(value, &n)
	}
	return n
}

// tightest returns the least limit in the named file of a cgroup and of those above
// it, and the cgroup that has it. That is empty if none has a limit.
func tightest(mount, group, file string) (least uint64, where string) {
	least = 1 << 62 // Version 1 writes no limit as a number above this.
	for dir, below := group, ""; dir != below; dir, below = filepath.Dir(dir), dir {
		if n := cgroupNumber(filepath.Join(mount, dir), file, ""); n > 0 && n < least {
			least, where = n, dir
		}
	}
	return least, where
}
