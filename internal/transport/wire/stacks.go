package wire

import (
	"cmp"
	"iter"
	"slices"
	"strings"
	"time"

	"github.com/goprte/goprte/internal/api"
)

// Stacks are asked for and answered link by link, outside the streams, so that each daemon
// can merge its subtree's. Nothing is sent again: what a broken link loses is missing from
// the answer, and the controller names it.
//
// On the way a rank goes by its position: the controller numbers a job's ranks in the
// order of the tree. A subtree's are then one run, however the job was mapped.
type (
	// AskStacks asks a daemon for the stacks of a job's ranks, on its node and below.
	AskStacks struct {
		Question uint64
		Job      JobID
		Options  api.StackOptions
		// Subtree has the receiver, and then each child's Subtree in turn.
		Subtree []Asked
	}
	// Asked is a daemon that has ranks of the job, or is on the way to some.
	Asked struct {
		_msgpack struct{} `msgpack:",as_array"` //nolint:unused // read by the encoder

		Vpid Vpid
		// Below counts the entries under it, and Height their levels.
		Below, Height int
		// Its node has Count ranks, whose positions begin at First.
		First, Count int
	}
	// Stacks answers AskStacks.
	Stacks struct {
		Question uint64
		Classes  []StackClass
	}
	// A StackClass is an api.Stack on its way up.
	StackClass struct {
		Frames, Lines []string
		Note          string
		Positions     []Run
	}
	// A Run is Count positions, from First, that are Stride apart. Stride is positive.
	Run struct {
		_msgpack struct{} `msgpack:",as_array"` //nolint:unused // read by the encoder

		First, Stride, Count int
	}
)

// SampleLimit is how long a node may take over its own ranks' stacks.
const SampleLimit = 8 * time.Second

// StacksTimeout is how long to wait for the stacks of a subtree with that many levels below
// its top. Each daemon gives up before its parent does, so a silent node hides no other
// that is not below it.
func StacksTimeout(height int) time.Duration {
	return SampleLimit + time.Duration(1+height)*500*time.Millisecond
}

// NotRunning is the answer of a node that does not have the job.
func (a *AskStacks) NotRunning() *Stacks {
	all := Run{First: a.Subtree[0].First, Stride: 1, Count: a.Subtree[0].Count}
	return &Stacks{Question: a.Question, Classes: []StackClass{{Note: NoteEnded, Positions: []Run{all}}}}
}

// NoteEnded is the Note of ranks that are no more.
const NoteEnded = "ended"

// Add gives the class a position above all that it has.
func (c *StackClass) Add(position int) {
	c.Positions = appendRun(c.Positions, Run{First: position, Stride: 1, Count: 1})
}

// Each yields the class's positions.
func (c *StackClass) Each() iter.Seq[int] {
	return func(yield func(int) bool) {
		for _, run := range c.Positions {
			for i := range run.Count {
				if !yield(run.First + i*run.Stride) {
					return
				}
			}
		}
	}
}

// key is equal for classes that are one. The innermost line is no part of it, since ranks
// that compute are seldom at the same.
func (c *StackClass) key() string {
	calls := c.Lines[:max(len(c.Lines)-1, 0)]
	return c.Note + "\x00" + strings.Join(c.Frames, "\n") + "\x00" + strings.TrimRight(strings.Join(calls, "\n"), "\n")
}

// MergeStacks makes one of each set of equal classes, which it leaves as they are. The
// result is in the order of their first positions.
func MergeStacks(classes []StackClass) (merged []StackClass) {
	classes = slices.DeleteFunc(slices.Clone(classes), func(c StackClass) bool { return len(c.Positions) == 0 })
	slices.SortStableFunc(classes, func(a, b StackClass) int {
		return cmp.Compare(a.Positions[0].First, b.Positions[0].First)
	})
	index := map[string]int{}
	for _, c := range classes {
		key := c.key()
		i, seen := index[key]
		if !seen {
			i = len(merged)
			index[key] = i
			merged = append(merged, StackClass{Frames: c.Frames, Lines: c.Lines, Note: c.Note})
		}
		for _, run := range c.Positions {
			merged[i].Positions = appendRun(merged[i].Positions, run)
		}
	}
	return merged
}

// appendRun adds a run that does not begin before the last ends, as part of that if it can.
func appendRun(runs []Run, next Run) []Run {
	if len(runs) == 0 {
		return append(runs, next)
	}
	last := &runs[len(runs)-1]
	gap := next.First - (last.First + (last.Count-1)*last.Stride)
	switch {
	case gap == 0 && next.Count == 1: // It is another thread of the same rank.
	case gap > 0 && (last.Count == 1 || last.Stride == gap) && (next.Count == 1 || next.Stride == gap):
		last.Stride = gap
		last.Count += next.Count
	default:
		return append(runs, next)
	}
	return runs
}
