package pmix

import (
	"cmp"

	"github.com/goprte/goprte/internal/rank/pmix/pack"
	"github.com/goprte/goprte/internal/rank/store"
)

// resolvePeers lists a job's ranks on a node. Asked about every job, it lets
// the library answer from the jobs that it knows.
func (c *conn) resolvePeers(r *request) {
	node := r.One().Text()
	namespace := r.One().Text()
	if r.malformed() {
		return
	}
	if namespace == "" {
		r.finish(statusNotSupported)
		return
	}
	c.withJob(r, namespace, func(j *store.Job) {
		var procs []pack.Proc
		if share := shareOn(j, cmp.Or(node, c.Node)); share >= 0 {
			for _, rank := range j.Layout.Shares[share].Ranks() {
				procs = append(procs, pack.Proc{Namespace: j.Namespace, Rank: uint32(rank)})
			}
		}
		r.reply(statusOK.begin().Procs(procs))
	})
}

// resolveNodes lists a job's nodes, and treats every job as resolvePeers does.
func (c *conn) resolveNodes(r *request) {
	namespace := r.One().Text()
	if r.malformed() {
		return
	}
	if namespace == "" {
		r.finish(statusNotSupported)
		return
	}
	c.withJob(r, namespace, func(j *store.Job) { r.reply(statusOK.begin().One().Text(nodeList(j))) })
}
