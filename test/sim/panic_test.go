package sim

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/goprte/goprte/internal/api"
	"github.com/goprte/goprte/internal/transport/wire"
	"github.com/goprte/goprte/state"
)

func TestARequestThatPanicsTheControllerFailsAlone(t *testing.T) {
	w := New(Options{Config: state.Config{Nodes: Nodes(2, "a")}, Journal: true})
	w.Settle()
	user := w.Tool("a", "")
	bystander := user.Do(&wire.Spawn{Spec: Program{Runs: 5 * time.Second, Lines: 3}.Spec(1)})
	w.prte.controller.Observe = func(e state.Event, _ []state.Action) {
		if _, received := e.(state.Received); received && strings.Contains(w.describe(e), "wire.Drain") {
			panic("a bug")
		}
	}
	poison := user.Send(&wire.Drain{Hosts: api.Hosts{Lists: []string{"a"}}})
	behind := user.Do(&wire.Spawn{Spec: Program{Runs: 1}.Spec(1)})
	w.Run(10 * time.Second)
	require.Empty(t, w.Violations)
	require.ErrorContains(t, poison.Err, "internal error: a bug")
	require.Equal(t, api.NodeUp, w.Ask(wire.TopicNodes).Nodes[0].State)
	require.Nil(t, bystander.Result.Err)
	require.Nil(t, behind.Result.Err)
}
