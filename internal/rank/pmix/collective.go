package pmix

import (
	"fmt"

	"github.com/goprte/goprte/internal/rank/pmix/pack"
	"github.com/goprte/goprte/internal/rank/store"
	"github.com/goprte/goprte/internal/transport/wire"
)

// members translates process names, in which a group's name may stand for a
// job's. It reports false if one names nobody.
func (c *conn) members(procs []pack.Proc) ([]wire.Members, bool) {
	var list []wire.Members
	var group []wire.Members
	for i, p := range procs {
		if i == 0 || p.Namespace != procs[i-1].Namespace {
			group = c.node.Group(p.Namespace)
		}
		switch {
		case group != nil && p.Rank == pack.RankWildcard:
			list = append(list, group...)
		case group != nil:
			return nil, false // libraries that number a group's members translate them too
		case p.Rank <= pack.MaxRank:
			list = append(list, wire.Members{Job: p.Namespace, Ranks: []int{int(p.Rank)}})
		case p.Rank == pack.RankWildcard:
			list = append(list, wire.Members{Job: p.Namespace})
		case (p.Rank == pack.RankLocalPeer || p.Rank == pack.RankLocalNode) && c.job != nil && p.Namespace == c.peer.Job:
			local := wire.Members{Job: p.Namespace}
			for _, rank := range c.job.Share().Ranks() {
				local.Ranks = append(local.Ranks, rank)
			}
			list = append(list, local)
		default:
			return nil, false
		}
	}
	return store.Canonical(list), len(list) > 0
}

func procsOf(members []wire.Members) (procs []pack.Proc) {
	for _, m := range members {
		if len(m.Ranks) == 0 {
			procs = append(procs, wholeJob(m.Job))
		}
		for _, rank := range m.Ranks {
			procs = append(procs, pack.Proc{Namespace: m.Job, Rank: uint32(rank)})
		}
	}
	return procs
}

// enter takes part in a collective, and replies when it ends. If it succeeds,
// more adds to the reply.
func (c *conn) enter(r *request, what store.Collective, procs []pack.Proc, infos pack.Infos, more func(*pack.Writer, store.Result)) {
	if r.malformed() {
		return
	}
	var ok bool
	if what.Members, ok = c.members(procs); !ok {
		r.finish(statusBadParameter)
		return
	}
	if c.job == nil {
		// A tool has nobody to wait for in a fence of its own, and no part in a job's.
		if what.Kind == store.Fence && len(what.Members) == 1 && what.Members[0].Job == c.peer.Job {
			r.finish(statusOK)
		} else {
			r.finish(statusNotSupported)
		}
		return
	}
	what.Timeout = seconds(infos, "pmix.timeout")
	c.peer.Enter(what, func(result store.Result) {
		if more == nil || !result.Outcome.Succeeded() {
			r.finish(statusOfOutcome(result.Outcome))
			return
		}
		// Libraries read no further after a partial success.
		w := statusOK.begin()
		more(w, result)
		r.reply(w)
	})
}

// fence replies with no data even when it collects: clients ask for what they need.
func (c *conn) fence(r *request) {
	procs, infos := r.Procs(), r.Infos()
	c.enter(r, store.Collective{Kind: store.Fence, Collect: infos.Flag("pmix.collect")}, procs, infos, nil)
}

func (c *conn) connect(r *request) {
	procs, infos := r.Procs(), r.Infos()
	c.enter(r, store.Collective{Kind: store.Connect, Collect: true}, procs, infos, func(w *pack.Writer, result store.Result) {
		for _, j := range result.Jobs {
			if j != c.job {
				w.One().Blob(c.writeJobInfo(new(pack.Writer).One().Text(j.Namespace), j).Bytes())
			}
		}
	})
}

func (c *conn) disconnect(r *request) {
	procs, infos := r.Procs(), r.Infos()
	c.enter(r, store.Collective{Kind: store.Disconnect}, procs, infos, nil)
}

func (c *conn) constructGroup(r *request) {
	name, procs, infos := r.One().Text(), r.Procs(), r.Infos()
	for _, key := range []string{"pmix.grp.add", "pmix.grp.btstrp"} { // members that do not call
		if _, ok := infos.Get(key); ok {
			r.finish(statusNotSupported)
			return
		}
	}
	what := store.Collective{Kind: store.Construct, Name: name, Collect: true, WantID: infos.Flag("pmix.grp.actxid")}
	c.enter(r, what, procs, infos, func(w *pack.Writer, result store.Result) {
		if given, ok := infos.Get("pmix.grp.info"); ok && result.ID != 0 {
			c.commitGroupInfo(given.Infos(), result.ID)
		}
		c.version.writeGroup(w, procs, result.ID != 0, result.ID)
	})
}

// commitGroupInfo stores what a member says of itself in a group, for a get
// that is qualified by the group's context id. It is there before this node
// hears of any such get, which can only follow the construct's completion.
func (c *conn) commitGroupInfo(infos pack.Infos, id uint64) {
	var entries []wire.Entry
	for _, info := range infos {
		if info.Key != "pmix.procid" {
			qualifier := pack.Info{Key: "pmix.grp.ctxid", Value: pack.Uint(pack.TypeSize, id), Qualifier: true}
			entries = append(entries, entryOf(fmt.Sprint("pmix.qual.val", keyEnd, id), pack.InfoArray(pack.Infos{info, qualifier})))
		}
	}
	c.peer.Commit(entries, entries)
}

func (c *conn) destructGroup(r *request) {
	name := r.One().Text()
	if c.version.groupsListMembers() {
		r.Procs() // which we remember, for the sake of the libraries that do not
	}
	infos := r.Infos()
	c.enter(r, store.Collective{Kind: store.Destruct, Name: name}, procsOf(c.node.Group(name)), infos, nil)
}
