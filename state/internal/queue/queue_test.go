package queue

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
)

type job struct {
	id       uint32
	started  bool
	priority int
}

func (j *job) Waiting() bool   { return !j.started }
func (j *job) Arrival() uint32 { return j.id }
func (j *job) Priority() int   { return j.priority }

// filled returns a queue with a job of each shape, numbered from 0.
func filled(shapes ...string) (*Queue[*job, string], []*job) {
	q := &Queue[*job, string]{}
	var jobs []*job
	for i, shape := range shapes {
		jobs = append(jobs, &job{id: uint32(i)})
		q.Add(shape, jobs[i])
	}
	return q, jobs
}

// round starts all jobs but the blocked, which would have two ranks on node "a".
func round(q *Queue[*job, string], blocked ...uint32) (tried []uint32) {
	for j, idle := range q.Round(always) {
		tried = append(tried, j.id)
		if slices.Contains(blocked, j.id) {
			*idle = Estimate[string]{Nodes: []string{"a"}, Ranks: 2}
		} else {
			q.Overtake(j.priority)
			j.started = true
		}
	}
	return tried
}

func TestJobsAreTriedInOrderOfArrivalWhateverTheirShapes(t *testing.T) {
	q, _ := filled("x", "y", "x", "z", "y")
	assert.Equal(t, []uint32{0, 1, 2, 3, 4}, round(q))
	assert.True(t, q.Empty())
}

func TestABlockedJobHoldsBackOnlyItsOwnShape(t *testing.T) {
	q, jobs := filled("big", "small", "big", "small")
	assert.Equal(t, []uint32{0, 1, 3}, round(q, 0))
	first, _ := q.First("big")
	assert.Same(t, jobs[0], first)
	_, found := q.First("small")
	assert.False(t, found)
}

func TestOnlyANewShapeNeedsARound(t *testing.T) {
	q, _ := filled("x")
	assert.False(t, q.Add("x", &job{id: 1}))
	assert.True(t, q.Add("y", &job{id: 2}))
}

func TestAJobThatEndsDuringARoundIsNotTried(t *testing.T) {
	q, jobs := filled("x", "y", "y")
	var tried []uint32
	for j := range q.Round(always) {
		tried = append(tried, j.id)
		jobs[1].started = true
		q.Left("y")
	}
	assert.Equal(t, []uint32{0, 2}, tried)
}

func TestAHigherPriorityIsTriedFirstAndClaimsAgainstLowerOnes(t *testing.T) {
	q, _ := filled("x", "y")
	q.Add("urgent", &job{id: 2, priority: 1})
	assert.Equal(t, []uint32{2, 0, 1}, round(q, 0, 1, 2))
	assert.True(t, q.Claimed("a", 0))
	assert.False(t, q.Claimed("a", 1))
}

func TestAJobOvertakenOnceForEachRankClaimsItsNodes(t *testing.T) {
	q, jobs := filled("big", "big", "small")
	round(q, 0)
	assert.False(t, q.Claimed("a", 0))
	q.Overtake(0)
	assert.True(t, q.Claimed("a", 0))

	jobs[0].started = true
	q.Left("big")
	assert.False(t, q.Claimed("a", 0), "the next of the line has not been overtaken")
}

// blockAll tries the lines that are awake, each of which can use only the node that its job's entry names.
func blockAll(q *Queue[*job, string], nodes ...string) (tried []uint32) {
	for j, idle := range q.Round(always) {
		tried = append(tried, j.id)
		*idle = Estimate[string]{Nodes: nodes[j.id : j.id+1], Ranks: 1, Only: nodes[j.id : j.id+1]}
	}
	return tried
}

func TestALineSleepsUntilItsOwnNodeIsStirred(t *testing.T) {
	q, _ := filled("x", "y", "z")
	assert.Equal(t, []uint32{0, 1, 2}, blockAll(q, "a", "b", "a"))
	assert.Empty(t, blockAll(q, "a", "b", "a"))
	q.Stir("a")
	assert.Equal(t, []uint32{0, 2}, blockAll(q, "a", "b", "a"))
	q.WakeAll()
	assert.Equal(t, []uint32{0, 1, 2}, blockAll(q, "a", "b", "a"))
}

func TestALineWakesWhenAClaimOnItsNodeLapses(t *testing.T) {
	q, jobs := filled("x", "y", "z")
	blockAll(q, "a", "b", "a")
	q.Overtake(0)
	jobs[0].started = true
	q.Left("x")
	assert.Equal(t, []uint32{2}, blockAll(q, "a", "b", "a"))
}

func TestASleepingLineIsOvertakenOnlyByLaterJobs(t *testing.T) {
	q, _ := filled("x", "y", "z")
	blockAll(q, "a", "b", "c")
	q.Stir("b")
	for j := range q.Round(always) {
		q.Overtake(0)
		j.started = true
	}
	assert.True(t, q.Claimed("a", 0))
	assert.False(t, q.Claimed("c", 0))
}

func always() bool { return true }

func TestLinesThatNeedASlotAreTriedOnlyWhileOneIsFree(t *testing.T) {
	q, _ := filled("x", "y", "oversubscribes")
	for j, idle := range q.Round(always) {
		*idle = Estimate[string]{Nodes: []string{"a"}, Ranks: 1, NeedsSlot: j.id < 2}
	}
	var tried []uint32
	for j := range q.Round(func() bool { return len(tried) == 0 }) {
		tried = append(tried, j.id)
	}
	assert.Equal(t, []uint32{0, 2}, tried)
}
