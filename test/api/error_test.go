package api

import (
	"strconv"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/goprte/goprte/client"
	"github.com/goprte/goprte/test/harness"
)

func TestAnErrorNamesItsNode(t *testing.T) {
	d := harness.New(t).StartDVM("--launcher", "local", "--host", "a,b")
	c, err := client.Dial(t.Context(), "pid:"+strconv.Itoa(d.Prte.Pid))
	require.NoError(t, err)
	defer c.Close()
	for _, command := range [][]string{{"false"}, {"no-such-program"}, {"sh", "-c", "kill $PPID; sleep 600"}} {
		spec, err := client.NewSpec(command...)
		require.NoError(t, err)
		spec.Apps[0].Hosts.Lists = []string{"b"}
		job, err := c.Spawn(t.Context(), spec)
		require.NoError(t, err)
		result, err := job.Wait(t.Context(), nil, nil)
		require.NoError(t, err)
		assert.Equal(t, "b", result.Err.Node, result.Err.Message)
	}
	d.Stop()
}
