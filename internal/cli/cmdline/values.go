package cmdline

import (
	"errors"
	"path/filepath"
	"strings"
	"time"

	"github.com/goprte/goprte/internal/api"
	"github.com/goprte/goprte/internal/cli/params"
	"github.com/goprte/goprte/internal/textfile"
)

func (p *parser) number(value string) int {
	n, err := params.ParseNumber(value)
	p.check(err)
	return n
}

func (p *parser) positive(value string) int {
	n := p.number(value)
	if n == 0 {
		p.failf("the count must be at least 1")
	}
	return n
}

func (p *parser) seconds(value string) time.Duration {
	d, err := params.ParseSeconds(value)
	p.check(err)
	return d
}

// boolean reads an optional truth value, whose absence means true.
func (p *parser) boolean(value string) bool {
	if value == "" {
		return true
	}
	on, err := params.ParseBool(value)
	p.check(err)
	return on
}

// text refuses an empty value, which is nearly always an unset shell variable.
func (p *parser) text(value string) string {
	if value == "" {
		p.check(errors.New("the value is empty"))
	}
	return value
}

// path makes a file's name absolute, for use by another process.
func (p *parser) path(name string) string {
	if p.text(name) == "" || filepath.IsAbs(name) {
		return name
	}
	// filepath.Join would undo a ".." that follows a symbolic link.
	return strings.TrimSuffix(p.in.Dir, "/") + "/" + name
}

func (p *parser) file(name string) api.File {
	data, err := textfile.Read(p.text(name))
	p.check(err)
	return api.File{Name: name, Data: data}
}
