// Package sshparams reads the ssh launcher's options from a command line, so that
// the doctor logs in exactly as a launch would.
package sshparams

import (
	"fmt"
	"strings"

	"github.com/goprte/goprte/internal/cli/cmdline"
	"github.com/goprte/goprte/internal/cli/params"
	"github.com/goprte/goprte/internal/shell"
	"github.com/goprte/goprte/plm/ssh"
)

// Read returns the options that a command and its parameters give.
func Read(cmd *cmdline.Command) (ssh.Options, error) {
	set := &cmd.Params
	agent, given := set.Lookup(params.SSHAgent)
	if !given {
		agent = ssh.DefaultAgent
	}
	args, err := shell.Split(set.Text(params.SSHArgs))
	if err != nil {
		return ssh.Options{}, fmt.Errorf("parameter %s: %w", params.SSHArgs.Name(), err)
	}
	return ssh.Options{
		Agent: agent, Args: args,
		Concurrency:    set.Number(params.SSHConcurrency),
		WaitForHosts:   cmd.Form.WaitForHosts,
		ConnectTimeout: set.Seconds(params.SSHConnectTimeout),
		Chdir:          set.Text(params.SSHDir),
		LibraryPath:    set.Text(params.SSHLibraryPath),
		CacheDir:       set.Text(params.SSHCacheDir),
		Include:        list(set.Text(params.IncludeInterfaces)),
		Exclude:        list(set.Text(params.ExcludeInterfaces)),
		Ports:          set.Text(params.Ports),
	}, nil
}

func list(text string) []string { return strings.Fields(strings.ReplaceAll(text, ",", " ")) }
