package mpi_test

import (
	"fmt"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/goprte/goprte/internal/api"
	"github.com/goprte/goprte/internal/rank/pmix/pack"
	"github.com/goprte/goprte/internal/rank/service"
	"github.com/goprte/goprte/internal/resource/topo"
	"github.com/goprte/goprte/internal/transport/wire"
)

const ranksPerNode = 50

// measure runs one real client as rank 0 of a job that exists only as a
// description, and returns the bytes it was sent at its start and for one get.
// The test plays the other nodes.
func measure(t *testing.T, client string, size int) (start, get int) {
	launch := &wire.Launch{
		Job: 1, Namespace: "dvm@1", Spec: &api.Spec{Apps: []api.App{{Command: []string{client}, Procs: size}}},
		Layout: wire.Layout{Size: size, Bindings: [][]wire.Binding{nil}},
	}
	for node := range size / ranksPerNode {
		launch.Layout.Shares = append(launch.Layout.Shares, wire.Share{
			Node: fmt.Sprintf("n%04d", node), Vpid: wire.Vpid(node),
		})
	}
	launch.Layout.Deal(size, func(rank int) int { return rank / ranksPerNode })
	dir := t.TempDir()
	var server *service.Server
	server, err := service.New(service.Config{
		Daemon: service.Daemon{
			Node: "n0000", DVM: "dvm", SessionDir: func() (string, error) { return dir, nil },
			Topology: func() *topo.Topology { return topo.Flat(2) }, Devices: func() []topo.Device { return nil },
			Cleanup: func(wire.JobID, string, bool) {},
		},
		Send: func(m wire.Message) {
			if fetch, ok := m.(*wire.Fetch); ok {
				answer := &wire.Fetched{ID: fetch.ID}
				for rank := size - 1000; rank < size; rank++ { // more than a client is sent at once
					card := new(pack.Writer).Value(pack.Uint(pack.TypeUint32, rank)).Bytes()
					entries := []wire.Entry{{Key: "card", Value: card}}
					answer.Data = wire.AppendRecord(answer.Data, rank, entries)
				}
				go server.Deliver(answer)
			}
		},
	})
	require.NoError(t, err)
	defer server.Close()
	job, err := server.AddJob(launch)
	require.NoError(t, err)
	defer job.Close()

	cmd := exec.CommandContext(t.Context(), client, "measure")
	// Without HOME, libpmix crashes for a user who is not in /etc/passwd.
	cmd.Env = slices.Concat(job.Env().Forced, job.RankEnv(0), []string{"HOME=" + dir})
	out, err := cmd.CombinedOutput()
	require.NoError(t, err, "%s", out)
	var seen int
	var lastNode string
	_, err = fmt.Sscan(string(out), &seen, &start, &get, &lastNode)
	require.NoError(t, err, "%s", out)
	assert.Equal(t, size, seen)
	assert.Equal(t, fmt.Sprintf("n%04d", size/ranksPerNode-1), lastNode)
	assert.False(t, job.RankExited(0, false))
	return start, get
}

func TestWhatARankIsSentDoesNotGrowWithItsJob(t *testing.T) {
	each(t, everyPMIx, func(t *testing.T, library string) {
		client := build(t, library, "client")
		version, err := exec.Command(client, "version").Output()
		require.NoError(t, err)
		require.Contains(t, string(version), "PMIx "+strings.TrimPrefix(library, "pmix")+".")
		smallStart, _ := measure(t, client, 5_000)
		start, get := measure(t, client, 100_000)
		t.Logf("bytes at the start: %d for 5,000 ranks, %d for 100,000; for a get: %d", smallStart, start, get)
		assert.Positive(t, start)
		assert.InDelta(t, smallStart, start, 32)
		assert.Less(t, get, 32<<10)
	})
}
