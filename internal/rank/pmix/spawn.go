package pmix

import (
	"github.com/goprte/goprte/client"
	"github.com/goprte/goprte/internal/api"
	"github.com/goprte/goprte/internal/rank/pmix/pack"
	"github.com/goprte/goprte/internal/rank/store"
)

// spawn answers once the job has started or failed, and then follows it for
// as long as the peer wants news of it.
func (c *conn) spawn(r *request) {
	infos := r.Infos()
	apps := pack.List(r.Reader, (*pack.Reader).App)
	if r.malformed() {
		return
	}
	c.following(func() {
		var job *client.Job
		var early []client.Update
		launch, err := c.translate(infos, apps)
		if err == nil && launch.Spec.Hold != api.HoldNever {
			c.forgetHeldJobs()
		}
		if err == nil {
			job, early, err = launch.Start(c.ctx, c.client())
		}
		var f *followed
		if job != nil {
			defer job.Close()
		}
		if job != nil && (c.job == nil || wantsNews(infos)) {
			f = c.startFollowing(job, infos)
		}
		if err != nil {
			c.printError("cannot spawn: %v", err)
			r.finish(statusOfSpawn(err))
		} else {
			c.replySpawned(r, job.ID)
		}
		if f != nil {
			c.follow(f, early)
		}
	})
}

// wantsNews reports whether a rank is to hear of the job that it spawns, as it is unless it declines.
func wantsNews(directives pack.Infos) bool {
	completion, given := directives.Get("pmix.notecomp")
	return !given || completion.Bool() || directives.Flag("pmix.note.jev")
}

func statusOfSpawn(err error) status {
	if s := statusOfError(err); s != statusOutOfResource {
		return s
	}
	return statusFailedToMap
}

// replySpawned returns once the reply is sent, so that output comes after it.
func (c *conn) replySpawned(r *request, namespace string) {
	described := make(chan *store.Job, 1)
	c.node.Describe(namespace, func(j *store.Job) { described <- j })
	w := statusOK.begin().One().Text(namespace)
	select {
	case j := <-described:
		if j != nil {
			c.writeJobInfo(w, j).Pairs(c.flatNodeKeys(j))
		} else { // it has already ended
			w.Pairs(pack.Infos{pack.KV("pmix.jobid", pack.Text(namespace))})
		}
		r.reply(w)
	case <-c.ctx.Done():
	}
}
