package pmix

import (
	"fmt"
	"slices"

	"github.com/goprte/goprte/internal/rank/pmix/pack"
	"github.com/goprte/goprte/internal/rank/store"
	"github.com/goprte/goprte/internal/transport/wire"
)

const (
	keyGroupName    = "pmix.grp.id"
	keyGroupMembers = "pmix.grp.mbrs"
	keyContextID    = "pmix.grp.ctxid"
	keyAssignID     = "pmix.grp.actxid"
	keyWatchMembers = "pmix.grp.notterm"
)

func (c *conn) constructGroup(r *request) {
	name := r.One().Text()
	procs := r.Procs()
	infos := r.Infos()
	if r.malformed() {
		return
	}
	if c.job == nil {
		r.finish(statusNotSupported)
		return
	}
	f, ok := c.founding(name, procs, infos)
	if !ok {
		r.finish(statusBadParameter)
		return
	}
	c.shareUncommitted(infos)
	if given, ok := infos.Get("pmix.grp.info"); ok {
		f.Describe = func(id uint64) []wire.Entry { return groupEntries(given.Infos(), id) }
	}
	c.peer.Construct(f, func(result store.Result) {
		g := result.Group
		if g == nil {
			r.finish(statusOfOutcome(result.Outcome))
			return
		}
		w := statusOK.begin()
		c.version.writeGroup(w, procsOf(g.Members), g.ShowsID, g.ID)
		r.reply(w)
	})
}

// founding reads the directives of a construct. It reports false if one names nobody.
func (c *conn) founding(name string, procs []pack.Proc, infos pack.Infos) (store.Founding, bool) {
	added, _ := infos.Get("pmix.grp.add")
	order, _ := infos.Get("pmix.grp.finord")
	leaders, _ := infos.Int("pmix.grp.btstrp")
	f := store.Founding{Leaders: int(leaders), Timeout: seconds(infos, "pmix.timeout")}
	f.Name = name
	f.ShowsID = infos.Flag(keyAssignID)
	f.Watched = infos.Flag(keyWatchMembers)
	f.Tolerant = infos.Flag("pmix.grp.ftcoll") || infos.Flag("pmix.grp.opt")
	var callersOK, addedOK, orderOK bool
	f.Callers, callersOK = c.inOrder(procs)
	f.Added, addedOK = c.inOrder(added.Procs())
	f.Order, orderOK = c.inOrder(order.Procs())
	f.AddedCall = len(f.Added) > 0 && c.version.addedMembersCall()
	return f, callersOK && addedOK && orderOK && leaders >= 0
}

// shareUncommitted takes what a rank has put, which libpmix 6 and later send with a
// construct or a connect so that it need not be committed.
func (c *conn) shareUncommitted(infos pack.Infos) {
	puts, _ := infos.Get("pmix.pdata")
	var entries []wire.Entry
	for _, put := range puts.Infos() {
		if !isReserved(put.Key) {
			entries = append(entries, entryOf(put.Key, put.Value))
		}
	}
	c.peer.CommitMissing(entries)
}

// groupEntryPrefix begins the key of each of groupEntries.
const groupEntryPrefix = "pmix.qual.val" + keyEnd

// groupEntries holds what a member says of itself in a group, for a get that is
// qualified by the group's context id.
func groupEntries(infos pack.Infos, id uint64) (entries []wire.Entry) {
	for _, info := range infos {
		if info.Key != "pmix.procid" {
			qualifier := pack.Info{Key: keyContextID, Value: pack.Uint(pack.TypeSize, id), Qualifier: true}
			key := fmt.Sprint(groupEntryPrefix, id)
			entries = append(entries, entryOf(key, pack.InfoArray(pack.Infos{info, qualifier})))
		}
	}
	return entries
}

func (c *conn) destructGroup(r *request) {
	name := r.One().Text()
	if c.version.groupsListMembers() {
		r.Procs() // which we remember, for the sake of the libraries that do not
	}
	infos := r.Infos()
	if r.malformed() {
		return
	}
	g := c.peer.Group(name)
	if g == nil {
		r.finish(statusNotFound)
		return
	}
	what := store.Collective{
		Kind: store.Destruct, Name: name, Members: g.Members, Group: g.ID, Timeout: seconds(infos, "pmix.timeout"),
	}
	c.peer.Enter(what, func(result store.Result) {
		if result.Outcome == wire.OutcomePartial && g.Watched { // an event has told of the loss
			result.Outcome = wire.OutcomeOK
		}
		r.finish(statusOfOutcome(result.Outcome))
	})
}

// leaveGroup serves libraries before 7, which raises the event by itself.
func (c *conn) leaveGroup(r *request) {
	name := r.One().Text()
	infos := r.Infos()
	if r.malformed() {
		return
	}
	infos = append(infos, pack.KV(keyGroupName, pack.Text(name)), pack.KV(keyNonDefault, pack.Bool(true)),
		pack.KV(keyAffected, pack.ProcValue(procOf(c.peer.Proc))))
	if c.peer.Leave(name, new(pack.Writer).Infos(infos).Bytes()) {
		r.finish(statusOK)
	} else {
		r.finish(statusNotFound)
	}
}

// groupInfos describes a group in an event that the DVM raises about it.
func groupInfos(m *wire.Notification) pack.Infos {
	g := m.Group
	infos := pack.Infos{pack.KV(keyGroupName, pack.Text(g.Name)), pack.KV(keyNonDefault, pack.Bool(true))}
	if m.Code == wire.NotifyGroupComplete {
		infos = append(infos, pack.KV(keyGroupMembers, pack.ProcArray(procsOf(g.Members))))
	}
	if g.ShowsID {
		infos = append(infos, contextID(g.ID))
	}
	return infos
}

func contextID(id uint64) pack.Info { return pack.KV(keyContextID, pack.Uint(pack.TypeSize, id)) }

// Invitations are made of events between the libraries. The server of the rank that
// invites reads them as they pass, gives the group its id, and makes it known.

// An invitation is the group that a rank is forming.
type invitation struct {
	name string
	id   uint64
}

// withInvitation calls f with the id of the group that the rank is forming, which is
// new unless it has asked for that name already.
func (c *conn) withInvitation(name string, f func(id uint64)) {
	c.mu.Lock()
	i := slices.IndexFunc(c.invitations, func(inv invitation) bool { return inv.name == name })
	if i >= 0 {
		id := c.invitations[i].id
		c.mu.Unlock()
		f(id)
		return
	}
	c.mu.Unlock()
	c.peer.NewID(func(id uint64) {
		c.mu.Lock()
		c.invitations = append(c.invitations, invitation{name, id})
		c.mu.Unlock()
		f(id)
	})
}

func (c *conn) endInvitation(name string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.invitations = slices.DeleteFunc(c.invitations, func(inv invitation) bool { return inv.name == name })
}

// notifyOfGroup passes on an event that a rank raises about a group, and then calls done.
func (c *conn) notifyOfGroup(m *wire.Notification, infos pack.Infos, done func()) {
	name := infos.Text(keyGroupName)
	send := func() {
		c.node.Notify(m)
		done()
	}
	switch status(m.Code) {
	case eventGroupInvited:
		c.withInvitation(name, func(uint64) { send() })
	case wire.NotifyGroupComplete:
		c.withInvitation(name, func(id uint64) {
			c.endInvitation(name)
			c.completeInvitation(m, infos, id)
			send()
		})
	case statusGroupAborted:
		c.endInvitation(name)
		send()
	default:
		send()
	}
}

// completeInvitation adds the group to the event which says that it has formed.
func (c *conn) completeInvitation(m *wire.Notification, infos pack.Infos, id uint64) {
	targets, _ := infos.Get(keyEventRange)
	members, _ := c.inOrder(targets.Procs())
	m.Group = &wire.Group{ID: id, Name: infos.Text(keyGroupName), Members: members, ShowsID: true}
	if !c.version.asksForInvitationID() {
		m.Info = new(pack.Writer).Infos(append(infos, contextID(id))).Bytes()
	}
	if c.peer.Among(members) {
		c.peer.Join(m.Group)
	}
}

// acceptanceInfos is what is added to an acceptance on its way to the rank that invited.
// Of that event libpmix 6 makes the results of PMIx_Group_invite.
func (c *conn) acceptanceInfos() pack.Infos {
	c.mu.Lock()
	defer c.mu.Unlock()
	if len(c.invitations) != 1 || c.version.asksForInvitationID() { // an acceptance names no group
		return nil
	}
	return pack.Infos{contextID(c.invitations[0].id)}
}

// assignContextID answers the job control with which a rank that invites asks for an id.
func (c *conn) assignContextID(r *request, directives pack.Infos) {
	answer := func(id uint64) { r.reply(statusOK.begin().Infos(pack.Infos{contextID(id)})) }
	switch name := directives.Text(keyGroupName); {
	case c.job == nil:
		r.reply(statusNotSupported.begin().Infos(nil))
	case name == "":
		c.peer.NewID(answer)
	default:
		c.withInvitation(name, answer)
	}
}

func (c *conn) groupNames() ([]string, error) { return c.peer.GroupNames(), nil }

func askGroupMembers(c *conn, qualifiers pack.Infos) (pack.Value, error) {
	members := c.peer.GroupMembers(qualifiers.Text(keyGroupName))
	if members == nil {
		return pack.Value{}, errNoAnswer
	}
	return procArray(members), nil
}
