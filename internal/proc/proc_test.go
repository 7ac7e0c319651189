package proc

import (
	"context"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"
)

func sh(script string) *Command { return &Command{Args: []string{"sh", "-c", script}} }

func TestEachOfManyChildrenGetsItsOwnStatus(t *testing.T) {
	var all sync.WaitGroup
	codes := make([]int, 200)
	for i := range codes {
		all.Go(func() {
			if p, err := Start(sh("exit " + strconv.Itoa(i))); err == nil {
				codes[i] = p.Wait().Code
			}
		})
	}
	all.Wait()
	for i, code := range codes {
		require.Equal(t, i, code)
	}
}

func TestRunGivesACommandsOwnWords(t *testing.T) {
	out, err := Run(t.Context(), sh("echo out; echo why >&2; kill -9 $$"))
	require.Equal(t, "out\n", string(out))
	require.EqualError(t, err, "sh was killed by signal 9 (SIGKILL, killed): why")

	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	_, err = Run(ctx, sh("sleep 600"))
	require.ErrorIs(t, err, context.Canceled)
}

func TestSweepFindsItsOwnFamilyHoweverItHidesAndNoOther(t *testing.T) {
	keeper, err := NewKeeper()
	require.NoError(t, err)
	defer keeper.Dismiss()
	leave := func(f *Family) int {
		c := sh("env -i setsid sleep 600 >/dev/null 2>&1 & echo $!")
		c.Family = f
		out, err := Run(t.Context(), c)
		require.NoError(t, err)
		pid, err := strconv.Atoi(strings.TrimSpace(string(out)))
		require.NoError(t, err)
		return pid
	}
	sweep := func(f *Family) {
		for changed := f.Changed(); !f.Empty(); changed = f.Changed() {
			f.Kill(true)
			<-changed
		}
		f.Close()
	}
	ours, theirs := keeper.NewFamily("JOB=1"), keeper.NewFamily("JOB=2")
	defer sweep(theirs)
	doomed, spared := leave(ours), leave(theirs)
	sweep(ours)
	require.ErrorIs(t, syscall.Kill(doomed, 0), syscall.ESRCH)
	require.NoError(t, syscall.Kill(spared, 0))
}
