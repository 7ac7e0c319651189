package tasks

import (
	"bufio"
	"fmt"
	"os"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/goprte/goprte/test/harness"
)

// long is set by GOPRTE_TEST_LONG=1, and runs these tests at their full size.
var long = os.Getenv("GOPRTE_TEST_LONG") != ""

// A sample is what a process holds.
type sample struct{ residentKB, descriptors int }

func measure(t *testing.T, pid int) (s sample) {
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	require.NoError(t, err)
	s.residentKB, err = strconv.Atoi(string(regexp.MustCompile(`VmRSS:\s*(\d+)`).FindSubmatch(status)[1]))
	require.NoError(t, err)
	open, err := os.ReadDir(fmt.Sprintf("/proc/%d/fd", pid))
	require.NoError(t, err)
	s.descriptors = len(open)
	return s
}

// The tasks come through a pipe a tenth at a time, so that both processes are
// at rest when they are measured.
func TestManyTasksCostNoMoreThanTheFirst(t *testing.T) {
	tenth := 100
	if long {
		tenth = 10_000
	}
	e, dvm := startDVM(harness.New(t), "--host", "localhost:4")
	r, w, err := os.Pipe()
	require.NoError(t, err)
	defer r.Close()
	cmd := e.Command("prun", "--tasks", "-", "--results", "-")
	cmd.Stdin = nil
	cmd.Stdout = w
	tasks, err := cmd.StdinPipe()
	require.NoError(t, err)
	p := e.StartCmd(cmd)
	w.Close()

	var results strings.Builder
	var held [10][2]sample
	var took [10]time.Duration
	lines := bufio.NewScanner(r)
	for i := range 10 {
		began := time.Now()
		go func() { _, _ = tasks.Write([]byte(strings.Repeat("true\n", tenth))) }()
		for range tenth {
			require.NoError(t, r.SetReadDeadline(time.Now().Add(harness.Bound)))
			require.True(t, lines.Scan(), "%v %s", lines.Err(), p.Stderr())
			results.WriteString(lines.Text() + "\n")
		}
		took[i] = time.Since(began)
		held[i] = [2]sample{measure(t, dvm.Pid), measure(t, p.Pid)}
		rate := float64(tenth) / took[i].Seconds()
		t.Logf("%6d tasks: %4.0f/s, prte %+v, prun %+v", (i+1)*tenth, rate, held[i][0], held[i][1])
	}
	require.NoError(t, tasks.Close())
	p.Wait().OK()
	eachSucceededOnce(t, results.String(), 10*tenth)
	for i, first := range held[0] {
		assert.LessOrEqual(t, held[9][i].descriptors, first.descriptors*12/10)
		if long { // A short run ends before the heap and the history of jobs have filled.
			assert.LessOrEqual(t, held[9][i].residentKB, first.residentKB*12/10)
		}
	}
}

func TestACrowdOfQueuedJobsKeepsToTheSlots(t *testing.T) {
	jobs := 60
	atOnce := 30
	slots := 4
	if long {
		jobs = 1000
		atOnce = 300
		slots = 16
	}
	e, _ := startDVM(harness.New(t), "--host", "localhost:"+strconv.Itoa(slots))
	const job = `prun --queue -n 1 sh -c 'echo + >>log; sleep 0.05; echo - >>log'`
	e.Sh(fmt.Sprintf("seq %d | xargs -P %d -n 1 %s", jobs, atOnce, job)).OK()
	running := 0
	most := 0
	marks := strings.Fields(e.Read("log"))
	for _, mark := range marks {
		if mark == "+" {
			running++
		} else {
			running--
		}
		most = max(most, running)
	}
	t.Logf("at most %d ran at once", most)
	assert.Len(t, marks, 2*jobs)
	assert.LessOrEqual(t, most, slots)
}
