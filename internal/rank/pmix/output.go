package pmix

import (
	"slices"
	"time"

	"github.com/goprte/goprte/client"
	"github.com/goprte/goprte/internal/api"
	"github.com/goprte/goprte/internal/output"
	"github.com/goprte/goprte/internal/rank/pmix/pack"
)

const (
	// The bits of pmix_iof_channel_t.
	channelStdout = 2
	channelStderr = 4

	// maxUnclaimed is how much of a job's output is kept for a later pull.
	maxUnclaimed = 1 << 20
	// maxEnded is for how many jobs that is kept after their end.
	maxEnded = 16
)

func channelOf(s api.Stream) uint64 {
	if s == api.Stderr {
		return channelStderr
	}
	return channelStdout
}

// A forwarder sends a peer the output of the jobs that it follows.
type forwarder struct {
	jobs     map[string]*followed
	ended    []string // those of jobs that are kept only for their output
	told     []string // the latest jobs whose ends the peer has had
	pulls    []pull
	lastPull uint64
}

// A followed job has a goroutine, which ends with the job or the connection.
type followed struct {
	*client.Job
	// channels are sent without a pull, for the library to print.
	channels  uint64
	style     api.Style
	unclaimed []*api.Output
	size      int // of unclaimed
}

type pull struct {
	procs            []pack.Proc
	channels         uint64
	ours, peerHandle uint64
}

func (p pull) wants(o *api.Output) bool {
	return p.channels&channelOf(o.Stream) != 0 && slices.ContainsFunc(p.procs, func(proc pack.Proc) bool {
		return (proc.Namespace == "" || proc.Namespace == o.Job) && (proc.Rank > pack.MaxRank || int(proc.Rank) == o.Rank)
	})
}

// startFollowing notes a job that the peer spawned with these directives.
func (c *conn) startFollowing(job *client.Job, directives pack.Infos) *followed {
	f := &followed{Job: job}
	for key, channel := range map[string]uint64{"pmix.fwd.stdout": channelStdout, "pmix.fwd.stderr": channelStderr} {
		if v, given := directives.Get(key); c.job == nil && (!given || v.Bool()) {
			f.channels |= channel
		}
	}
	if c.version.expectsTaggedOutput() {
		f.style = styleOf(directives)
	}
	c.remember(f)
	return f
}

func styleOf(directives pack.Infos) api.Style {
	style := api.Style{Timestamp: directives.Flag("pmix.iof.ts"), XML: directives.Flag("pmix.iof.xml")}
	switch {
	case directives.Flag("pmix.iof.tagfull"):
		style.Tag = api.TagFullName
	case directives.Flag("pmix.iof.tagdet"):
		style.Tag = api.TagDetailed
	case directives.Flag("pmix.iof.tag"):
		style.Tag = api.TagJob
	case directives.Flag("pmix.iof.rank"):
		style.Tag = api.TagRank
	}
	return style
}

// remember returns the job of that name that is followed: f, unless there was one.
func (c *conn) remember(f *followed) *followed {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.forwarder.jobs == nil {
		c.forwarder.jobs = map[string]*followed{}
	}
	if c.forwarder.jobs[f.ID] == nil {
		c.forwarder.jobs[f.ID] = f
	}
	return c.forwarder.jobs[f.ID]
}

// stopFollowing forgets a job, unless it has output that a pull may yet claim.
func (c *conn) stopFollowing(f *followed) {
	c.mu.Lock()
	defer c.mu.Unlock()
	fw := &c.forwarder
	if len(f.unclaimed) == 0 {
		delete(fw.jobs, f.ID)
	} else if fw.ended = append(fw.ended, f.ID); len(fw.ended) > maxEnded {
		delete(fw.jobs, fw.ended[0])
		fw.ended = fw.ended[1:]
	}
}

// attach follows a job that somebody else spawned, unless it is followed.
func (c *conn) attach(namespace string) (*followed, error) {
	c.mu.Lock()
	f := c.forwarder.jobs[namespace]
	c.mu.Unlock()
	if f != nil {
		return f, nil
	}
	job, err := c.client().Attach(c.ctx, namespace)
	if err != nil {
		return nil, err
	}
	if f = c.remember(&followed{Job: job}); f.Job != job {
		job.Close()
		return f, nil
	}
	c.following(func() {
		defer job.Close()
		c.follow(f, nil)
	})
	return f, nil
}

// follow passes on a job's output and events until it ends. A peer that reads
// slowly slows the job.
func (c *conn) follow(f *followed, early []client.Update) {
	defer c.stopFollowing(f)
	for _, update := range early {
		c.passOn(f, update)
	}
	for {
		c.stream.Wait()
		update, err := f.Next(c.ctx)
		if err != nil {
			return
		}
		c.passOn(f, update)
	}
}

func (c *conn) passOn(f *followed, update client.Update) {
	switch e, result := update.Event, update.Result; {
	case update.Output != nil:
		c.mu.Lock()
		defer c.mu.Unlock()
		if o := update.Output; !c.forward(f, o) && f.size < maxUnclaimed {
			f.unclaimed = append(f.unclaimed, o)
			f.size += len(o.Data) + 64
		}
	case e != nil && e.Job == f.ID && e.Type == api.EventLaunchComplete:
		c.deliver(aboutJob(eventJobStart, e.Job), true)
		c.deliver(aboutJob(eventLaunchComplete, e.Job), true)
	case e != nil && e.Job == f.ID && e.Type == api.EventFailedToLaunch:
		c.deliver(aboutJob(statusFailedToLaunch, e.Job, pack.KV(keyText, pack.Text(e.Message))), true)
	case result != nil:
		c.tellEnd(f.ID, result)
	}
}

// forward sends output to whatever wants it, and reports whether anything did.
// The caller holds c.mu.
func (c *conn) forward(f *followed, o *api.Output) (sent bool) {
	source := pack.Proc{Namespace: o.Job, Rank: uint32(o.Rank)}
	channel := channelOf(o.Stream)
	for _, p := range c.forwarder.pulls {
		if p.wants(o) {
			c.sendOutput(source, channel, p.peerHandle, o.Data)
			sent = true
		}
	}
	if !sent && f.channels&channel != 0 {
		c.sendOutput(source, channel, 0, output.Format(nil, f.style, o, time.Now()))
		sent = true
	}
	return sent
}

func (c *conn) sendOutput(source pack.Proc, channel, handle uint64, data []byte) {
	var w pack.Writer
	w.One().Proc(source).One().Uint(channel).One().Uint(handle).Infos(nil).One().Blob(data)
	c.sendUnasked(tagOutput, w.Bytes())
}

func (c *conn) pullOutput(r *request) {
	p := pull{procs: r.Procs()}
	r.Infos() // they say how the library should buffer and print
	p.channels = r.One().Uint()
	p.peerHandle = r.One().Uint()
	if r.malformed() {
		return
	}
	c.background(func() {
		for _, proc := range p.procs {
			if proc.Namespace == "" {
				continue
			}
			if _, err := c.attach(proc.Namespace); err != nil {
				r.finish(statusOfError(err))
				return
			}
		}
		c.mu.Lock()
		defer c.mu.Unlock()
		fw := &c.forwarder
		fw.lastPull++
		p.ours = fw.lastPull
		fw.pulls = append(fw.pulls, p)
		r.reply(statusOK.begin().One().Uint(p.ours))
		for _, f := range fw.jobs {
			f.unclaimed = slices.DeleteFunc(f.unclaimed, func(o *api.Output) bool { return c.forward(f, o) })
		}
	})
}

func (c *conn) stopPulling(r *request) {
	r.Infos()
	handle := r.One().Uint()
	if r.malformed() {
		return
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.forwarder.pulls = slices.DeleteFunc(c.forwarder.pulls, func(p pull) bool { return p.ours == handle })
	r.finish(statusOK)
}
