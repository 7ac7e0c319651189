package sim

import (
	"fmt"
	"maps"
	"math"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/goprte/goprte/internal/api"
	"github.com/goprte/goprte/internal/resource/topo"
	"github.com/goprte/goprte/internal/transport/wire"
	"github.com/goprte/goprte/state"
)

func nodeName(i int) string { return fmt.Sprintf("n%05d", i) }

func onNodes(first, last int) api.Hosts {
	return api.Hosts{Lists: []string{fmt.Sprintf("n[%05d-%05d]", first, last)}}
}

// likeNodes forms a DVM of that many nodes, each with a core for each slot, and attaches a tool.
func likeNodes(nodes, slots int) (*World, *Tool) {
	names := make([]string, nodes)
	for i := range names {
		names[i] = nodeName(i)
	}
	w := New(Options{Config: state.Config{Nodes: Nodes(slots, names...)}, Measure: true})
	hardware := topo.Flat(slots)
	for _, name := range names {
		w.Host(name).Topology = hardware
	}
	w.Settle()
	return w, w.Tool("head", "")
}

func task(runs time.Duration) *api.Spec {
	spec := Program{Runs: runs}.Spec(1)
	spec.Queue, spec.Task = true, true
	return spec
}

// await runs the world until the calls have succeeded.
func await(t testing.TB, w *World, calls ...*Call) {
	for _, c := range calls {
		for deadline := w.Now.Add(time.Minute); !c.Over && w.Now.Before(deadline); {
			w.Run(100 * time.Microsecond)
		}
		require.True(t, c.Over && c.Err == nil && (c.Result == nil || c.Result.Exit == 0), "%+v", c)
	}
	require.Empty(t, w.Violations)
}

// A chore prepares a DVM of that many nodes, and returns the step to be measured. That should
// cost the controller the same at any size.
type chore func(t testing.TB, nodes int) (w *World, step func())

var chores = map[string]chore{
	"a task": func(t testing.TB, nodes int) (*World, func()) {
		w, user := likeNodes(nodes, 2)
		return w, func() { await(t, w, user.Send(&wire.Spawn{Spec: task(1)})) }
	},
	"a threaded task on the last node": func(t testing.TB, nodes int) (*World, func()) {
		w, user := likeNodes(nodes, 2)
		spec := task(1)
		spec.Env, spec.Apps[0].Hosts = []string{"OMP_NUM_THREADS=2"}, onNodes(nodes-1, nodes-1)
		return w, func() { await(t, w, user.Send(&wire.Spawn{Spec: spec})) }
	},
	"two tasks for the last free slot": func(t testing.TB, nodes int) (*World, func()) {
		w, user := likeNodes(nodes, 2)
		user.Do(&wire.Spawn{Spec: Program{}.Spec(2*nodes - 1)})
		return w, func() { await(t, w, user.Send(&wire.Spawn{Spec: task(1)}), user.Send(&wire.Spawn{Spec: task(1)})) }
	},
	"a task while one waits for each other node": func(t testing.TB, nodes int) (*World, func()) {
		w, user := likeNodes(nodes, 1)
		user.Do(&wire.Spawn{Spec: Program{}.Spec(nodes - 1)})
		for i := range nodes - 1 {
			spec := task(1)
			spec.Apps[0].Hosts = onNodes(i, i)
			user.Send(&wire.Spawn{Spec: spec})
		}
		w.Settle()
		return w, func() { await(t, w, user.Send(&wire.Spawn{Spec: task(1)})) }
	},
	"two tasks ahead of others of every priority": func(t testing.TB, nodes int) (*World, func()) {
		w, user := likeNodes(nodes, 1)
		user.Do(&wire.Spawn{Spec: Program{}.Spec(nodes - 1)})
		running := user.Do(&wire.Spawn{Spec: task(0)})
		for i := range nodes {
			spec := task(1)
			spec.Priority = -1 - i
			user.Send(&wire.Spawn{Spec: spec})
		}
		w.Settle()
		return w, func() {
			brief, lasting := user.Send(&wire.Spawn{Spec: task(1)}), user.Send(&wire.Spawn{Spec: task(0)})
			user.Send(&wire.StopJob{Job: running.Job})
			await(t, w, brief)
			running = lasting
		}
	},
	"a drain that a scheduler hears of": func(t testing.TB, nodes int) (*World, func()) {
		w, user := likeNodes(nodes, 2)
		scheduler := user.Do(&wire.Acquire{})
		return w, func() {
			scheduler.Updates = nil
			await(t, w, user.Send(&wire.Drain{Hosts: onNodes(1, 1)}), user.Send(&wire.Drain{Hosts: onNodes(1, 1), Undo: true}))
			w.Run(time.Millisecond)
			require.Len(t, scheduler.Updates, 2)
		}
	},
}

// allocatedBy returns the fewest bytes that a step has the controller allocate, which leaves out
// what is done once. A scan of the nodes or of the queue allocates as it goes.
func allocatedBy(w *World, step func()) uint64 {
	w.Weigh = true
	least := uint64(math.MaxUint64)
	for range 4 {
		w.Cost.Allocated = 0
		step()
		least = min(least, w.Cost.Allocated)
	}
	return least
}

func TestAChoreCostsTheSameAmongManyNodes(t *testing.T) {
	for name, prepare := range chores {
		t.Run(name, func(t *testing.T) {
			require.Less(t, allocatedBy(prepare(t, 1000)), allocatedBy(prepare(t, 100))*5/4)
		})
	}
}

// The time is the median of that spent in the controller.
func BenchmarkChores(b *testing.B) {
	for _, name := range slices.Sorted(maps.Keys(chores)) {
		for _, nodes := range []int{100, 10000} {
			b.Run(fmt.Sprint(name, "/", nodes), func(b *testing.B) {
				w, step := chores[name](b, nodes)
				var times []time.Duration
				for b.Loop() {
					before := w.Cost.Time
					step()
					times = append(times, w.Cost.Time-before)
				}
				slices.Sort(times)
				b.ReportMetric(float64(times[len(times)/2])/1e3, "controller-µs")
			})
		}
	}
}

func BenchmarkTwoHostTasksANode(b *testing.B) {
	for _, nodes := range []int{40, 200, 1000} {
		b.Run(fmt.Sprint(nodes), func(b *testing.B) {
			w, user := likeNodes(nodes, 1)
			var times []time.Duration
			for b.Loop() {
				before := w.Cost.Time
				var calls []*Call
				for i := range 2 * nodes {
					spec := task(100*time.Millisecond + w.about(100*time.Millisecond))
					spec.Apps[0].Hosts = onNodes(i%nodes, i%nodes)
					calls = append(calls, user.Send(&wire.Spawn{Spec: spec}))
				}
				await(b, w, calls...)
				times = append(times, w.Cost.Time-before)
			}
			slices.Sort(times)
			b.ReportMetric(float64(times[len(times)/2])/1e6, "controller-ms")
		})
	}
}

// mappings are the regular ways to fill a DVM.
var mappings = map[string]func(*api.App){
	"by slot": func(*api.App) {},
	"by node": func(app *api.App) { app.MapBy = "node" },
	"ppn 2":   func(app *api.App) { app.PerNode = 2 },
}

// launchBytes returns what it takes, on all links, to launch a job of bound ranks that fills a DVM.
func launchBytes(t testing.TB, mapping string, nodes, ranksPerNode int) int {
	w, user := likeNodes(nodes, ranksPerNode)
	spec := Program{Runs: 1}.Spec(nodes * ranksPerNode)
	spec.Apps[0].BindTo = "core"
	mappings[mapping](&spec.Apps[0])
	await(t, w, user.Do(&wire.Spawn{Spec: spec}))
	require.Positive(t, w.Cost.LaunchBytes)
	return w.Cost.LaunchBytes
}

func TestALaunchTakesTheSameFewBytesOnEachLink(t *testing.T) {
	for mapping := range mappings {
		small := launchBytes(t, mapping, 80, 4)
		require.Less(t, launchBytes(t, mapping, 800, 4), 11*small, mapping)
		require.Less(t, launchBytes(t, mapping, 80, 64), small*102/100, mapping)
	}
}

func BenchmarkLaunchBytes(b *testing.B) {
	for _, mapping := range slices.Sorted(maps.Keys(mappings)) {
		for _, nodes := range []int{1000, 10000} {
			b.Run(fmt.Sprint(mapping, "/", nodes), func(b *testing.B) {
				for b.Loop() {
					b.ReportMetric(float64(launchBytes(b, mapping, nodes, 100))/1e6, "MB-on-all-links")
				}
			})
		}
	}
}
