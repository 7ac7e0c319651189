package sim

import (
	"fmt"
	"runtime"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/goprte/goprte/internal/resource/topo"
	"github.com/goprte/goprte/internal/transport/wire"
	"github.com/goprte/goprte/state"
)

// dvmOf forms a DVM of that many like nodes.
func dvmOf(nodes, ranksPerNode int, settings *wire.Settings) *World {
	names := make([]string, nodes)
	for i := range names {
		names[i] = fmt.Sprintf("n%05d", i)
	}
	w := New(Options{Config: state.Config{Nodes: Nodes(ranksPerNode, names...), Settings: settings}, Measure: true})
	hardware := topo.Flat(ranksPerNode)
	for _, name := range names {
		w.Host(name).Topology = hardware
	}
	w.Settle()
	return w
}

// launchOn fills such a DVM with one job, whose ranks are each bound to a core. It returns while
// the job runs.
func launchOn(t testing.TB, nodes, ranksPerNode int) (*World, *Call) {
	w := dvmOf(nodes, ranksPerNode, nil)
	c := w.Tool("head", "").Do(&wire.Spawn{Spec: Program{Runs: time.Minute}.Spec(nodes * ranksPerNode)})
	require.Nil(t, c.Err)
	return w, c
}

func finish(t testing.TB, w *World, c *Call) {
	w.Run(time.Minute)
	require.Empty(t, w.Violations)
	require.Zero(t, c.Result.Exit)
}

func costOf(t *testing.T, nodes, ranksPerNode int) Cost {
	w, job := launchOn(t, nodes, ranksPerNode)
	finish(t, w, job)
	return w.Cost
}

func TestTrafficGrowsNoFasterThanTheNodes(t *testing.T) {
	small, large := costOf(t, 200, 10), costOf(t, 2000, 10)
	require.LessOrEqual(t, large.Messages, 10*small.Messages)
	require.LessOrEqual(t, large.Bytes, 11*small.Bytes, "numbers take more bytes as they grow")
}

// Like nodes share one description of where their ranks go, which crosses each of the
// controller's 64 links once. A list of the ranks would cost 64 bytes for each, at least.
func TestTrafficDoesNotGrowWithEachRank(t *testing.T) {
	const nodes, few, many = 1000, 10, 100
	small, large := costOf(t, nodes, few), costOf(t, nodes, many)
	require.Equal(t, small.Messages, large.Messages)
	require.Less(t, large.Bytes-small.Bytes, 4*nodes*(many-few))
}

// The memory is the whole heap while the job runs, so it counts the simulated
// daemons too.
func BenchmarkLaunch(b *testing.B) {
	const ranksPerNode = 100
	for _, nodes := range []int{1000, 10000} {
		b.Run(fmt.Sprint(nodes*ranksPerNode, "ranks"), func(b *testing.B) {
			for b.Loop() {
				w, c := launchOn(b, nodes, ranksPerNode)
				var memory runtime.MemStats
				runtime.GC()
				runtime.ReadMemStats(&memory)
				finish(b, w, c)
				b.ReportMetric(float64(w.Cost.Messages), "messages")
				b.ReportMetric(float64(w.Cost.Bytes)/1e6, "MB-sent")
				b.ReportMetric(w.Cost.Time.Seconds(), "controller-s")
				b.ReportMetric(float64(memory.HeapAlloc)/1e6, "MB-heap")
			}
		})
	}
}
