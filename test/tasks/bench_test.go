package tasks

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/goprte/goprte/test/harness"
)

// BenchmarkDependencies runs 100,000 tasks. Those of a chain cannot run side by side, so all have one slot.
func BenchmarkDependencies(b *testing.B) {
	const count = 100_000
	for _, shape := range []struct {
		name string
		// parent returns the task that one comes after, or a negative number.
		parent func(task int) int
	}{
		{"none", func(int) int { return -1 }},
		{"chain", func(task int) int { return task - 1 }},
		{"fan", func(task int) int { return min(task-1, 0) }},
		{"1000chains", func(task int) int { return min(task%100, 1)*task - 1 }},
	} {
		b.Run(shape.name, func(b *testing.B) {
			var lines strings.Builder
			for task := range count {
				if parent := shape.parent(task); parent >= 0 {
					fmt.Fprintf(&lines, "--after t%d ", parent)
				}
				fmt.Fprintf(&lines, "--name t%d /bin/true\n", task)
			}
			e := harness.New(b)
			e.Write("tasks", lines.String())
			for b.Loop() {
				require.NoError(b, e.Command("prterun", "--host", "localhost:1", "--tasks", "tasks").Run())
			}
		})
	}
}
