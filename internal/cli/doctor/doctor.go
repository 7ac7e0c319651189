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
	// Dir is the ranks' working directory. The default is ours.
	Dir string
	// Program is what the ranks would run, or empty. Like them, the probes look
	// for it and its libraries with our PATH and LD_LIBRARY_PATH.
	Program string
}

// A patient is one host under examination.
type patient struct {
	target  plm.Target
	local   bool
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
	remote, err := ssh.New(probe, c.SSH)
	if err != nil {
		return Report{}, err
	}
	defer remote.Close()
	here := local.New(probe)
	defer here.Close()

	patients := admit(ctx, c, remote, here)
	defer each(patients, (*patient).discharge)
	request := examination{Dir: c.Dir, Program: c.Program, Path: os.Getenv("PATH"), LibraryPath: os.Getenv("LD_LIBRARY_PATH")}
	each(patients, func(p *patient) {
		if p.ask(ctx, request, &p.facts) {
			p.results = append(p.results, p.facts.Results...)
		}
	})
	compareMPI(patients)
	tryConnections(ctx, patients)
	return summarize(patients), ctx.Err()
}

// each runs f, side by side, for the patients whose probe is up.
func each(patients []*patient, f func(*patient)) {
	var all sync.WaitGroup
	for _, p := range patients {
		if p.link != nil {
			all.Go(func() { f(p) })
		}
	}
	all.Wait()
}

// An arrival is a launcher's word on one target, whose vpid indexes the patients.
type arrival struct {
	vpid plm.Vpid
	link io.ReadWriteCloser
	err  error
}

type reporter chan arrival

func (r reporter) Connected(t plm.Target, link io.ReadWriteCloser) {
	r <- arrival{vpid: t.Vpid, link: link}
}

func (r reporter) Failed(targets []plm.Target, err error) {
	for _, t := range targets {
		r <- arrival{vpid: t.Vpid, err: err}
	}
}

// admit starts the probes, and records how far each launch got.
func admit(ctx context.Context, c Config, remote, here plm.Launcher) (patients []*patient) {
	var far, near plm.Plan
	for i, t := range c.Hosts {
		t.Vpid = plm.Vpid(i)
		p := &patient{target: t, local: c.IsLocal != nil && c.IsLocal(t.Node)}
		if patients = append(patients, p); p.local {
			near.Targets = append(near.Targets, t)
		} else {
			far.Targets = append(far.Targets, t)
		}
	}
	arrivals := make(reporter, len(patients))
	remote.Launch(ctx, far, arrivals)
	here.Launch(ctx, near, arrivals)
	for range patients {
		select {
		case a := <-arrivals:
			patients[a.vpid].arrive(a)
		case <-ctx.Done():
			return patients
		}
	}
	return patients
}

func (p *patient) arrive(a arrival) {
	if a.err == nil {
		p.link, p.replies = a.link, json.NewDecoder(a.link)
		if p.local {
			p.results = append(p.results, passed(CheckLogin, "this machine needs none"))
		} else {
			p.results = append(p.results, passed(CheckLogin, ""), passed(CheckHostKey, ""))
		}
		return
	}
	failure, ok := errors.AsType[*deploy.Error](a.err)
	if !ok {
		failure = &deploy.Error{Stage: deploy.Start, Reason: a.err.Error()}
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
	if check != CheckLogin && check != CheckHostKey && !p.local {
		p.results = append(p.results, passed(CheckLogin, ""), passed(CheckHostKey, ""))
	}
	p.results = append(p.results, failed(check, anonymous(failure.Reason, p.target.Node), failure.Remedy))
}

// ask puts one question to the probe. If no answer comes, that is a fault, and
// the last question.
func (p *patient) ask(ctx context.Context, question, answer any) bool {
	ctx, cancel := context.WithTimeoutCause(ctx, answerFor, fmt.Errorf("no answer within %v", answerFor))
	defer cancel()
	link := p.link
	defer context.AfterFunc(ctx, func() { link.Close() })()
	err := json.NewEncoder(link).Encode(question)
	if err == nil {
		err = p.replies.Decode(answer)
	}
	if err == nil {
		return true
	}
	if ctx.Err() != nil {
		err = context.Cause(ctx)
	}
	p.results = append(p.results, failed(CheckDaemon, "the probe stopped: "+err.Error(),
		"Look for a file system that hangs on the host."))
	p.discharge()
	return false
}

func (p *patient) discharge() {
	p.link.Close()
	p.link = nil
}

// compareMPI faults the hosts whose program would load another MPI than most.
func compareMPI(patients []*patient) {
	count, usual := map[string]int{}, ""
	for _, p := range patients {
		if mpi := p.facts.MPI; mpi != "" {
			if count[mpi]++; count[mpi] > count[usual] {
				usual = mpi
			}
		}
	}
	for _, p := range patients {
		switch p.facts.MPI {
		case "":
		case usual:
			p.results = append(p.results, passed(CheckMPI, usual))
		default:
			p.results = append(p.results, failed(CheckMPI, p.facts.MPI+", but other hosts have "+usual,
				"Install the same MPI on every host, or set LD_LIBRARY_PATH to one that they share."))
		}
	}
}
