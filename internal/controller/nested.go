package controller

import (
	"context"
	"errors"
	"os"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/goprte/goprte/client"
	"github.com/goprte/goprte/internal/api"
	"github.com/goprte/goprte/internal/transport/role"
	"github.com/goprte/goprte/plm"
)

// A nested launcher starts daemons as a job within the enclosing one, so that
// they have just its CPUs and devices, and end with it.
type nested struct {
	parent *client.Client
	daemon plm.Daemon
	// jobs counts the goroutines that follow those jobs.
	jobs sync.WaitGroup
}

// execOursOrParents runs our executable where the node has it, and otherwise that of the
// node's daemon, which may have been sent there.
const execOursOrParents = `[ -x "$0" ] && exec "$0" "$@"; exec "/proc/$PPID/exe" "$@"`

func (l *nested) Launch(ctx context.Context, plan plm.Plan, r plm.Reporter) {
	app := api.App{
		Command: slices.Concat([]string{"/bin/sh", "-c", execOursOrParents, l.daemon.Executable}, l.daemon.Args,
			[]string{"--launch", strconv.Itoa(int(plan.ID)), "--node-var", api.NodeVar}),
		Env: []api.EnvEdit{{Name: role.SecretVar, Value: l.daemon.Secret}},
	}
	for _, t := range plan.Targets {
		app.Hosts.Lists = append(app.Hosts.Lists, t.Node)
	}
	l.jobs.Go(func() {
		// With Recover, the loss of one daemon is this DVM's to deal with.
		job, err := l.parent.Spawn(ctx, &api.Spec{Name: "daemons", Apps: []api.App{app}, Within: true, Recover: true})
		if err == nil {
			defer job.Close()
			var result *api.Result
			if result, err = job.Wait(ctx, os.Stderr, os.Stderr); err == nil && result.Err != nil {
				err = result.Err
			}
		}
		r.Failed(plan.Targets, errors.Join(errors.New("the enclosing DVM could not run it"), err))
	})
}

func (l *nested) Close() {
	giveUp := time.AfterFunc(5*time.Second, func() { l.parent.Close() })
	l.jobs.Wait()
	giveUp.Stop()
	l.parent.Close()
}
