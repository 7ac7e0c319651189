package daemontree

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/goprte/goprte/internal/transport/wire"
	"github.com/goprte/goprte/plm"
)

type node struct {
	name    string
	vpid    wire.Vpid
	leaving bool
}

func (n *node) Target() plm.Target { return plm.Target{Node: n.name, Vpid: n.vpid} }
func (n *node) Steady() bool       { return !n.leaving }

// plan makes a launch in a binary tree.
func plan(tree *Tree[*node], id uint32, names ...string) *Launch[*node] {
	var nodes []*node
	for _, name := range names {
		nodes = append(nodes, &node{name: name})
	}
	return tree.Plan(id, nodes, 2)
}

// planned returns a tree in which a and b are the root's children, and c is a's.
func planned() (tree *Tree[*node], a, b, c *Daemon[*node]) {
	tree = New[*node]()
	daemons := plan(tree, 1, "a", "b", "c").Daemons
	return tree, daemons[0], daemons[1], daemons[2]
}

func parents(l *Launch[*node]) (vpids []wire.Vpid) {
	for _, d := range l.Daemons {
		vpids = append(vpids, d.Parent().Vpid)
	}
	return vpids
}

func newID() uint64 { return 99 }

func TestTheTreeFillsLevelByLevel(t *testing.T) {
	l := plan(New[*node](), 1, "a", "b", "c", "d", "e", "f", "g")
	assert.Equal(t, []wire.Vpid{0, 0, 1, 1, 2, 2, 3}, parents(l))
}

func TestALaunchHangsNothingUnderAnotherChangesDaemons(t *testing.T) {
	tree, a, b, _ := planned()
	assert.Equal(t, []wire.Vpid{0, 4}, parents(plan(tree, 2, "d", "e")), "none has reported")
	tree.Report(a)
	tree.Report(b)
	a.Node.leaving = true
	assert.Equal(t, []wire.Vpid{b.Vpid}, parents(plan(tree, 3, "f")))
}

func TestAnIdentityIsNeverGivenTwice(t *testing.T) {
	tree := New[*node]()
	tree.ReserveVpids(5)
	nodes := []*node{{name: "fixed", vpid: 2}, {name: "free"}}
	first := tree.Plan(1, nodes, 2).Daemons
	tree.Remove(first[0])
	tree.Remove(first[1])
	second := tree.Plan(2, nodes, 2).Daemons
	assert.Equal(t, []wire.Vpid{2, 6, 2, 7}, []wire.Vpid{first[0].Vpid, first[1].Vpid, second[0].Vpid, second[1].Vpid})
	assert.Nil(t, tree.FindExactly(first[0].Identity))
	assert.Same(t, second[0], tree.FindExactly(second[0].Identity))
}

func TestALaunchIsDoneOnceEachDaemonHasReportedOrIsLost(t *testing.T) {
	tree, a, b, c := planned()
	l := a.Launch()
	assert.Equal(t, []*Daemon[*node]{a, b}, l.Late())
	assert.True(t, tree.Report(a))
	assert.False(t, tree.Report(a))
	assert.Equal(t, []*Daemon[*node]{b, c}, l.Late())
	assert.True(t, tree.Remove(b))
	assert.False(t, tree.Remove(b))
	assert.Len(t, tree.Launches(), 1)
	tree.Report(c)
	assert.True(t, l.Done())
	assert.Empty(t, tree.Launches())
}

func TestAnOrphanRejoinsOnlyItsLatestParent(t *testing.T) {
	tree, a, b, c := planned()
	tree.Report(c)
	assert.True(t, tree.Reparent(c, b, true))
	assert.False(t, tree.Reparent(c, tree.Root(), true), "it is an orphan already")
	assert.Empty(t, a.Children())
	assert.False(t, c.Dismiss())
	assert.False(t, c.Rejoin(b.Vpid))
	assert.True(t, c.Rejoin(0))
	assert.Equal(t, Attached, c.Phase())
	assert.True(t, c.Dismiss())
	assert.False(t, c.Dismiss())
}

func TestEveryPhaseCanBeLostAndNoneFollowsThat(t *testing.T) {
	for _, phase := range []Phase{Expected, Attached, Orphaned} {
		d := &Daemon[*node]{phase: phase}
		assert.True(t, d.move(lost))
		for _, on := range []trigger{reported, reparented, rejoined, lost} {
			assert.False(t, d.move(on))
		}
	}
}

func TestALoginWaitsForItsParentAndOnlyTheLatestCanFail(t *testing.T) {
	tree, a, _, c := planned()
	l := a.Launch()
	batches := Logins(l.Daemons, newID)
	require.Len(t, batches, 1)
	assert.Len(t, batches[0].Message.Logins, 2)
	tree.Report(a)
	assert.Equal(t, a.Vpid, Logins(a.Children(), newID)[0].To)
	assert.Equal(t, []wire.Vpid{0, a.Vpid}, l.ParentsLoggingIn())

	failure := &wire.LaunchFailed{Launch: 1, Vpids: []wire.Vpid{c.Vpid}}
	assert.Len(t, tree.Failed(a, failure, true), 1)
	started := c.Identity
	tree.Reparent(c, tree.Root(), true)
	assert.Empty(t, tree.Failed(a, failure, true))
	assert.Nil(t, tree.FindExactly(started), "the process that a may have started")
}

func TestAnIdentityIsClaimedOnceByNameOrIndex(t *testing.T) {
	tree, a, b, _ := planned()
	d, _ := tree.Claim(1, "A", 2)
	assert.Same(t, a, d)
	d, _ = tree.Claim(1, "", 1)
	assert.Same(t, b, d)
	_, refusal := tree.Claim(1, "", 0)
	assert.Equal(t, "vpid 1 is held by a live daemon", refusal)
	_, refusal = tree.Claim(1, "", 3)
	assert.Equal(t, "launch 1 expects no daemon on such a node", refusal)
	_, refusal = tree.Claim(2, "a", 0)
	assert.Equal(t, "launch 2 is not under way", refusal)
}

func TestADaemonThatDialsInWaitsForItsParent(t *testing.T) {
	tree, a, _, c := planned()
	assert.Zero(t, c.Dialled(tree.Root(), &wire.JoinRequest{Caller: 1}))
	assert.Zero(t, c.Admit(nil))
	earlier := c.Dialled(tree.Root(), &wire.JoinRequest{Caller: 2})
	assert.Equal(t, &wire.Admit{Caller: 1, Refusal: "it has dialled again"}, earlier.Message)

	tree.Report(a)
	a.Addresses = []string{"a:1"}
	welcome := &wire.Welcome{Identity: c.Identity, Node: "c", Parent: a.Vpid, Addresses: a.Addresses}
	assert.Equal(t, &wire.Admit{Caller: 2, Welcome: welcome}, c.Admit(nil).Message)
	assert.Zero(t, c.Refuse("it waits no more"))
}
