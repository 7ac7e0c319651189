package place

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestORTEsRulesKeepOffOtherJobs(t *testing.T) {
	for line, want := range map[string][2]string{
		"--host a:8 -n 2":                                {"a:0 a:1", "a:2 a:3"},
		"--host a:8 -n 2 --map-by package:pe=2":          {"a:0-1 a:8-9", "a:2-3 a:10-11"},
		"--host a:8 -n 1 --map-by core --bind-to socket": {"a:0-7", "a:8-15"},
	} {
		req, nodes, err := translate(strings.Fields(line), nil, loadTopology(t, "2pkg-4numa-8l3-16core.xml"))
		require.NoError(t, err)
		req.Apps[0].Policy = req.Apps[0].Policy.AsORTE()
		nodes[0].Load = &Load{}
		for _, placed := range want {
			m, err := Place(req, nodes)
			require.NoError(t, err)
			assert.Equal(t, placed, summary(m, nodes), line)
			for _, r := range m.Ranks {
				nodes[0].Load.Add(r)
				nodes[0].Used++
			}
		}
	}
}
