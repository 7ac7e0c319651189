package sim

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/goprte/goprte/internal/transport/wire"
)

// costOfStacks is what one look at a full DVM's job costs the controller.
func costOfStacks(t testing.TB, nodes, ranksPerNode int) Cost {
	w, job := launchOn(t, nodes, ranksPerNode)
	w.Cost = Cost{}
	c := w.Tool("head", "").Do(&wire.ShowStacks{Job: job.Job})
	require.Empty(t, w.Violations)
	require.Len(t, c.Facts.Stacks, 3)
	for _, stack := range c.Facts.Stacks {
		require.Empty(t, stack.Note)
	}
	return w.Cost
}

func TestStacksDoNotGrowWithTheRanksOrTheNodes(t *testing.T) {
	small, large := costOfStacks(t, 100, 4), costOfStacks(t, 1000, 40)
	require.Equal(t, small.Messages, large.Messages)
	require.Less(t, large.BytesIn, small.BytesIn*11/10, "numbers take more bytes as they grow")
}

func BenchmarkStacksOfAMillionRanks(b *testing.B) {
	for b.Loop() {
		cost := costOfStacks(b, 10000, 100)
		b.ReportMetric(float64(cost.Messages), "messages")
		b.ReportMetric(float64(cost.BytesIn)/1e3, "kB-in")
		b.ReportMetric(float64(cost.Bytes-cost.BytesIn)/1e3, "kB-out")
		b.ReportMetric(cost.Time.Seconds(), "controller-s")
	}
}
