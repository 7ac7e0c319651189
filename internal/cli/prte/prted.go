package prte

import (
	"github.com/goprte/goprte/internal/cli/cmdline"
	"github.com/goprte/goprte/internal/cli/command"
	"github.com/goprte/goprte/internal/launch/registry"
	"github.com/goprte/goprte/internal/node/daemon"
	"github.com/goprte/goprte/internal/transport/role"
)

// Prted runs prted, given its whole argument list, and returns its exit status.
func Prted(argv []string) int {
	if role.Requested(argv) {
		return daemon.Main(argv, registry.Login)
	}
	_, cmd, status := command.Begin(cmdline.Prted, "prted", argv[1:])
	if cmd == nil {
		return status
	}
	form := &cmd.Form
	return daemon.Site(daemon.SiteConfig{Controller: form.Controller, KeyFile: form.KeyFile, Node: form.Node})
}
