// Package launchparams reads from a command line how daemons are to be started, so that
// the doctor reaches the hosts exactly as a launch would.
package launchparams

import (
	"fmt"
	"strings"
	"time"

	"github.com/goprte/goprte/internal/cli/cmdline"
	"github.com/goprte/goprte/internal/cli/params"
	"github.com/goprte/goprte/internal/launch/registry"
	"github.com/goprte/goprte/internal/shell"
	"github.com/goprte/goprte/plm/ssh"
)

// A Launch is what a command and its parameters say of starting daemons.
type Launch struct {
	// Launcher and Allocator are the parameters "plm" and "ras".
	Launcher, Allocator string
	// Timeout bounds the wait for a daemon's first report. It is zero if none is given.
	Timeout time.Duration
	// SSH's interfaces and ports hold for every launcher.
	SSH ssh.Options
	// SlurmArgs is plm_slurm_args, and ManagerArgs plm_NAME_args for the other managers.
	SlurmArgs   registry.ArgSources
	ManagerArgs map[string]string
}

// Read returns a command's Launch.
func Read(cmd *cmdline.Command) (Launch, error) {
	set := &cmd.Params
	login, err := sshOptions(cmd)
	return Launch{
		Launcher:  strings.ToLower(set.Text(params.Launcher)),
		Allocator: strings.ToLower(set.Text(params.Allocator)),
		Timeout:   set.Seconds(params.LaunchTimeout),
		SSH:       login,
		SlurmArgs: slurmArgs(set),
		ManagerArgs: map[string]string{
			"lsf": set.Text(params.LSFArgs), "pals": set.Text(params.PALSArgs), "pbs": set.Text(params.PBSArgs),
			"sge": set.Text(params.SGEArgs), "flux": set.Text(params.FluxArgs),
		},
	}, err
}

func sshOptions(cmd *cmdline.Command) (ssh.Options, error) {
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

// slurmArgs keeps the sources apart, since Slurm injects a value into the
// environment that must displace no other.
func slurmArgs(set *params.Set) (args registry.ArgSources) {
	args.CommandLine, _ = set.Within(params.SlurmArgs, params.CommandLine, params.Option)
	args.File, _ = set.Within(params.SlurmArgs, params.SystemFile, params.UserFile)
	// It does so in both variables, and the user may have set either.
	ours, _ := set.Within(params.SlurmArgs, params.Environment, params.Environment)
	theirs, _ := set.Within(params.SlurmArgs, params.OpenMPIEnvironment, params.OpenMPIEnvironment)
	args.Environment = ours
	if theirs != ours {
		args.Environment = strings.TrimSpace(theirs + " " + ours)
	}
	return args
}
