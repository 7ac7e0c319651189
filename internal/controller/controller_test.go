package controller

import (
	"bytes"
	"log/slog"
	"os"
	"testing"

	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/goprte/goprte/client"
	"github.com/goprte/goprte/internal/api"
	"github.com/goprte/goprte/internal/launch/registry"
	"github.com/goprte/goprte/internal/node/daemon"
	"github.com/goprte/goprte/internal/transport/role"
)

// The test binary is its own daemon, as the commands are.
func TestMain(m *testing.M) {
	if role.Requested(os.Args) {
		os.Exit(daemon.Main(os.Args, registry.Login))
	}
	goleak.VerifyTestMain(m)
}

func hosts(list string) api.Hosts { return api.Hosts{Lists: []string{list}} }

func TestADVMLeavesNoGoroutineBehind(t *testing.T) {
	ctl, err := Start(Config{
		Launcher: "local", Allocator: "none", Radix: 1, Hosts: []api.Hosts{hosts("localhost,a,b")}, LocalTmpDir: t.TempDir(),
	})
	require.NoError(t, err)
	c := client.New(ctl.Connect())
	job, err := c.Spawn(t.Context(), &api.Spec{Apps: []api.App{{Command: []string{"cat"}}}, Stdin: api.StdinAll})
	require.NoError(t, err)
	stdin := job.Stdin(t.Context())
	_, err = stdin.Write([]byte("x\n"))
	require.NoError(t, err)

	change, err := c.Grow(t.Context(), api.Change{Hosts: hosts("c")})
	require.NoError(t, err)
	require.NoError(t, change.Wait(t.Context()))
	require.NoError(t, stdin.Close())
	var out bytes.Buffer
	result, err := job.Wait(t.Context(), &out, nil)
	require.NoError(t, err)
	require.Nil(t, result.Err)
	require.Equal(t, "x\nx\nx\n", out.String())

	require.NoError(t, c.Shutdown(t.Context()))
	require.NoError(t, ctl.Wait())
}

func TestTheLocalMachineIsOneNodeUnderAllItsNames(t *testing.T) {
	s := &setup{host: "head.example", Config: Config{
		Log: slog.New(slog.DiscardHandler), Launcher: "local", Allocator: "none",
		Hosts: []api.Hosts{hosts("localhost:2,far,HEAD:3,127.0.0.1")},
	}}
	require.NoError(t, s.read())
	require.Len(t, s.state.Nodes, 2)
	require.Equal(t, "head.example", s.state.Nodes[0].Name)
	require.Equal(t, 6, s.state.Nodes[0].Slots)
}
