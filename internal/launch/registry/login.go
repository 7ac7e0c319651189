package registry

import (
	"os"

	"github.com/vmihailenco/msgpack/v5"

	"github.com/goprte/goprte/internal/build"
	"github.com/goprte/goprte/internal/transport/role"
	"github.com/goprte/goprte/internal/transport/wire"
	"github.com/goprte/goprte/plm"
	"github.com/goprte/goprte/plm/local"
	"github.com/goprte/goprte/plm/ssh"
)

// Describe returns what a launcher is to run on a node, in the given role.
func Describe(kind string, agent []string) (plm.Daemon, error) {
	executable, err := os.Executable()
	// Where a login finds or sends our own executable, only that very one will do.
	version := build.ID()
	if agent != nil || kind != role.Login {
		version = wire.Source()
	}
	return plm.Daemon{Executable: executable, Command: agent, Args: []string{role.Flag, kind, version}}, err
}

// Login returns the launcher with which a daemon starts its children. Without ssh's
// settings, that is the Isolated one.
func Login(settings *wire.Settings, vpid wire.Vpid) (plm.Launcher, error) {
	spec, err := Describe(role.Login, settings.LaunchAgent)
	if err != nil || settings.Starter == wire.ByFork {
		return local.New(spec), err
	}
	if len(settings.SSH) == 0 {
		return isolated{}, nil
	}
	var options ssh.Options
	if err := msgpack.Unmarshal(settings.SSH, &options); err != nil {
		return nil, err
	}
	if vpid != 0 {
		// The controller has more ways in and longer timeouts, so hand back early.
		options.WaitForHosts = 0
		if options.ConnectTimeout == 0 {
			options.ConnectTimeout = settings.LoginTimeout()
		}
	}
	return ssh.New(spec, options)
}
