package local

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/goprte/goprte/plm"
	"github.com/goprte/goprte/test/deploytest"
)

func TestMain(m *testing.M) { deploytest.Main(m) }

func TestEachTargetGetsItsOwnDaemon(t *testing.T) {
	pids := map[int]bool{}
	for _, got := range deploytest.Launch(t, New(deploytest.Daemon(t)), deploytest.Targets(5)...) {
		require.NoError(t, got.Err)
		require.NoDirExists(t, fmt.Sprint("/proc/", got.Facts.Pid), "Close waits for the daemons")
		pids[got.Facts.Pid] = true
	}
	require.Len(t, pids, 5)
}

func TestFailuresSayWhy(t *testing.T) {
	t.Setenv(deploytest.DieVar, "out of luck")
	got := deploytest.Launch(t, New(deploytest.Daemon(t)), deploytest.Targets(1)...)
	require.EqualError(t, got[0].Err, "the daemon ended with status 1: out of luck")

	got = deploytest.Launch(t, New(plm.Daemon{Command: []string{"/no/such/prted"}}), deploytest.Targets(1)...)
	require.ErrorContains(t, got[0].Err, "/no/such/prted")
}
