package pmix

import (
	"path/filepath"
	"strings"
	"syscall"

	"github.com/goprte/goprte/internal/api"
	"github.com/goprte/goprte/internal/rank/pmix/pack"
	"github.com/goprte/goprte/internal/transport/wire"
)

// maxHelpTopics bounds the help texts that are remembered for one job.
const maxHelpTopics = 4096

// abort ends the jobs of the processes named, or the caller's own. Of a job
// that outlives failures, only the ranks named are ended.
//
// A caller that aborts its own job gets no answer, and waits to be stopped. Were
// it to exit first, a peer could fail of that and be taken for the cause.
func (c *conn) abort(r *request) {
	exit, message, procs := int(r.One().Int()), r.One().Text(), r.Procs()
	if r.malformed() {
		return
	}
	if len(procs) == 0 {
		procs = []pack.Proc{wholeJob(c.peer.Job)}
	}
	targets, ok := c.members(procs)
	if !ok {
		r.finish(statusBadParameter)
		return
	}
	var others []wire.Members
	answer := r.finish
	for _, t := range targets {
		if c.job != nil && t.Job == c.peer.Job && (len(t.Ranks) == 0 || !c.job.Spec.Recover) {
			c.Abort(c.job.Job, c.peer.Rank, exit, message)
			answer = func(status) {}
		} else {
			others = append(others, t)
		}
	}
	cause := api.Errorf(api.CodeStopped, "rank %d of %s aborted it: %s", c.peer.Rank, c.peer.Job, message).WithStatus(exit)
	c.forEach(others, answer, func(t wire.Members) error {
		if t.Job == c.peer.Job {
			return c.client().Signal(c.ctx, t.Job, syscall.SIGKILL, t.Ranks...)
		}
		return c.client().Stop(c.ctx, t.Job, cause)
	})
}

// forEach does something to each target in the background, up to the first error.
func (c *conn) forEach(targets []wire.Members, done func(status), do func(wire.Members) error) {
	c.background(func() {
		var err error
		for i := 0; i < len(targets) && err == nil; i++ {
			err = do(targets[i])
		}
		done(statusOfError(err))
	})
}

// log prints. Open MPI 5 sends all its help texts this way, from every rank,
// with a topic by which all but the first on each node are dropped.
func (c *conn) log(r *request) {
	r.One().Uint() // the time
	data, directives := r.Infos(), r.Infos()
	if r.malformed() {
		return
	}
	if directives.Flag("pmix.log.agg") && c.repeated([2]string{directives.Text("pmix.log.key"), directives.Text("pmix.log.val")}) {
		r.finish(statusOK)
		return
	}
	result := statusNotSupported
	for _, info := range data {
		to := api.Stderr
		if info.Key == "pmix.log.stdout" {
			to = api.Stdout
		} else if info.Key != "pmix.log.stderr" {
			continue
		}
		c.print(to, strings.TrimSuffix(info.Value.Text(), "\n")+"\n")
		if result = statusOK; directives.Flag("pmix.log.once") {
			break
		}
	}
	r.finish(result)
}

func (c *conn) repeated(topic [2]string) bool {
	if c.local == nil || topic == [2]string{} {
		return false
	}
	c.Server.mu.Lock()
	defer c.Server.mu.Unlock()
	seen := c.local.logged[topic]
	if len(c.local.logged) < maxHelpTopics {
		c.local.logged[topic] = true
	}
	return seen
}

func (c *conn) control(r *request) {
	procs, directives := r.Procs(), r.Infos()
	if r.malformed() {
		return
	}
	done := func(s status) { r.reply(s.begin().Infos(nil)) }
	files, dirs := directives.Text("pmix.reg.cleanup"), directives.Text("pmix.reg.cleanupdir")
	if files != "" || dirs != "" {
		done(c.registerCleanup(files, dirs, directives))
		return
	}
	if len(procs) == 0 && c.job == nil && directives.Flag("pmix.jctrl.term") { // pterm
		done(statusOK)
		c.background(func() {
			c.stream.Flush()
			_ = c.client().Shutdown(c.ctx) // the tool learns of the end from its connection
		})
		return
	}
	if len(procs) == 0 {
		procs = []pack.Proc{wholeJob(c.peer.Job)}
	}
	targets, ok := c.members(procs)
	signal, known := signalOf(directives)
	switch {
	case !known:
		done(statusNotSupported)
	case !ok:
		done(statusBadParameter)
	default:
		c.forEach(targets, done, func(t wire.Members) error {
			if len(t.Ranks) == 0 && directives.Flag("pmix.jctrl.term") {
				return c.client().Stop(c.ctx, t.Job, nil)
			}
			return c.client().Signal(c.ctx, t.Job, signal, t.Ranks...)
		})
	}
}

func signalOf(directives pack.Infos) (syscall.Signal, bool) {
	switch {
	case directives.Flag("pmix.jctrl.kill"):
		return syscall.SIGKILL, true
	case directives.Flag("pmix.jctrl.term"):
		return syscall.SIGTERM, true
	case directives.Flag("pmix.jctrl.pause"):
		return syscall.SIGSTOP, true
	case directives.Flag("pmix.jctrl.resume"):
		return syscall.SIGCONT, true
	}
	n, ok := directives.Int("pmix.jctrl.sig")
	return syscall.Signal(n), ok
}

// registerCleanup takes lists of paths to remove when the peer has gone. This
// is how Open MPI's shared memory goes, even after a run that ends well.
func (c *conn) registerCleanup(files, dirs string, directives pack.Infos) status {
	if dirs != "" && (directives.Text("pmix.clnup.ignore") != "" || directives.Flag("pmix.clnup.lvtop")) {
		return statusNotSupported // better than to remove what should be spared
	}
	split := func(list string) []string { return strings.FieldsFunc(list, func(r rune) bool { return r == ',' }) }
	paths, fileCount := append(split(files), split(dirs)...), len(split(files))
	for _, path := range paths {
		if !filepath.IsAbs(path) || filepath.Clean(path) == "/" {
			return statusBadParameter
		}
	}
	if c.job == nil {
		c.leftovers = append(c.leftovers, paths...)
		return statusOK
	}
	recursive := directives.Flag("pmix.clnup.recurse") && !directives.Flag("pmix.clnup.empty")
	for i, path := range paths {
		c.Cleanup(c.job.Job, path, recursive && i >= fileCount)
	}
	return statusOK
}
