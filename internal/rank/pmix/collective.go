package pmix

import (
	"github.com/goprte/goprte/internal/rank/pmix/pack"
	"github.com/goprte/goprte/internal/rank/store"
	"github.com/goprte/goprte/internal/transport/wire"
)

// members translates process names, in which a group's name may stand for a
// job's. It reports false if there are none, or one names nobody.
func (c *conn) members(procs []pack.Proc) ([]wire.Members, bool) {
	list, ok := c.inOrder(procs)
	return wire.Canonical(list), ok && len(list) > 0
}

// inOrder is members for a list whose order matters, and which may be empty.
func (c *conn) inOrder(procs []pack.Proc) (list []wire.Members, ok bool) {
	var group []wire.Proc
	for i, p := range procs {
		if i == 0 || p.Namespace != procs[i-1].Namespace {
			group = c.peer.GroupMembers(p.Namespace)
		}
		switch {
		case group != nil && p.Rank == pack.RankWildcard:
			for _, member := range group {
				list = wire.AppendMember(list, member)
			}
		case group != nil && int(p.Rank) < len(group):
			list = wire.AppendMember(list, group[p.Rank])
		case group != nil:
			return nil, false
		case p.Rank <= pack.MaxRank:
			list = wire.AppendMember(list, wire.Proc{Job: p.Namespace, Rank: int(p.Rank)})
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
	return list, true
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

// wholeGroup returns the one of the rank's groups that procs name as a whole, or nil.
func (c *conn) wholeGroup(procs []pack.Proc) *wire.Group {
	if len(procs) != 1 || procs[0].Rank != pack.RankWildcard {
		return nil
	}
	return c.peer.Group(procs[0].Namespace)
}

// enter takes part in a collective, and replies when it ends. If it succeeds, even in part,
// writeResult adds to the reply.
func (c *conn) enter(
	r *request, what store.Collective, procs []pack.Proc, infos pack.Infos, writeResult func(*pack.Writer, store.Result),
) {
	if r.malformed() {
		return
	}
	var ok bool
	if g := c.wholeGroup(procs); g != nil {
		what.Members = g.Members
		what.Group = g.ID
	} else if what.Members, ok = c.members(procs); !ok {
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
		w := statusOfOutcome(result.Outcome).begin()
		if writeResult != nil && result.Outcome.Succeeded() {
			writeResult(w, result)
		}
		r.reply(w)
	})
}

// fence replies with no data even when it collects: clients ask for what they need.
func (c *conn) fence(r *request) {
	procs := r.Procs()
	infos := r.Infos()
	c.enter(r, store.Collective{Kind: store.Fence, Collect: infos.Flag("pmix.collect")}, procs, infos, nil)
}

func (c *conn) connect(r *request) {
	procs := r.Procs()
	infos := r.Infos()
	if r.More() { // Of what libpmix 6 appends, only the first is of use.
		c.shareUncommitted(pack.Infos{pack.NewReader(r.Rest()).One().Info()})
	}
	what := store.Collective{Kind: store.Connect, Collect: true}
	c.enter(r, what, procs, infos, func(w *pack.Writer, result store.Result) {
		for _, j := range result.Jobs {
			if j != c.job {
				info := c.writeJobInfo(new(pack.Writer).One().Text(j.Namespace), j)
				w.One().Blob(info.Pairs(c.flatNodeKeys(j)).Bytes())
			}
		}
	})
}

func (c *conn) disconnect(r *request) {
	procs := r.Procs()
	infos := r.Infos()
	c.enter(r, store.Collective{Kind: store.Disconnect}, procs, infos, nil)
}
