package prtectl

import (
	"fmt"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/goprte/goprte/client"
	"github.com/goprte/goprte/internal/api"
)

// busyView shows a DVM whose first half is full, and whose last node is down.
func busyView(nodes, width, height int) *view {
	now := time.Date(2026, 1, 2, 3, 4, 5, 0, time.Local)
	v := &view{now: now, width: width, height: height}
	v.status = &client.Status{
		Name: "prte-head-7", Ready: true, Started: now.Add(-time.Hour),
		Nodes: nodes, NodesUp: nodes - 1,
		Slots: 8 * (nodes - 1), Used: 4 * nodes,
		Running: nodes / 2, Waiting: nodes / 2,
	}
	command := []string{"./app", "\x1b[2J"}
	for i := range nodes {
		node := client.Node{Name: fmt.Sprintf("n%04d", i), State: api.NodeUp, Slots: 8}
		job := client.JobInfo{ID: fmt.Sprintf("prte-head-7@%d", i+1), State: api.JobWaiting, Size: 8, Command: command}
		if i < nodes/2 {
			node.Used = 8
			job.State = api.JobRunning
		}
		v.nodes = append(v.nodes, node)
		v.jobs = append(v.jobs, job)
	}
	v.nodes[nodes-1].State = api.NodeDown
	v.reservations = []client.Reservation{{ID: "0b5c", Number: 1, Label: "mine", Nodes: []string{"n0000", "n0001"}}}
	v.events = []client.Event{{Type: api.EventNodeDown, Time: now, Node: v.nodes[nodes-1].Name}}
	return v
}

func TestTheViewFitsAnyTerminal(t *testing.T) {
	for _, nodes := range []int{1, 4, 30, 1000, 10_000} {
		for _, size := range [][2]int{{1, 1}, {20, 5}, {40, 12}, {80, 23}, {200, 60}} {
			lines := busyView(nodes, size[0], size[1]).draw()
			require.LessOrEqual(t, len(lines), size[1])
			for _, line := range lines {
				require.LessOrEqual(t, utf8.RuneCountInString(line), size[0], line)
				require.NotContains(t, line, "\x1b")
			}
		}
	}
}

func TestTheViewShowsWhatMattersAtAnySize(t *testing.T) {
	for nodes, phrases := range map[int][]string{
		4:    {`n0000 +up +\[#+\] +8/8`, `n0003 +down`},
		1000: {`\. 499 idle +# 500 full +X 1 down`, `\.X\n`, `down: n0999`},
	} {
		text := strings.Join(busyView(nodes, 80, 23).draw(), "\n")
		t.Log("\n" + text)
		for _, phrase := range append(phrases, "mine", "@1 +running", `@\d+ +waiting`, "node_down") {
			assert.Regexp(t, phrase, text)
		}
	}
}

func TestANarrowViewHasRoomForWhyANodeIsDown(t *testing.T) {
	v := busyView(2, 60, 11)
	v.nodes[1].Reason = "its daemon has died"
	assert.Regexp(t, `n0001 +down .* its daemon has died`, strings.Join(v.draw(), "\n"))
}

func TestTheViewAccountsForEveryJob(t *testing.T) {
	for _, size := range [][2]int{{60, 11}, {100, 31}} {
		for _, nodes := range []int{4, 14, 1000} {
			text := strings.Join(busyView(nodes, size[0], size[1]).draw(), "\n")
			shown := strings.Count(text, "./app")
			require.Positive(t, shown, text)
			if shown < nodes {
				assert.Contains(t, text, fmt.Sprintf("and %d more", nodes-shown))
			}
		}
	}
}
