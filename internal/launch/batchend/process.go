package batchend

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strconv"
	"strings"
)

// A Process is told from a later one of its number by when it started. The zero Process
// is none, and never ends.
type Process struct {
	Pid     int
	Started string
}

// A stat is what /proc says of a process.
type stat struct {
	Process
	name   string
	parent int
	zombie bool
}

func readStat(pid int) (stat, error) {
	data, err := os.ReadFile("/proc/" + strconv.Itoa(pid) + "/stat")
	if err != nil {
		return stat{}, err
	}
	// The name is in brackets, and may itself hold any character.
	text := string(data)
	end := strings.LastIndexByte(text, ')')
	fields := strings.Fields(text[end+1:])
	const state, parent, started = 0, 1, 19
	if end < 0 || len(fields) <= started {
		return stat{}, fmt.Errorf("the state of process %d is malformed", pid)
	}
	s := stat{Process: Process{pid, fields[started]}, zombie: fields[state] == "Z"}
	_, s.name, _ = strings.Cut(text[:end], "(")
	s.parent, err = strconv.Atoi(fields[parent])
	return s, err
}

// ancestor returns our nearest ancestor whose name begins with one of names, if we may see it.
func ancestor(names ...string) Process {
	for s, err := readStat(os.Getppid()); err == nil; s, err = readStat(s.parent) {
		if slices.ContainsFunc(names, func(name string) bool { return strings.HasPrefix(s.name, name) }) {
			return s.Process
		}
	}
	return Process{}
}

// hasEnded takes no other failure, such as a lack of descriptors, for the process's end.
func (p Process) hasEnded() bool {
	if p.Pid == 0 {
		return false
	}
	s, err := readStat(p.Pid)
	return errors.Is(err, fs.ErrNotExist) || err == nil && (s.zombie || s.Process != p)
}
