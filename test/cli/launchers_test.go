package cli

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/goprte/goprte/test/harness"
)

func TestHydrasHostsAreDealtRound(t *testing.T) {
	t.Parallel()
	e := harness.New(t)
	for name, text := range map[string]string{
		"bare":    "a\nb\n",
		"counts":  "a:2\nb:1\n",
		"repeats": "a\na\nb\n",
		"turns":   "a\nb\na\nb\n",
		"slots":   "a slots=2\nb slots=2\n",
	} {
		e.Write(name, text)
	}
	for args, want := range map[string]string{
		"-hosts a,b -n 5":             "ababa",
		"-hosts a:2,b:3 -n 8":         "aabbbaab",
		"-hosts a,b -n 1 true : -n 2": "aba",
		"-hosts a,b -n 4 -ppn 2":      "aabb",
		"-f bare":                     "ab",
		"-f bare -n 4":                "abab",
		"-f counts -n 7":              "aabaaba",
		"-f repeats -n 6":             "aabaab",
		"-f turns -n 4":               "abab",
		"-f slots":                    "aabb",
		"-hosts a,b -n 4 -map-by node -bind-to none": "abab",
	} {
		var plan struct{ Ranks []struct{ Node string } }
		out := e.Sh("prterun --do-not-launch --display map --json " + args + " true").OK()
		require.NoError(t, json.Unmarshal([]byte(out.Stdout), &plan))
		got := ""
		for _, rank := range plan.Ranks {
			got += rank.Node
		}
		assert.Equal(t, want, got, args)
	}
	ranks := e.Sh(`prterun --launcher local -f counts -n 4 sh -c 'echo $PMI_RANK$PRTE_NODE_NAME'`).OK()
	assert.Equal(t, []string{"0a", "1a", "2b", "3a"}, ranks.Sorted())
	for _, strict := range []string{"--host a,b -n 3", "-hosts a,b -n 3 --nooversubscribe", "-f slots -n 5"} {
		e.Sh("prterun --do-not-launch "+strict+" true").Exits(1, "not enough slots")
	}
}

// These are the kinds of command line that job scripts for Open MPI, MPICH,
// Intel MPI and PALS hold. Each is placed, or is refused with what to do instead.
func TestOtherLaunchersCommandLines(t *testing.T) {
	t.Parallel()
	e := harness.New(t)
	topology := harness.Root(t) + "/internal/resource/place/testdata/2pkg-8core-smt2.xml"
	place := "prterun --do-not-launch --topology " + topology + " "
	for args, remedy := range map[string]string{
		"-np 4 -H a:2,b:2 -bind-to none -map-by slot -x PATH -mca pml ob1 -mca btl ^openib":  "",
		"-n 4 --map-by ppr:2:socket:PE=2 --bind-to core --mca plm_rsh_agent rsh":             "",
		"-n 2 --allow-run-as-root --output-filename log --merge-stderr-to-stdout":            "",
		"-np 2 -npernode 2 -tag-output -display-map --mca orte_base_help_aggregate 0":        "",
		"-n 2 --env A=2 -env B b -genv I_MPI_PIN_DOMAIN omp -print-rank-map -rsh=ssh -grr 2": "",
		"-np 4 -hosts a,b -bind-to core":                                                     "",
		"-np 2 -ppn 2 -bind-to hwthread -map-by hwthread":                                    "",
		"-n 2 --ppn 2 --depth=8": "--cpus-per-rank",
		"-n 2 --cpu-bind depth":  "--bind-to",
		"-n 2 -trace":            "before the program",
		"-n 2 -IB":               "--mca",
		"-n 2 --loadbalance":     "--map-by node",
	} {
		out := e.Sh(place + args + " true")
		if remedy == "" {
			out.OK()
		} else {
			out.Exits(2, "is not supported", remedy)
		}
	}
	for args, want := range map[string][]string{
		"-n 2 --bind-to cpu-list:ordered --cpu-list 1,3": {"core:L1]", "core:L3]"},
		"-n 2 --cpu-list 1,3 --bind-to cpu-list:ordered": {"core:L1]", "core:L3]"},
		"-n 2 -bind-to core:2":                           {"core:L0-1]", "core:L2-3]"},
	} {
		lines := strings.Split(strings.TrimSpace(e.Sh(place+"--report-bindings "+args+" true").OK().Stderr), "\n")
		require.Len(t, lines, len(want), args)
		for rank, cores := range want {
			assert.Contains(t, lines[rank], cores, args)
		}
	}
}
