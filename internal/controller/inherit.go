package controller

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/goprte/goprte/client"
	"github.com/goprte/goprte/internal/api"
	"github.com/goprte/goprte/internal/resource/hostfile"
	"github.com/goprte/goprte/internal/resource/idset"
	"github.com/goprte/goprte/internal/resource/rset"
	"github.com/goprte/goprte/internal/transport/role"
	"github.com/goprte/goprte/plm"
	"github.com/goprte/goprte/ras"
)

// inherit returns the share of the job whose rank started this process, or nil if
// none did or the user named hosts. A launcher that is set has no say in this, since
// a site sets one for every run.
func (s *setup) inherit() []ras.Node {
	job := os.Getenv(api.JobVar)
	if job == "" || len(s.Hosts) > 0 || s.DoNotLaunch {
		return nil
	}
	ctx, cancel := context.WithTimeout(context.Background(), s.state.LaunchTimeout)
	defer cancel()
	var share []api.Holding
	parent, err := client.Dial(ctx, job)
	if err == nil {
		if share, err = parent.Share(ctx); err != nil {
			parent.Close()
		}
	}
	if err != nil {
		s.Log.Warn(fmt.Sprintf("%s is set, but this DVM cannot run within that job: %v", api.JobVar, err))
		return nil
	}

	r := &rset.R{Nodes: make([]rset.Node, len(share))}
	nodes := make([]ras.Node, len(share))
	for i, h := range share {
		nodes[i] = ras.Node{Host: hostfile.Host{Name: h.Node, Slots: h.Slots}, OnlyGPUs: h.GPUs, Promise: &r.Nodes[i]}
		r.Nodes[i] = rset.Node{
			Rank: i, Name: h.Node, Cores: idset.First(h.Cores), GPUs: idset.Of(h.GPUNumbers...),
			Properties: slices.DeleteFunc(h.Properties, func(p string) bool { return strings.HasPrefix(p, "+") }),
		}
	}
	s.enclosing, s.state.Resources, s.state.Closed = parent, r, true
	return nodes
}

// A nested launcher starts daemons as a job within the enclosing one, so that
// they have just its CPUs and devices, and end with it.
type nested struct {
	parent *client.Client
	daemon plm.Daemon
	// jobs counts the goroutines that follow those jobs.
	jobs sync.WaitGroup
}

// runOrBorrow runs our executable where the node has it, and otherwise that of the
// node's daemon, which may have been sent there.
const runOrBorrow = `[ -x "$0" ] && exec "$0" "$@"; exec "/proc/$PPID/exe" "$@"`

func (l *nested) Launch(ctx context.Context, plan plm.Plan, r plm.Reporter) {
	app := api.App{
		Command: slices.Concat([]string{"/bin/sh", "-c", runOrBorrow, l.daemon.Executable}, l.daemon.Args,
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
