package pmix

import (
	"slices"
	"time"

	"github.com/goprte/goprte/internal/api"
	"github.com/goprte/goprte/internal/rank/pmix/pack"
	"github.com/goprte/goprte/internal/rank/store"
)

const keyAllAffected = "pmix.evaffected"

// aboutJob returns an event whose source and subject are a whole job.
func aboutJob(code status, job string, infos ...pack.Info) event {
	return event{code: code, source: wholeJob(job), infos: append(infos,
		pack.KV(keyAffected, pack.ProcValue(wholeJob(job))), pack.KV("pmix.nspace", pack.Text(job)),
		pack.KV(keyNonDefault, pack.Bool(true)),
		pack.KV("pmix.evtstamp", pack.Uint(pack.TypeTime, uint64(time.Now().Unix()))),
	)}
}

func jobEnd(job string, result *api.Result) event {
	var infos pack.Infos
	how := statusOK
	if result.Err != nil {
		infos = append(infos, pack.KV(keyText, pack.Text(result.Err.Message)))
		how = statusOfError(result.Err)
	}
	return aboutJob(eventJobEnd, job, append(infos,
		pack.KV("pmix.job.term.status", how.value()), pack.KV("pmix.exit.code", pack.Int(pack.TypeInt, result.Exit)))...)
}

// tellEnd raises a job's end, unless the peer has had that.
func (c *conn) tellEnd(job string, result *api.Result) {
	c.mu.Lock()
	fw := &c.forwarder
	told := slices.Contains(fw.told, job)
	if !told {
		fw.told = append(fw.told[max(len(fw.told)+1-store.MaxKeptEvents, 0):], job)
	}
	c.mu.Unlock()
	if !told {
		c.deliver(jobEnd(job, result), true)
	}
}

// watchEnds serves a registration for the ends of jobs that the peer may not have spawned:
// those that it names, and those that it debugs.
func (c *conn) watchEnds(directives pack.Infos) {
	var jobs []string
	for _, info := range directives {
		if info.Key == keyAffected || info.Key == keyAllAffected {
			for _, r := range jobRanks(info.Value.Procs()) {
				jobs = append(jobs, r.Job)
			}
		}
	}
	for _, r := range debugged(c.job) {
		jobs = append(jobs, r.Job)
	}
	for _, job := range jobs {
		c.following(func() {
			result, err := c.client().Wait(c.ctx, job)
			c.mu.Lock()
			followed := c.forwarder.jobs[job] != nil // Its end must then come after its output.
			c.mu.Unlock()
			if err == nil && !followed {
				c.tellEnd(job, result)
			}
		})
	}
}

// following is background, for what ends with a job and has news of it to send.
func (c *conn) following(f func()) {
	c.followers.RLock()
	c.background(func() {
		defer c.followers.RUnlock()
		f()
	})
}

// lastWords is how long a server that closes waits for its tools to be sent the rest of
// their jobs' output, and their ends.
const lastWords = time.Second

// drainTools gives the tools their lastWords. The goroutines end once the connections are closed.
func (s *Server) drainTools() {
	s.mu.Lock()
	var drained []chan struct{}
	for c := range s.conns {
		done := make(chan struct{})
		drained = append(drained, done)
		go func() {
			defer close(done)
			c.followers.Lock()
			defer c.followers.Unlock()
			c.stream.Flush()
		}()
	}
	s.mu.Unlock()
	if len(drained) == 0 {
		return
	}
	late := time.After(lastWords)
	for _, done := range drained {
		select {
		case <-done:
		case <-late:
			return
		}
	}
}
