package journal

import (
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/goprte/goprte/client"
	"github.com/goprte/goprte/test/harness"
)

func runTasks(b *testing.B, d *harness.DVM, count int) time.Duration {
	d.Write("tasks", strings.Repeat("/bin/true\n", count))
	began := time.Now()
	require.NoError(b, d.Command("prun", "--tasks", "tasks").Run())
	return time.Since(began)
}

func median(times []time.Duration) float64 {
	slices.Sort(times)
	return times[len(times)/2].Seconds()
}

// BenchmarkTasks runs 5,000 tasks in a DVM with a journal and in one without, by turns.
func BenchmarkTasks(b *testing.B) {
	plain, journalled := harness.New(b).StartDVM(), harness.New(b).StartDVM("--journal", "j")
	var without, with []time.Duration
	for b.Loop() {
		without = append(without, runTasks(b, plain, 5000))
		with = append(with, runTasks(b, journalled, 5000))
	}
	b.ReportMetric(median(without), "s-without")
	b.ReportMetric(median(with), "s-with")
}

// BenchmarkRecovery kills a controller that has ended 100,000 jobs and has 10,000 in its queue,
// and waits for the next one's first answer.
func BenchmarkRecovery(b *testing.B) {
	d := harness.New(b).StartDVM("--journal", "j")
	runTasks(b, d, 100_000)
	d.Run("prun", "--detach", "sleep", "3600").OK()
	_, which, _ := strings.Cut(d.Which, "=")
	c, err := client.Dial(b.Context(), which)
	require.NoError(b, err)
	defer c.Close()
	spec, err := client.NewSpec("/bin/true")
	require.NoError(b, err)
	spec.Queue = true
	spec.Detach = true
	for range 10_000 {
		job, err := c.Spawn(b.Context(), spec)
		require.NoError(b, err)
		job.Close()
	}
	controller := func() int {
		status, err := c.Status(b.Context())
		require.NoError(b, err)
		return status.Pid
	}
	var times []time.Duration
	for b.Loop() {
		old := controller()
		began := time.Now()
		require.NoError(b, syscall.Kill(old, syscall.SIGKILL))
		require.NotEqual(b, old, controller())
		times = append(times, time.Since(began))
	}
	b.ReportMetric(times[0].Seconds(), "s-first")
	b.ReportMetric(median(times), "s-median")
}
