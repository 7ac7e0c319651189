// Package sshconfig reads OpenSSH's client configuration and known_hosts files
// the way ssh does.
//
// It never guesses. A keyword, option or token that it does not know to be
// harmless is an error, which tells the caller to leave that host to ssh itself.
// No library keeps that promise, and so this package has its own parser.
package sshconfig

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/goprte/goprte/internal/textfile"
)

const (
	maxDepth = 16   // of Include, as in ssh
	maxFiles = 4096 // read for one configuration
)

// An Account is the local user, as ssh sees it.
type Account struct {
	Name, Home string
}

// A Config is ssh's command line and configuration files, read once.
type Config struct {
	account Account
	// sources are in order of precedence: the first value found wins.
	sources [][]directive
	files   int
}

// A directive is one line of configuration.
type directive struct {
	keyword  string // in lower case
	args     []string
	where    string        // file and line
	included [][]directive // the files of an Include
}

// Load reads the configuration that "ssh ARGS" would use. systemDir is where
// ssh_config is, which is /etc/ssh outside tests.
func Load(account Account, systemDir string, args []string) (*Config, error) {
	options, file, err := parseArgs(args)
	if err != nil {
		return nil, err
	}
	c := &Config{account: account, sources: [][]directive{options}}
	userDir := filepath.Join(account.Home, ".ssh")
	type source struct{ path, base string }
	sources := []source{{filepath.Join(userDir, "config"), userDir}, {filepath.Join(systemDir, "ssh_config"), systemDir}}
	switch file {
	case "":
	case "none", os.DevNull:
		sources = nil
	default:
		sources = []source{{file, userDir}}
	}
	for _, s := range sources {
		directives, err := c.read(s.path, s.base, 0)
		if err != nil && (file != "" || !errors.Is(err, fs.ErrNotExist)) {
			return nil, err
		}
		c.sources = append(c.sources, directives)
	}
	return c, nil
}

// read parses a file and those that it includes, whose names are relative to base.
func (c *Config) read(path, base string, depth int) ([]directive, error) {
	c.files++
	if depth > maxDepth || c.files > maxFiles {
		return nil, fmt.Errorf("%s: Include goes over %d levels or %d files", path, maxDepth, maxFiles)
	}
	info, err := os.Stat(path)
	if err != nil {
		return nil, err
	}
	owner := int(info.Sys().(*syscall.Stat_t).Uid)
	if !info.Mode().IsRegular() || info.Mode()&0o022 != 0 || owner != 0 && owner != os.Getuid() {
		return nil, fmt.Errorf("bad owner or permissions on %s", path)
	}
	data, err := textfile.Read(path)
	if err != nil {
		return nil, err
	}
	directives, err := parse(path, data)
	if err != nil {
		return nil, err
	}
	for i, d := range directives {
		if d.keyword == "include" {
			if directives[i].included, err = c.include(d, base, depth+1); err != nil {
				return nil, err
			}
		}
	}
	return directives, nil
}

func (c *Config) include(d directive, base string, depth int) (files [][]directive, err error) {
	for _, pattern := range d.args {
		if pattern, err = expand(pattern, c.account.Home, nil); err != nil {
			return nil, fmt.Errorf("%s: %w", d.where, err)
		}
		if !filepath.IsAbs(pattern) {
			pattern = filepath.Join(base, pattern)
		}
		paths, err := filepath.Glob(pattern)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", d.where, err)
		}
		for _, path := range paths {
			if isHidden(path) && !isHidden(pattern) {
				continue // glob(3) skips these; Go does not
			}
			directives, err := c.read(path, base, depth)
			if err != nil && !errors.Is(err, fs.ErrNotExist) {
				return nil, err
			}
			files = append(files, directives)
		}
	}
	return files, nil
}

func isHidden(path string) bool { return strings.HasPrefix(filepath.Base(path), ".") }

func parse(name string, data []byte) ([]directive, error) {
	lines, err := textfile.Lines(name, data)
	if err != nil {
		return nil, err
	}
	var directives []directive
	for _, line := range lines {
		text := strings.TrimSpace(line.Text)
		if text == "" || text[0] == '#' {
			continue
		}
		d, err := parseLine(text, fmt.Sprintf("%s:%d", name, line.Number))
		if err != nil {
			return nil, err
		}
		directives = append(directives, d)
	}
	return directives, nil
}

// parseLine reads "Keyword args" or "Keyword=args".
func parseLine(text, where string) (directive, error) {
	end := strings.IndexAny(text, " \t=")
	if end < 0 {
		end = len(text)
	}
	args, closed := splitArgs(strings.TrimPrefix(strings.TrimLeft(text[end:], " \t"), "="))
	if !closed || len(args) == 0 {
		return directive{}, fmt.Errorf("%s: %s lacks a value or a closing quote", where, text[:end])
	}
	return directive{keyword: strings.ToLower(text[:end]), args: args, where: where}, nil
}

// splitArgs follows ssh's rules, which are not quite a shell's: a backslash
// escapes only a quote, a backslash or an unquoted space.
func splitArgs(text string) (args []string, closed bool) {
	for {
		if text = strings.TrimLeft(text, " \t"); text == "" || text[0] == '#' {
			return args, true
		}
		var arg []byte
		var quote byte
		for ; text != "" && (quote != 0 || text[0] != ' ' && text[0] != '\t'); text = text[1:] {
			switch c := text[0]; {
			case c == '\\' && len(text) > 1 && (strings.IndexByte(`'"\`, text[1]) >= 0 || quote == 0 && text[1] == ' '):
				text = text[1:]
				arg = append(arg, text[0])
			case quote == 0 && (c == '"' || c == '\''):
				quote = c
			case quote != 0 && c == quote:
				quote = 0
			default:
				arg = append(arg, c)
			}
		}
		if quote != 0 {
			return nil, false
		}
		args = append(args, string(arg))
	}
}

// parseArgs turns ssh's options into directives, and returns the file of -F.
func parseArgs(args []string) (options []directive, file string, err error) {
	const where = "the ssh arguments"
	for i := 0; i < len(args); i++ {
		arg := args[i]
		if len(arg) < 2 || arg[0] != '-' {
			return nil, "", fmt.Errorf("%s: %q is not an option", where, arg)
		}
		keyword, value, takesValue := flag(arg[1])
		switch {
		case keyword == "" || !takesValue && len(arg) > 2:
			return nil, "", fmt.Errorf("%s: %s is left to ssh", where, arg)
		case !takesValue:
		case len(arg) > 2:
			value = arg[2:]
		case i+1 < len(args):
			i++
			value = args[i]
		default:
			return nil, "", fmt.Errorf("%s: %s lacks a value", where, arg)
		}
		d := directive{keyword: keyword, args: []string{value}, where: where}
		switch keyword {
		case "-F":
			file = value
			continue
		case "-o":
			if d, err = parseLine(strings.TrimSpace(value), where); err != nil {
				return nil, "", err
			}
			if d.keyword == "host" || d.keyword == "match" || d.keyword == "include" {
				return nil, "", fmt.Errorf("%s: %s is not an option", where, value)
			}
		}
		options = append(options, d)
	}
	return options, file, nil
}

// flag gives the directive that an option letter stands for.
func flag(letter byte) (keyword, value string, takesValue bool) {
	switch letter {
	case 'F', 'o':
		return "-" + string(letter), "", true
	case 'J':
		return "proxyjump", "", true
	case 'i':
		return "identityfile", "", true
	case 'l':
		return "user", "", true
	case 'p':
		return "port", "", true
	case '4':
		return "addressfamily", "inet", false
	case '6':
		return "addressfamily", "inet6", false
	case 'A':
		return "forwardagent", "yes", false
	case 'a':
		return "forwardagent", "no", false
	case 'q':
		return "loglevel", "quiet", false
	case 'T':
		return "requesttty", "no", false
	case 'x':
		return "forwardx11", "no", false
	}
	return "", "", false
}
