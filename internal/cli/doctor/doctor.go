// Package doctor answers "why does my launch not work?" before the launch.
//
// It starts a probe on each host through the real launcher, so whatever would
// stop a daemon stops the probe, with the same words. The probe is the running
// executable in another role: its main must call Probe when the first argument
// is ProbeFlag.
package doctor

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"sync"
	"time"

	"github.com/goprte/goprte/internal/build"
	"github.com/goprte/goprte/internal/launch/deploy"
	"github.com/goprte/goprte/plm"
	"github.com/goprte/goprte/plm/local"
	"github.com/goprte/goprte/plm/ssh"
)

const (
	// answerFor bounds each of a probe's answers. A dead file server can stall one.
	answerFor = 30 * time.Second
	// maxPeers is how many other hosts each one tries to reach.
	maxPeers = 32
)

// Config says what to examine.
type Config struct {
	Hosts []plm.Target
	// IsLocal tells the names of this machine, which need no login. It may be nil.
	IsLocal func(name string) bool
	SSH     ssh.Options
	// Manager, if set, starts the probes in place of ssh.
	Manager *Manager
	// Dir is the ranks' working directory. The default is ours.
	Dir string
	// Program is what the ranks would run, or empty. Like them, the probes look
	// for it and its libraries with our PATH and LD_LIBRARY_PATH.
	Program string
}

// A probedHost is one host that is being checked.
type probedHost struct {
	target  plm.Target
	local   bool
	manager string             // the launcher that reaches it, if that is not ssh
	link    io.ReadWriteCloser // nil if the probe did not start, or stopped answering
	replies *json.Decoder

	facts   facts
	results []result
}

// Run examines the hosts. What is wrong with them is in the report; an error
// means bad options, or that ctx ended.
func Run(ctx context.Context, c Config) (Report, error) {
	self, err := os.Executable()
	if err == nil && c.Dir == "" {
		c.Dir, err = os.Getwd()
	}
	if err != nil {
		return Report{}, err
	}
	probe := plm.Daemon{Executable: self, Args: []string{ProbeFlag, build.ID()}}
	var remote plm.Launcher
	if c.Manager != nil {
		remote, err = newDialIn(probe, c.Manager)
	} else {
		remote, err = ssh.New(probe, c.SSH)
	}
	if err != nil {
		return Report{}, err
	}
	defer remote.Close()
	here := local.New(probe)
	defer here.Close()

	hosts := startProbes(ctx, c, remote, here)
	defer each(hosts, (*probedHost).stopProbe)
	request := probeRequest{
		Dir:         c.Dir,
		Program:     c.Program,
		Path:        os.Getenv("PATH"),
		LibraryPath: os.Getenv("LD_LIBRARY_PATH"),
	}
	each(hosts, func(h *probedHost) {
		if h.ask(ctx, request, &h.facts) {
			h.results = append(h.results, h.facts.Results...)
		}
	})
	compareMPI(hosts)
	tryConnections(ctx, hosts)
	return summarize(hosts), ctx.Err()
}

// each runs f, side by side, for the hosts whose probe is up.
func each(hosts []*probedHost, f func(*probedHost)) {
	var all sync.WaitGroup
	for _, h := range hosts {
		if h.link != nil {
			all.Go(func() { f(h) })
		}
	}
	all.Wait()
}

// A launchResult is what a launcher says of one target, whose vpid indexes the hosts.
type launchResult struct {
	vpid plm.Vpid
	link io.ReadWriteCloser
	err  error
}

type reporter chan launchResult

func (r reporter) Connected(t plm.Target, link io.ReadWriteCloser) {
	r <- launchResult{vpid: t.Vpid, link: link}
}

func (r reporter) Failed(targets []plm.Target, err error) {
	for _, t := range targets {
		r <- launchResult{vpid: t.Vpid, err: err}
	}
}

// startProbes starts the probes, and records how far each launch got.
func startProbes(ctx context.Context, c Config, remote, here plm.Launcher) (hosts []*probedHost) {
	var far, near plm.Plan
	for i, t := range c.Hosts {
		t.Vpid = plm.Vpid(i)
		h := &probedHost{target: t, local: c.IsLocal != nil && c.IsLocal(t.Node)}
		if c.Manager != nil && !h.local {
			h.manager = c.Manager.Launcher
		}
		hosts = append(hosts, h)
		if h.local {
			near.Targets = append(near.Targets, t)
		} else {
			far.Targets = append(far.Targets, t)
		}
	}
	launched := make(reporter, len(hosts))
	remote.Launch(ctx, far, launched)
	here.Launch(ctx, near, launched)
	for range hosts {
		select {
		case r := <-launched:
			hosts[r.vpid].recordLaunch(r)
		case <-ctx.Done():
			return hosts
		}
	}
	return hosts
}

func (h *probedHost) recordLaunch(r launchResult) {
	if r.err == nil {
		h.link = r.link
		h.replies = json.NewDecoder(r.link)
		switch {
		case h.local:
			h.results = append(h.results, passed(CheckLogin, "this machine needs none"))
		case h.manager != "":
			h.results = append(h.results, passed(CheckLogin, "through "+h.manager))
		default:
			h.results = append(h.results, passed(CheckLogin, ""), passed(CheckHostKey, ""))
		}
		return
	}
	if h.manager != "" {
		remedy := "The launcher " + h.manager + " must be able to run prtectl there, and that to dial this host. " +
			"--launcher ssh does without."
		h.results = append(h.results, failed(CheckLogin, anonymous(r.err.Error(), h.target.Node), remedy))
		return
	}
	failure, ok := errors.AsType[*deploy.Error](r.err)
	if !ok {
		failure = &deploy.Error{Stage: deploy.Start, Reason: r.err.Error()}
	}
	check := CheckDaemon
	switch failure.Stage {
	case deploy.Reach, deploy.Login:
		check = CheckLogin
	case deploy.HostKey:
		check = CheckHostKey
	case deploy.Architecture:
		check = CheckArchitecture
	}
	if check != CheckLogin && check != CheckHostKey && !h.local {
		h.results = append(h.results, passed(CheckLogin, ""), passed(CheckHostKey, ""))
	}
	h.results = append(h.results, failed(check, anonymous(failure.Reason, h.target.Node), failure.Remedy))
}

// ask puts one question to the probe. If no answer comes, that is a fault, and
// the last question.
func (h *probedHost) ask(ctx context.Context, question, answer any) bool {
	ctx, cancel := context.WithTimeoutCause(ctx, answerFor, fmt.Errorf("no answer within %v", answerFor))
	defer cancel()
	link := h.link
	defer context.AfterFunc(ctx, func() { link.Close() })()
	err := json.NewEncoder(link).Encode(question)
	if err == nil {
		err = h.replies.Decode(answer)
	}
	if err == nil {
		return true
	}
	if ctx.Err() != nil {
		err = context.Cause(ctx)
	}
	h.results = append(h.results, failed(CheckDaemon, "the probe stopped: "+err.Error(),
		"Look for a file system that hangs on the host."))
	h.stopProbe()
	return false
}

func (h *probedHost) stopProbe() {
	h.link.Close()
	h.link = nil
}

// compareMPI faults the hosts whose program would load another MPI than most.
func compareMPI(hosts []*probedHost) {
	count := map[string]int{}
	usual := ""
	for _, h := range hosts {
		if mpi := h.facts.MPI; mpi != "" {
			count[mpi]++
			if count[mpi] > count[usual] {
				usual = mpi
			}
		}
	}
	for _, h := range hosts {
		switch h.facts.MPI {
		case "":
		case usual:
			h.results = append(h.results, passed(CheckMPI, usual))
		default:
			h.results = append(h.results, failed(CheckMPI, h.facts.MPI+", but other hosts have "+usual,
				"Install the same MPI on every host, or set LD_LIBRARY_PATH to one that they share."))
		}
	}
}
