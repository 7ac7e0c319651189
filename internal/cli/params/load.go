package params

import (
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/goprte/goprte/internal/textfile"
)

// SystemPath is the site's file of parameters.
const SystemPath = "/etc/prte-mca-params.conf"

// Load adds the parameters of the environment env, and of the user's and the
// site's files. With openMPI it also takes the runtime's parameters from where
// Open MPI keeps its own, as mpirun does.
func (s *Set) Load(env []string, openMPI bool) error {
	var home string
	slurmVariable := OpenMPIPrefix + SlurmArgs.Name()
	for _, entry := range env {
		name, text, _ := strings.Cut(entry, "=")
		var err error
		// Slurm sets its arguments under Open MPI's name too, whatever the command is called.
		takesOpenMPIs := openMPI || name == slurmVariable
		if name == "HOME" {
			home = text
		} else if rest, ok := strings.CutPrefix(name, RuntimePrefix); ok && text != "" {
			err = s.PutRuntime(rest, text, Environment)
		} else if rest, ok := strings.CutPrefix(name, OpenMPIPrefix); ok && text != "" && takesOpenMPIs {
			_, err = s.putKnown(rest, text, OpenMPIEnvironment)
		}
		if err != nil {
			return fmt.Errorf("$%s: %w", name, err)
		}
	}
	err := s.loadOptional(SystemPath, SystemFile)
	if home != "" && err == nil {
		err = s.loadOptional(filepath.Join(home, ".prte", "mca-params.conf"), UserFile)
	}
	if home != "" && err == nil && openMPI {
		err = s.loadOptional(filepath.Join(home, ".openmpi", "mca-params.conf"), OpenMPIFile)
	}
	return err
}

// loadOptional reads a file that need not exist. One that cannot be opened, as
// under another user's home after su, counts as absent.
func (s *Set) loadOptional(path string, source Source) error {
	data, err := textfile.Read(path)
	switch {
	case errors.Is(err, fs.ErrNotExist), errors.Is(err, fs.ErrPermission), errors.Is(err, syscall.ENOTDIR):
		return nil
	case err != nil:
		return err
	}
	return s.Parse(path, data, source)
}

// Parse adds the lines of a parameter file: "name = value", or in Open MPI's
// older form "--mca name value". The path is for messages.
func (s *Set) Parse(path string, data []byte, source Source) error {
	lines, err := textfile.Lines(path, data)
	if err != nil {
		return err
	}
	for _, line := range lines {
		warned := len(s.Warnings)
		// Open MPI's file is for its library to find fault with.
		if err := s.parseLine(line.Text, source); err != nil && source != OpenMPIFile {
			return fmt.Errorf("%s:%d: %w", path, line.Number, err)
		}
		for i := warned; i < len(s.Warnings); i++ {
			s.Warnings[i] = fmt.Sprintf("%s:%d: %s", path, line.Number, s.Warnings[i])
		}
	}
	return nil
}

func (s *Set) parseLine(line string, source Source) error {
	line = strings.TrimSpace(line)
	if line == "" || line[0] == '#' || strings.HasPrefix(line, "//") {
		return nil
	}
	name, text, ok := strings.Cut(line, "=")
	if words := strings.Fields(line); len(words) >= 3 && strings.TrimLeft(words[0], "-") == "mca" {
		name = words[1]
		ok = true
		text = strings.TrimSpace(line[len(words[0]):])[len(name):]
	}
	if name = strings.TrimSpace(name); !ok || CheckName(name) != nil {
		return fmt.Errorf("expected NAME = VALUE, found %.60q", line)
	}
	text = fileValue(text)
	switch source {
	case TuneFile:
		return s.PutAny(name, text, source)
	case OpenMPIFile:
		_, err := s.putKnown(name, text, source)
		return err
	}
	return s.PutRuntime(name, text, source)
}

// fileValue strips a value of the comment after it and the quotes around it.
func fileValue(text string) string {
	var quote byte
	for i := 0; i < len(text); i++ {
		switch c := text[i]; {
		case c == quote:
			quote = 0
		case quote == 0 && (c == '"' || c == '\''):
			quote = c
		case quote == 0 && c == '#' && i > 0 && (text[i-1] == ' ' || text[i-1] == '\t'):
			text = text[:i]
		}
	}
	text = strings.TrimSpace(text)
	if n := len(text); n >= 2 && (text[0] == '"' || text[0] == '\'') && strings.IndexByte(text[1:], text[0]) == n-2 {
		return text[1 : n-1]
	}
	return text
}
