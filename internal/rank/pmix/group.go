package pmix

import (
	"fmt"

	"github.com/goprte/goprte/internal/rank/pmix/pack"
	"github.com/goprte/goprte/internal/rank/store"
	"github.com/goprte/goprte/internal/transport/wire"
)

func (c *conn) constructGroup(r *request) {
	name := r.One().Text()
	procs := r.Procs()
	infos := r.Infos()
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
			key := fmt.Sprint("pmix.qual.val", keyEnd, id)
			entries = append(entries, entryOf(key, pack.InfoArray(pack.Infos{info, qualifier})))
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
