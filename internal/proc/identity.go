package proc

import (
	"errors"
	"io/fs"
	"os"
	"slices"
	"strings"
)

// An Identity tells a process from a later one with its id, by when it started. It is
// plain data, for one that does not descend from it to watch. The zero Identity is no
// process, and never ends.
type Identity struct{ Pid, Started int }

// NamedAncestor returns the nearest of our ancestors whose name begins with one of
// names, if there is one that we may see.
func NamedAncestor(names ...string) Identity {
	for s, err := readStat(os.Getppid()); err == nil; s, err = readStat(s.parent) {
		if slices.ContainsFunc(names, func(name string) bool { return strings.HasPrefix(s.name, name) }) {
			return Identity{Pid: s.pid, Started: s.started}
		}
	}
	return Identity{}
}

// HasEnded takes no failure to look, such as a lack of descriptors, for the process's end.
func (id Identity) HasEnded() bool {
	if id.Pid == 0 {
		return false
	}
	s, err := readStat(id.Pid)
	return errors.Is(err, fs.ErrNotExist) || err == nil && (s.dead || s.started != id.Started)
}
