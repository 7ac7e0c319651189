// Package usage tests what the commands say of a job's cost and of a DVM's past.
package usage

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/goprte/goprte/client"
	"github.com/goprte/goprte/internal/cli/display"
	"github.com/goprte/goprte/test/harness"
	"github.com/goprte/goprte/test/need"
)

func TestMain(m *testing.M) { harness.Main(m) }

// hog is shell that fills so many MiB of memory.
func hog(mib string) string {
	return "dd if=/dev/zero of=/dev/null count=1 iflag=fullblock status=none bs=" + mib + "M"
}

// spin is shell that uses a second of CPU time, however busy the machine is.
const spin = `(ulimit -c 0; ulimit -t 1; while :; do :; done) 2>/dev/null`

const mib = 1 << 20

func usageOf(t *testing.T, e *harness.Env, args ...string) display.UsageRecord {
	t.Helper()
	var shown struct{ Usage display.UsageRecord }
	out := e.Run(append([]string{"prterun", "--display", "usage", "--json"}, args...)...).OK()
	require.NoError(t, json.Unmarshal([]byte(out.Stdout), &shown))
	return shown.Usage
}

func TestUsageAgreesWithTime(t *testing.T) {
	need.Program(t, "time")
	e := harness.New(t)
	u := usageOf(t, e, "--launcher", "local", "--host", "a,b", "sh", "-c",
		`exec /usr/bin/time -f '%U %S %M' -o time.$PMI_RANK sh -c '`+spin+"; "+hog("$((100+200*PMI_RANK))")+"'")
	var cpu float64
	var peaks [2]int64
	for rank := range peaks {
		var user, system float64
		_, err := fmt.Sscan(e.Read(fmt.Sprint("time.", rank)), &user, &system, &peaks[rank])
		require.NoError(t, err)
		cpu += user + system
	}
	assert.InEpsilon(t, cpu, u.CPUSeconds, 0.05)
	assert.InEpsilon(t, peaks[1]<<10, u.MaxRSS, 0.05)
	assert.InEpsilon(t, (peaks[0]+peaks[1])<<10, u.Memory, 0.05)
	assert.Equal(t, []any{2, 1, "b"}, []any{u.Ranks, u.Heaviest.Rank, u.Heaviest.Node})
}

func TestUsageCountsWhatARankLeftBehind(t *testing.T) {
	for _, detach := range []string{"", "setsid"} {
		u := usageOf(t, harness.New(t), "-n", "1", "--grace", "50", "sh", "-c", detach+` sh -c "$0" &`, spin+"; "+hog("100"))
		assert.Greater(t, u.CPUSeconds, 0.9, detach)
		assert.Greater(t, u.Memory, int64(100*mib), detach)
		assert.Equal(t, u.Memory, u.MaxRSS, detach)
	}
}

func TestUsageOfAJobThatFailsOnRealHosts(t *testing.T) {
	out := harness.NewCluster(t, 2).Run("prterun", "--display", "usage", "--host", "node1,node2", "sh", "-c",
		`[ $PMI_RANK = 0 ] || { `+hog("300")+"; exit 3; }").Exits(3)
	assert.Regexp(t, `^prterun: usage
  wall +\S+s, 2 ranks on 2 nodes
  CPU +\S+s, \d+% of 2 cores
  memory +3\d\dM at the ranks' peaks, 1\d\dM a rank
  heaviest +rank 1 on node2, 30\dM
  slowest +rank \d on node\d, \S+s, with \S+s of CPU
prterun: rank 1 on node2 .* exited with status 3`, out.Stderr)
}

func TestJobsShowTheirCost(t *testing.T) {
	d := harness.New(t).StartDVM("--launcher", "local", "--host", "a,b")
	d.Run("prun", "--name", "fill", "--host", "b", "sh", "-c", hog("100")).OK()
	d.Run("prun", "--name", "flop", "-n", "1", "false").Exits(1)
	// The reader of its output never reads, so it keeps its memory.
	d.Run("prun", "--name", "stay", "--detach", "sh", "-c", "dd if=/dev/zero bs=50M | sleep 1000").OK()
	d.Run("prun", "--name", "next", "--detach", "--queue", "true").OK()

	for filter, want := range map[string]string{
		"--state=ended": "fill flop", "--state=failed,waiting": "flop next", "--name=f* --state=succeeded": "fill",
	} {
		var jobs []client.JobInfo
		d.JSON(&jobs, strings.Fields("jobs "+filter)...)
		var names []string
		for _, j := range jobs {
			names = append(names, j.Name)
		}
		assert.Equal(t, want, strings.Join(names, " "), filter)
	}
	d.Run("prtectl", "jobs", "--state", "done").Exits(2, "none of waiting")
	assert.Regexp(t, `fill +ended +1 +0 +b +\S+s +\S+s +\S+s +10\dM +sh -c`, d.Run("prtectl", "jobs").OK().Stdout)

	var job client.JobInfo
	harness.Eventually(t, "the memory of the ranks' children", func() bool {
		d.JSON(&job, "jobs", "stay")
		return len(job.Ranks) == 2 && min(job.Ranks[0].RSS, job.Ranks[1].RSS) > 50*mib
	})
	assert.Equal(t, []string{"a", "b"}, job.Nodes)
	assert.Nil(t, job.Ended)
	d.Run("prtectl", "kill", "stay").OK()
	d.Run("prtectl", "wait", "next").OK()
	d.JSON(&job, "jobs", "next")
	assert.True(t, job.Submitted.Before(*job.Started) && job.Started.Before(*job.Ended), job)
}

func TestANameOfTwoLiveJobsIsRefused(t *testing.T) {
	d := harness.New(t).StartDVM("--launcher", "local", "--host", "a:2")
	for range 2 {
		d.Run("prun", "--name", "twin", "--detach", "-n", "1", "sleep", "1000").OK()
	}
	d.Run("prtectl", "kill", "twin").Exits(2, "2 jobs that have not ended are called twin")
}

func TestResultsOfTasksHaveTheirCost(t *testing.T) {
	out := harness.New(t).Input("--name big sh -c '"+hog("100")+"'\n").
		Run("prterun", "--tasks", "-", "--results", "-").OK()
	var r struct {
		Command                   []string
		Submitted, Started, Ended time.Time
		CPU                       float64 `json:"cpu_seconds"`
		RSS                       int64   `json:"max_rss"`
		Version                   int
	}
	require.NoError(t, json.Unmarshal([]byte(out.Stdout), &r))
	assert.Equal(t, []string{"sh", "-c", hog("100")}, r.Command)
	assert.True(t, !r.Submitted.IsZero() && !r.Started.Before(r.Submitted) && r.Ended.After(r.Started), r)
	assert.Positive(t, r.CPU)
	assert.InEpsilon(t, 100*mib, r.RSS, 0.05)
	assert.Equal(t, 1, r.Version)
}
