package prte

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/goprte/goprte/internal/api"
	"github.com/goprte/goprte/internal/cli/cmdline"
	"github.com/goprte/goprte/internal/cli/launchparams"
	"github.com/goprte/goprte/internal/cli/params"
	"github.com/goprte/goprte/internal/controller"
	"github.com/goprte/goprte/internal/launch/batchend"
	"github.com/goprte/goprte/internal/resource/place"
	"github.com/goprte/goprte/internal/shell"
	"github.com/goprte/goprte/internal/transport/wire"
)

// A plan is all that a process needs to be a DVM's controller. It is plain data
// with the files' contents in it, so that prte can hand it to the process that
// it leaves in the background.
type plan struct {
	// Config has no Log yet; Verbose and Quiet choose it.
	Config  controller.Config
	Verbose int
	Quiet   bool

	ReportURI, ReportPid string
	EventLog             string
	Progress             bool
	SetSid               bool
	Keepalive            string
	// Timeout, if positive, bounds the forming of the DVM, and the whole life of
	// a persistent one.
	Timeout time.Duration
	// BatchJobs are those with which a persistent DVM ends.
	BatchJobs []batchend.Signs
}

func newPlan(tool cmdline.Tool, cmd *cmdline.Command) (*plan, error) {
	config, err := configure(cmd)
	config.Tool = tool.String()
	switch {
	case tool != cmdline.Prterun:
		config.Purpose = wire.Persistent
	case cmd.Job.Recover || cmd.Job.Retries > 0 || cmd.Tasks.File != "":
		config.Purpose = wire.OneRun
	default:
		config.Purpose = wire.OneJob
	}
	config.Devices = slices.ContainsFunc(cmd.Job.Apps, func(app api.App) bool {
		// The controller refuses a bad one.
		policy, _ := place.ParsePolicy(app.MapBy, "", "", app.MapFile.Name, app.MapFile.Data)
		return policy.NeedsDevices()
	})
	p := &plan{
		Config: config, Verbose: cmd.Verbose, Quiet: cmd.Quiet, ReportURI: cmd.ReportURI, ReportPid: cmd.ReportPid,
		Progress: cmd.Display.Progress, SetSid: cmd.Form.SetSid, Keepalive: cmd.Form.Keepalive,
		Timeout: cmp.Or(cmd.Job.SpawnTimeout, cmd.Job.Timeout), EventLog: cmd.Form.Log,
	}
	if level := cmd.Params.Number(params.Verbose); level >= 10 {
		p.Verbose = max(p.Verbose, 2)
	} else if level >= 1 {
		p.Verbose = max(p.Verbose, 1)
	}
	return p, err
}

// configure turns a command's options and parameters into a controller's.
func configure(cmd *cmdline.Command) (controller.Config, error) {
	launch, err := launchparams.Read(cmd)
	form := &cmd.Form
	r := reader{Set: &cmd.Params, err: err}
	c := controller.Config{
		Hosts:          form.Hosts,
		DefaultHosts:   form.DefaultHosts,
		Resources:      form.Resources,
		Features:       form.Features,
		Exclude:        form.Exclude,
		KeyFile:        form.KeyFile,
		Rejoin:         form.Rejoin,
		Journal:        form.Journal,
		ControllerWait: form.ControllerWait,
		Env:            form.Env,
		Topologies:     form.Topologies,
		TopologyFile:   form.TopologyFile,
		DebugDaemons:   form.DebugDaemons,
		DoNotLaunch:    cmd.Job.DoNotLaunch,

		MaxDaemons:    r.Number(params.MaxDaemons),
		DefaultSlots:  r.Text(params.DefaultSlots),
		MapBy:         r.Text(params.MapBy),
		RankBy:        r.Text(params.RankBy),
		BindTo:        r.Text(params.BindTo),
		ExecAgent:     r.words(params.ExecAgent),
		Launcher:      launch.Launcher,
		Allocator:     launch.Allocator,
		LaunchAgent:   r.words(params.LaunchAgent),
		SSH:           launch.SSH,
		SlurmArgs:     launch.SlurmArgs,
		ManagerArgs:   launch.ManagerArgs,
		LaunchTimeout: launch.Timeout,
		Radix:         r.Number(params.Radix),
		NoTreeSpawn:   r.Bool(params.SSHNoTreeSpawn, false),
		Broadcast:     max(r.Number(params.FenceBroadcast), 1), // in which nothing fits
		LinkTimeout:   r.Seconds(params.LinkTimeout),
		Network:       controller.Network{Include: launch.SSH.Include, Exclude: launch.SSH.Exclude, Ports: launch.SSH.Ports},
		NoClaims:      !r.Bool(params.ClaimCores, true),
		ClaimScope:    r.Text(params.ClaimScope),
		SysfsRoot:     r.path(params.SysfsRoot),
		LocalTmpDir:   cmp.Or(r.path(params.LocalTmpDir), r.path(params.TmpDir)),
		RemoteTmpDir:  cmp.Or(r.path(params.RemoteTmpDir), r.path(params.TmpDir)),
	}
	if _, given := r.Lookup(params.LaunchHere); given {
		here := r.Bool(params.LaunchHere, false)
		c.LaunchHere = &here
	}
	if place.MapFileName(c.MapBy) != "" {
		c.MapBy = "" // It is in the job, and would not fit the jobs that that spawns.
	}
	if _, given := r.Lookup(params.LaunchAgent); given && len(c.LaunchAgent) == 0 {
		r.check(params.LaunchAgent, errors.New("the launch agent is empty; name the daemon's command, or leave it out"))
	} else if !given && form.Prefix != "" && !isForeign(form.Prefix) {
		c.LaunchAgent = []string{filepath.Join(form.Prefix, "bin", "prted")}
	}
	return c, r.err
}

// isForeign reports whether an MPI or PRRTE is installed under prefix. Scripts
// give such a prefix for the sake of its libraries; its prted is not ours.
func isForeign(prefix string) bool {
	for _, program := range []string{"ompi_info", "prte_info", "mpichversion"} {
		if _, err := os.Stat(filepath.Join(prefix, "bin", program)); err == nil {
			return true
		}
	}
	return false
}

// A reader reads parameters, and keeps the first fault.
type reader struct {
	*params.Set
	err error
}

func (r *reader) check(id params.ID, err error) {
	if err != nil && r.err == nil {
		r.err = fmt.Errorf("parameter %s: %w", id.Name(), err)
	}
}

func (r *reader) words(id params.ID) []string {
	words, err := shell.Split(r.Text(id))
	r.check(id, err)
	return words
}

// path is absolute, since daemons start in other folders.
func (r *reader) path(id params.ID) string {
	if r.Text(id) == "" {
		return ""
	}
	path, err := filepath.Abs(r.Text(id))
	r.check(id, err)
	return path
}
