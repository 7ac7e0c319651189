package prte

import (
	"github.com/goprte/goprte/internal/cmdline"
	"github.com/goprte/goprte/internal/command"
	"github.com/goprte/goprte/internal/daemon"
	"github.com/goprte/goprte/internal/role"
)

// Prted runs prted, given its whole argument list, and returns its exit status.
func Prted(argv []string) int {
	if role.Requested(argv) {
		return daemon.Main(argv)
	}
	_, cmd, status := command.Begin(cmdline.Prted, "prted", argv[1:])
	if cmd == nil {
		return status
	}
	form := &cmd.Form
	return daemon.Site(daemon.SiteConfig{Controller: form.Controller, KeyFile: form.KeyFile, Node: form.Node})
}
