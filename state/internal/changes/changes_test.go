package changes

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/goprte/goprte/internal/transport/wire"
)

// steps counts those that it takes for a change to be done.
func steps(c *Change[string]) int {
	count := 1
	for !c.Step() {
		count++
	}
	return count
}

func TestAGrowthWaitsForEachNodeAndItsCaller(t *testing.T) {
	c := Growth([]string{"a", "b"})
	assert.Equal(t, 3, steps(&c))
	assert.Nil(t, c.Failure())
}

func TestAFailedGrowthWaitsOnlyForTheOthersToLeave(t *testing.T) {
	c := Growth([]string{"a", "b", "c"})
	assert.Equal(t, []string{"a", "c"}, c.Fail("b", "b", "no route"))
	assert.Equal(t, "cannot start a daemon on b: no route", c.Failure().Message)
	assert.Empty(t, c.Nodes())
	c.Expect()
	assert.Equal(t, 2, steps(&c))
}

func TestNodesThatFailedTogetherAreBlamedTogether(t *testing.T) {
	c := Growth([]string{"n1", "n2", "n3"})
	c.Blame([]string{"n1", "n2"})
	c.Blame([]string{"n3"})
	c.Fail("n1", "n1", "refused")
	assert.Contains(t, c.Failure().Message, "n[1-2]: refused")
}

func TestADroppedNodeOwesOneStepWhetherOrNotItHadReported(t *testing.T) {
	c := Growth([]string{"a", "b", "c"})
	c.Step()
	c.Drop("a", true)
	c.Drop("b", false)
	assert.Equal(t, []string{"c"}, c.Nodes())
	assert.Equal(t, 4, steps(&c))
	assert.Nil(t, c.Failure())
}

func TestAShrinkWaitsForTheOrphansThatItMakes(t *testing.T) {
	var tracker Tracker[*Change[string], string]
	c := Shrink[string]()
	orphan := wire.Identity{Vpid: 3, Incarnation: 1}
	tracker.AwaitOrphan(&c, orphan)
	assert.Empty(t, tracker.OrphanSettled(wire.Identity{Vpid: 3, Incarnation: 2}))
	assert.Equal(t, []*Change[string]{&c}, tracker.OrphanSettled(orphan))
	assert.Empty(t, tracker.OrphanSettled(orphan))
	assert.Equal(t, 2, steps(&c))
}

func TestWorkDeferredAgainWaitsForTheNextResume(t *testing.T) {
	var tracker Tracker[*Change[string], string]
	tracker.Defer("first")
	tracker.Defer("second")
	resumed := tracker.Resume()
	tracker.Defer("second")
	assert.Equal(t, []string{"first", "second"}, resumed)
	assert.Equal(t, []string{"second"}, tracker.Resume())
}

func TestTheDVMIsGrowingUntilTheLastGrowthEnds(t *testing.T) {
	var tracker Tracker[*Change[string], string]
	tracker.GrowthRequested()
	tracker.GrowthRequested()
	tracker.GrowthEnded()
	assert.True(t, tracker.Growing())
	tracker.GrowthEnded()
	assert.False(t, tracker.Growing())
}
