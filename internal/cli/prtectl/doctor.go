package prtectl

import (
	"cmp"
	"context"
	"os"
	"os/signal"
	"strings"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"github.com/goprte/goprte/internal/api"
	"github.com/goprte/goprte/internal/cli/cmdline"
	"github.com/goprte/goprte/internal/cli/command"
	"github.com/goprte/goprte/internal/cli/doctor"
	"github.com/goprte/goprte/internal/cli/launchparams"
	"github.com/goprte/goprte/internal/launch/registry"
	"github.com/goprte/goprte/internal/resource/hostfile"
	"github.com/goprte/goprte/internal/resource/localhost"
	"github.com/goprte/goprte/plm"
	"github.com/goprte/goprte/ras"
)

func (t *tool) doctor() *cobra.Command {
	verb := &cobra.Command{
		Use: "doctor [prterun's options] [PROGRAM]", Short: "Check hosts before a run",
		Long: "Check hosts before a run: login, host key, architecture, a place for the daemon, the working directory,\n" +
			"limits, connections between hosts and, given PROGRAM, that it and its libraries are there and which MPI\n" +
			"it uses. Exit 1 if there is a fault.\n\n" +
			"Put doctor in place of prterun in the command that fails. It heeds --host, --hostfile, --wdir and the\n" +
			"launcher's parameters, and checks the allocation's nodes, or this one, if none is named.",
		// The options are prterun's, in prterun's grammar.
		DisableFlagParsing: true, DisableFlagsInUseLine: true,
	}
	verb.RunE = t.local(func(ctx context.Context, args []string) error {
		dir, _ := os.Getwd() // The doctor reports a folder that is not there.
		cmd, err := cmdline.Parse(cmdline.Invocation{
			Tool: cmdline.Prterun, Name: "prterun", Args: args, Env: os.Environ(), Dir: dir, ProgramOptional: true,
		})
		if err != nil {
			return command.Usage(err)
		} else if cmd.Print != "" {
			return verb.Help()
		}
		for _, warning := range cmd.Params.Warnings {
			t.con.Notef("warning: %s", warning)
		}
		config, err := doctorConfig(cmd)
		if err != nil {
			return command.Usage(err)
		}
		return t.examine(ctx, config, cmd.Display.JSON)
	})
	return verb
}

func (t *tool) examine(ctx context.Context, config doctor.Config, asJSON bool) error {
	ctx, stop := signal.NotifyContext(ctx, syscall.SIGINT, syscall.SIGTERM)
	defer stop()
	report, err := doctor.Run(ctx, config)
	switch {
	case err != nil:
		return err
	case asJSON:
		err = t.printJSON(report)
	default:
		err = report.WriteTable(t.con.Stdout)
	}
	if err == nil && !report.OK {
		return command.Silent(api.StatusFailure)
	}
	return err
}

func doctorConfig(cmd *cmdline.Command) (c doctor.Config, err error) {
	launch, err := launchparams.Read(cmd)
	if err != nil {
		return c, err
	}
	c.SSH = launch.SSH
	if apps := cmd.Job.Apps; len(apps) > 0 {
		c.Dir = apps[0].Dir
		if len(apps[0].Command) > 0 {
			c.Program = apps[0].Command[0]
		}
	}
	self, _ := os.Hostname() // The other names do without.
	names := localhost.New(self)
	names.Complete() // The hosts are examined side by side.
	alloc, err := registry.Allocation(os.Getenv, launch.Allocator)
	if err != nil {
		return c, err
	}
	if alloc != nil {
		names.Adopt(alloc.Names())
		names.List = append(names.List, cmp.Or(alloc.Self, self))
	}
	c.IsLocal = names.Has
	launcher, _, err := registry.Choose(os.Getenv, launch.Launcher, alloc)
	switch {
	case err != nil:
		return c, err
	case launcher == "local":
		c.IsLocal = func(string) bool { return true }
	case launcher != "ssh":
		c.Manager = &doctor.Manager{
			Launcher: launcher, Timeout: cmp.Or(launch.Timeout, time.Minute),
			Include: c.SSH.Include, Exclude: c.SSH.Exclude, Ports: c.SSH.Ports,
			Options: registry.Options{
				Allocation: alloc, SlurmArgs: launch.SlurmArgs, Args: launch.ManagerArgs, Concurrency: c.SSH.Concurrency,
			},
		}
	}
	c.Hosts, err = hostsToCheck(cmd, alloc)
	return c, err
}

// hostsToCheck returns the hosts that the command would run on.
func hostsToCheck(cmd *cmdline.Command, alloc *ras.Allocation) (targets []plm.Target, err error) {
	var granted ras.Pool[*ras.Grant]
	if alloc != nil {
		for i, grant := range alloc.Nodes {
			granted.Add(&alloc.Nodes[i], &ras.Node{Host: hostfile.Host{Name: grant.Name}})
		}
	}
	seen := map[string]bool{}
	add := func(target plm.Target) {
		// A manager knows a node only by its own name for it.
		if grant, found := granted.Find(target.Node); found {
			target.Node = grant.Name
			target.Allocation = grant.Job
		}
		if key := strings.ToLower(target.Node); !seen[key] {
			seen[key] = true
			targets = append(targets, target)
		}
	}
	named := cmd.Form.Hosts
	if len(named) == 0 {
		if alloc != nil {
			for _, node := range alloc.Nodes {
				add(plm.Target{Node: node.Name})
			}
			return targets, nil
		}
		named = []api.Hosts{cmd.Form.DefaultHosts}
	}
	for _, hosts := range named {
		entries, err := api.SelectHosts(hosts)
		if err != nil {
			return nil, err
		}
		merged, err := hostfile.Merge(entries)
		if err != nil && !hosts.Empty() {
			return nil, err
		}
		for _, host := range merged {
			add(plm.Target{Node: host.Name, User: host.User, Port: host.Port})
		}
	}
	if len(targets) == 0 {
		add(plm.Target{Node: "localhost"})
	}
	return targets, nil
}
