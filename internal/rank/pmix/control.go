package pmix

import (
	"path/filepath"
	"strings"
	"syscall"

	"github.com/goprte/goprte/internal/api"
	"github.com/goprte/goprte/internal/rank/pmix/pack"
	"github.com/goprte/goprte/internal/transport/wire"
)

// abort ends the jobs of the processes named, or the caller's own. Of a job
// that outlives failures, only the ranks named are ended.
//
// A caller that aborts its own job gets no answer, and waits to be stopped. Were
// it to exit first, a peer could fail of that and be taken for the cause.
func (c *conn) abort(r *request) {
	exit := int(r.One().Int())
	message := r.One().Text()
	procs := r.Procs()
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

func (c *conn) control(r *request) {
	procs := r.Procs()
	directives := r.Infos()
	if r.malformed() {
		return
	}
	if directives.Flag(keyAssignID) {
		c.assignContextID(r, directives)
		return
	}
	done := func(s status) { r.reply(s.begin().Infos(nil)) }
	files := directives.Text("pmix.reg.cleanup")
	dirs := directives.Text("pmix.reg.cleanupdir")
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
	paths := append(split(files), split(dirs)...)
	fileCount := len(split(files))
	for _, path := range paths {
		if !filepath.IsAbs(path) || filepath.Clean(path) == "/" {
			return statusBadParameter
		}
	}
	if c.job == nil {
		c.cleanupPaths = append(c.cleanupPaths, paths...)
		return statusOK
	}
	recursive := directives.Flag("pmix.clnup.recurse") && !directives.Flag("pmix.clnup.empty")
	for i, path := range paths {
		c.Cleanup(c.job.Job, path, recursive && i >= fileCount)
	}
	return statusOK
}
