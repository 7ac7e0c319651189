package controller

import (
	"context"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/goprte/goprte/client"
	"github.com/goprte/goprte/internal/api"
	"github.com/goprte/goprte/internal/resource/hostfile"
	"github.com/goprte/goprte/internal/resource/idset"
	"github.com/goprte/goprte/internal/resource/rset"
	"github.com/goprte/goprte/ras"
)

// inherit returns the share of the job whose rank started this process, or nil if
// none did or the user named hosts. A launcher that is set has no say in this, since
// a site sets one for every run.
func (s *setup) inherit() []ras.Node {
	job := os.Getenv(api.JobVar)
	if job == "" || len(s.Hosts) > 0 || s.DoNotLaunch || s.Singleton {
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
	s.enclosing = parent
	s.state.Enclosing = job
	// The job has claimed these cores for us, and for any other runs within it.
	s.state.Settings.ClaimScope += "\x00" + job
	s.state.Resources = r
	s.state.Closed = true
	return nodes
}
