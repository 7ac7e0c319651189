package harness

import (
	"encoding/json"
	"slices"

	"github.com/stretchr/testify/require"

	"github.com/goprte/goprte/internal/resource/cpuset"
	"github.com/goprte/goprte/test/need"
)

// AllowedCPUs is shell for the list of CPUs that the shell may run on.
const AllowedCPUs = `$(sed -n 's/^Cpus_allowed_list:\s*//p' /proc/self/status)`

// Cores holds the CPU lists of two cores, and of both.
type Cores struct{ First, Second, Both string }

// OnTwoCores returns an Env whose commands have only this machine's first two cores.
func (e *Env) OnTwoCores() (*Env, Cores) {
	e.t.Helper()
	var placed struct{ Ranks []struct{ CPUs string } }
	out := e.Run("prterun", "--do-not-launch", "--bind-to", "core", "--display", "map", "--json", "true").OK()
	require.NoError(e.t, json.Unmarshal([]byte(out.Stdout), &placed))
	if len(placed.Ranks) < 2 {
		need.Missing(e.t, "two cores")
	}
	cores := Cores{First: placed.Ranks[0].CPUs, Second: placed.Ranks[1].CPUs}
	both, err := cpuset.Parse(cores.First + "," + cores.Second)
	require.NoError(e.t, err)
	cores.Both = both.String()
	changed := *e
	changed.prefix = slices.Concat(e.prefix, []string{need.Program(e.t, "taskset"), "-c", cores.Both})
	return &changed, cores
}
