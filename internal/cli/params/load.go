package params

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"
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
			err = s.putOpenMPIs(rest, text, OpenMPIEnvironment)
		}
		if err != nil {
			return fmt.Errorf("$%s: %w", name, err)
		}
	}
	err := s.loadOptional(SystemPath, SystemFile)
	if home != "" && err == nil {
		err = s.loadOptional(filepath.Join(home, ".prte", "mca-params.conf"), UserFile)
	}
	if err != nil || !openMPI {
		return err
	}
	files := strings.FieldsFunc(s.openMPIFiles, func(r rune) bool { return r == ',' || r == ':' })
	if len(files) == 0 && home != "" {
		return s.loadOptional(filepath.Join(home, ".openmpi", "mca-params.conf"), OpenMPIFile)
	}
	for _, path := range slices.Backward(files) { // The first overrules the rest.
		err = cmp.Or(err, s.loadOptional(path, OpenMPIFile))
	}
	return err
}

// LoadInstallation adds the runtime's parameters from the site's files of an Open MPI that
// is installed under prefix.
func (s *Set) LoadInstallation(prefix string) error {
	etc := filepath.Join(prefix, "etc")
	if prefix == "/usr" {
		etc = "/etc/openmpi" // as distributions build it
	}
	err := s.loadOptional(filepath.Join(etc, "prte-mca-params.conf"), SystemFile)
	if err == nil && s.openMPIFiles == "" {
		err = s.loadOptional(filepath.Join(etc, "openmpi-mca-params.conf"), OpenMPISiteFile)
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

// Parse adds the lines of a parameter file: "name = value", or any number of
// "--mca name value" and "-x name[=value]". The path is for messages.
func (s *Set) Parse(path string, data []byte, source Source) error {
	lines, err := textfile.Lines(path, data)
	if err != nil {
		return err
	}
	defer func() { s.where = "" }()
	for _, line := range lines {
		s.where = fmt.Sprintf("%s:%d: ", path, line.Number)
		switch err := s.parseLine(line.Text, source); {
		case err == nil:
		case source != OpenMPIFile && source != OpenMPISiteFile:
			return fmt.Errorf("%s%w", s.where, err)
		case !errors.Is(err, errNoSetting): // That is for Open MPI's library to find fault with.
			s.warn("%v", err)
		}
	}
	return nil
}

var errNoSetting = errors.New("expected NAME = VALUE, --mca NAME VALUE or -x NAME[=VALUE]")

func (s *Set) parseLine(line string, source Source) error {
	line = strings.TrimSpace(line)
	if line == "" || line[0] == '#' || strings.HasPrefix(line, "//") {
		return nil
	}
	if first, rest := cutWord(line); beginsWithFlag(line) || first == "mca" && rest != "" {
		return s.parseFlags(line, source)
	}
	name, text, ok := strings.Cut(line, "=")
	if name = strings.TrimSpace(name); !ok || CheckName(name) != nil {
		return fmt.Errorf("%w, found %.60q", errNoSetting, line)
	}
	return s.putFromFile(name, fileValue(text), source)
}

func (s *Set) putFromFile(name, text string, source Source) error {
	switch source {
	case TuneFile:
		return s.PutAny(name, text, source)
	case OpenMPIFile, OpenMPISiteFile:
		if isFileList(name) {
			return nil // Open MPI has chosen its files by then.
		}
		return s.putOpenMPIs(name, text, source)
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
