package pmix

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"sync"
	"time"

	"github.com/goprte/goprte/internal/api"
	"github.com/goprte/goprte/internal/rank/pmix/pack"
	"github.com/goprte/goprte/internal/rank/spawn"
	"github.com/goprte/goprte/internal/transport/wire"
)

// A Debugger is a tool that has started this process as its launcher, which the PMIx
// Standard calls an indirect launch. We dial it, as a client would its server, and learn
// what it wants of the job. It then turns that connection round, and takes us for its
// server. We relay between it and a daemon's, and keep only what concerns the launcher.
//
// Two goroutines, one for each way, run from Relay until either connection ends.
type Debugger struct {
	tool, server *dialled
	self         wire.Proc
	directives   pack.Infos
	// early has what the tool asked before there was a server.
	early []frame

	// reading starts the one goroutine that reads from the tool.
	reading  sync.Once
	release  func()
	released chan struct{}
	gone     chan struct{}

	mu  sync.Mutex
	job string // the launcher's own
	// spawns has the tags of the tool's spawns that are not answered, and live the jobs
	// that they started whose ends it has yet to be sent.
	spawns  map[uint32]bool
	live    map[string]bool
	changed chan struct{}
}

// Our own requests have tags that a library, which counts from 100, does not reach.
const (
	tagJobInfo = 1<<31 - 2 + iota
	tagRegistration
)

// CallDebugger connects to the tool at uri.
func CallDebugger(ctx context.Context, uri string) (*Debugger, error) {
	d := &Debugger{
		self: launcherName(), released: make(chan struct{}), gone: make(chan struct{}),
		spawns: map[uint32]bool{}, live: map[string]bool{}, changed: make(chan struct{}, 1),
	}
	d.release = sync.OnceFunc(func() { close(d.released) })
	var err error
	d.tool, err = dial(ctx, uri, &hello{kind: kindSpawnedLauncher, name: d.self, version: parseVersion(Version)})
	if err != nil {
		return nil, err
	}
	d.tool.write(tagJobInfo, new(pack.Writer).One().Byte(byte(cmdReq)).Bytes())
	f, err := d.tool.read()
	for ; err == nil && f.tag != tagJobInfo; f, err = d.tool.read() {
		d.early = append(d.early, f)
	}
	if err == nil {
		d.directives, err = launchDirectives(f.body)
	}
	if err != nil {
		d.tool.Close()
		return nil, fmt.Errorf("it did not say what to launch: %w", err)
	}
	// A tool that has not made us its server tells us only of what we have registered for.
	d.tool.write(tagRegistration, registration(wire.NotifyDebuggerRelease))
	return d, d.tool.SetDeadline(time.Time{})
}

func registration(code status) []byte {
	return new(pack.Writer).One().Byte(byte(cmdRegEvents)).List(1).Int(int64(code)).Infos(nil).Bytes()
}

// Direct changes a job as the tool has asked.
func (d *Debugger) Direct(spec *api.Spec) error {
	t := translation{Request: &spawn.Request{Spec: *spec}, forTool: true}
	infos := d.directives
	for i := range t.Spec.Apps {
		if err := t.apply(&t.Spec.Apps[i], infos); err != nil {
			return err
		}
		infos = perApp(infos)
	}
	*spec = t.Spec
	return nil
}

// Relay connects the tool to the server at uri, and returns once it has released the launcher.
func (d *Debugger) Relay(ctx context.Context, uri string) error {
	library := parseVersion(cmp.Or(os.Getenv("PMIX_VERSION"), Version)) // The tool's has told us that.
	server, err := dial(ctx, uri, &hello{kind: kindNamedLauncher, name: d.tool.server, version: library})
	if err != nil {
		return err
	}
	_ = server.SetDeadline(time.Time{}) // If the socket is closed, its reader says so.
	server.write(tagRegistration, registration(eventJobEnd))
	d.reading.Do(func() {
		d.server = server
		go d.relayRequests()
		go d.relayReplies()
	})
	return d.awaitRelease(ctx)
}

// Close comes before the launcher exits. If that has failed before its release, it turns
// down the tool's requests until then, or until ctx ends: libpmix would wait for ever for
// a server that left before it was asked anything.
func (d *Debugger) Close(ctx context.Context) {
	d.reading.Do(func() { go d.relayRequests() })
	_ = d.awaitRelease(ctx) // There is a failure to report already.
	d.tool.Close()
}

func (d *Debugger) awaitRelease(ctx context.Context) error {
	select {
	case <-d.released:
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	case <-d.gone:
	}
	select {
	case <-d.released:
		return nil
	default:
		return errors.New("it left without releasing the launcher")
	}
}

func (d *Debugger) relayRequests() {
	defer close(d.gone)
	if d.server != nil {
		defer d.server.Close()
	}
	for _, f := range d.early {
		d.fromTool(f)
	}
	for f, err := d.tool.read(); err == nil; f, err = d.tool.read() {
		d.fromTool(f)
	}
}

func (d *Debugger) fromTool(f frame) {
	r := pack.NewReader(f.body)
	switch cmd := command(r.One().Byte()); {
	case f.tag == tagRegistration || f.tag == tagOutput:
		return
	case f.tag == tagEvent:
		if r.One().Int() == wire.NotifyDebuggerRelease {
			d.release()
		}
		return
	case cmd == cmdNotify && d.releasesUs(r):
		d.tool.write(f.tag, statusOK.begin().Bytes())
		d.release()
		return
	case d.server == nil && cmd == cmdRegEvents:
		d.tool.write(f.tag, statusOK.begin().Bytes())
		return
	case d.server == nil:
		d.tool.write(f.tag, statusUnreachable.begin().Bytes())
		return
	case cmd == cmdSpawnNB:
		d.mu.Lock()
		d.spawns[f.tag] = true
		d.mu.Unlock()
	}
	d.server.write(f.tag, f.body)
}

// releasesUs reads the rest of a request to notify. A release for all is ours only once,
// since it would otherwise let go the ranks that we have yet to start.
func (d *Debugger) releasesUs(r *pack.Reader) bool {
	code := r.One().Int()
	r.One().Byte()
	targets, given := r.Infos().Get("pmix.evrange")
	isUs := func(p pack.Proc) bool { return p.Namespace == d.self.Job }
	select {
	case <-d.released:
		return code == wire.NotifyDebuggerRelease && given && slices.ContainsFunc(targets.Procs(), isUs)
	default:
		return code == wire.NotifyDebuggerRelease
	}
}

func (d *Debugger) relayReplies() {
	for f, err := d.server.read(); err == nil; f, err = d.server.read() {
		if f.tag != tagRegistration {
			d.fromServer(f)
		}
	}
}

func (d *Debugger) fromServer(f frame) {
	r := pack.NewReader(f.body)
	ended := ""
	if f.tag == tagEvent {
		r.One().Byte()
		if status(r.One().Int()) == eventJobEnd {
			ended = r.One().Proc().Namespace
		}
	}
	d.mu.Lock()
	ours := ended != "" && ended == d.job
	d.mu.Unlock()
	if !ours { // Ended tells of that, after the job's output.
		d.tool.write(f.tag, f.body)
	}

	d.mu.Lock()
	defer d.mu.Unlock()
	if d.spawns[f.tag] && status(r.One().Int()) == statusOK {
		d.live[r.One().Text()] = true
	}
	delete(d.spawns, f.tag)
	delete(d.live, ended)
	select {
	case d.changed <- struct{}{}:
	default:
	}
}

// Launched tells the tool that the job's ranks have started.
func (d *Debugger) Launched(job string) {
	d.mu.Lock()
	d.job = job
	d.mu.Unlock()
	d.tell(aboutJob(eventJobStart, job))
	d.tell(aboutJob(eventLaunchComplete, job))
}

// Ended tells the tool how the job fared.
func (d *Debugger) Ended(result *api.Result) { d.tell(jobEnd(result.Job, result)) }

func (d *Debugger) tell(ev event) { d.tool.write(tagEvent, eventMessage(ev.code, ev.source, ev.infos)) }

// Finish waits for the jobs that the tool has spawned, such as its daemons, and for their
// output to reach it. The end of ctx or of the tool cuts that short.
func (d *Debugger) Finish(ctx context.Context) {
	for {
		d.mu.Lock()
		idle := len(d.spawns)+len(d.live) == 0
		d.mu.Unlock()
		if idle {
			return
		}
		select {
		case <-d.changed:
		case <-d.gone:
			return
		case <-ctx.Done():
			return
		}
	}
}
