package sim

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/goprte/goprte/internal/transport/wire"
	"github.com/goprte/goprte/state"
)

// Tasks start before their records are synced, so the loss of the host must leave none to run again.
func TestNoTaskThatWasStartedInHasteRunsTwice(t *testing.T) {
	for seed := range uint64(100) {
		w := New(Options{Seed: seed, Config: state.Config{Nodes: Nodes(2, "head", "a")}, Journal: true})
		w.Settle()
		tools := []*Tool{w.Tool("head", ""), w.Tool("a", "")}
		for i := range 16 {
			spec := Program{Runs: time.Millisecond}.Spec(1)
			spec.Queue, spec.Task, spec.Name = true, true, fmt.Sprint(i)
			spec.Apps[0].Hosts.Lists = []string{"head"}
			tools[i%2].Send(&wire.Spawn{Spec: spec})
		}
		w.Run(w.about(50 * time.Millisecond))
		w.Crash("head")
		w.StartPrte("head")
		w.Run(15 * time.Second)
		w.CheckAtRest()
		require.Empty(t, w.Violations, "seed %d", seed)
	}
}
