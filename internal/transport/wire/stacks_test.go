package wire

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"pgregory.net/rapid"
)

func TestMergingInPartsKeepsEachPositionInItsClass(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		want := map[string][]int{}
		var merged, part []StackClass
		for position := range rapid.IntRange(0, 40).Draw(t, "ranks") {
			for _, name := range rapid.SliceOfN(rapid.SampledFrom([]string{"a", "b", "c"}), 0, 2).Draw(t, "threads") {
				c := StackClass{Frames: []string{name}}
				c.Add(position)
				part = append(part, c)
				want[name] = slices.Compact(append(want[name], position))
			}
			if rapid.Bool().Draw(t, "last on its node") {
				merged = append(MergeStacks(part), merged...)
				part = nil
			}
		}
		got := map[string][]int{}
		for _, c := range MergeStacks(append(merged, part...)) {
			assert.NotContains(t, got, c.Frames[0])
			got[c.Frames[0]] = slices.Collect(c.Each())
		}
		assert.Equal(t, want, got)
	})
}

func TestOnlyTheLinesOfCallsSplitAClass(t *testing.T) {
	var classes []StackClass
	for position, lines := range [][]string{{"a.c:1", "a.c:8"}, {"a.c:1", "a.c:9"}, {"a.c:2", "a.c:8"}} {
		classes = append(classes, StackClass{Frames: []string{"main", "spin"}, Lines: lines})
		classes[position].Add(position)
	}
	classes[0].Add(1)
	assert.Equal(t, []StackClass{classes[0], classes[2]}, MergeStacks([]StackClass{
		{Frames: classes[0].Frames, Lines: classes[0].Lines, Positions: []Run{{First: 0, Stride: 1, Count: 1}}},
		classes[1], classes[2],
	}))
}
