package place

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/goprte/goprte/internal/resource/hostfile"
	"github.com/goprte/goprte/internal/resource/topo"
)

type recordedRank struct {
	Rank, App  int
	Node, CPUs string
}

func TestRecordedCases(t *testing.T) {
	data, err := os.ReadFile(cmp.Or(os.Getenv("GOPRTE_TEST_CASES"), "testdata/cases.jsonl"))
	require.NoError(t, err)
	topologies := map[string]*topo.Topology{}
	for line := range bytes.Lines(data) {
		var c struct {
			ID, Topology string
			Files        map[string]string
			Args         []string
			Ranks        []recordedRank
			Refused      bool
		}
		require.NoError(t, json.Unmarshal(line, &c))
		if topologies[c.Topology] == nil {
			topologies[c.Topology] = loadTopology(t, c.Topology)
		}
		t.Run(c.ID, func(t *testing.T) {
			var m *Map
			req, nodes, err := translate(c.Args, c.Files, topologies[c.Topology])
			if err == nil {
				m, err = Place(req, nodes)
			}
			if c.Refused {
				require.Error(t, err, "%v", c.Args)
				return
			}
			require.NoError(t, err, "%v", c.Args)
			var got []recordedRank
			for i, r := range m.Ranks {
				got = append(got, recordedRank{i, r.App, nodes[r.Node].Name, r.CPUs.String()})
			}
			require.Equal(t, c.Ranks, got, "%v %q", c.Args, c.Files)
		})
	}
}

func loadTopology(t testing.TB, name string) *topo.Topology {
	t.Helper()
	data, err := os.ReadFile(filepath.Join("testdata", name))
	require.NoError(t, err)
	topology, _, err := topo.ParseXML(name, data, "")
	require.NoError(t, err)
	return topology
}

// A commandLine stands in for prterun's parser and the controller's pool.
type commandLine struct {
	files               map[string]string
	fromFiles, fromList []hostfile.Entry
}

func translate(args []string, files map[string]string, t *topo.Topology) (req Request, nodes []Node, err error) {
	c := commandLine{files: files}
	for len(args) > 0 {
		end := slices.Index(append(slices.Clone(args), ":"), ":")
		app, err := c.app(args[:end])
		if err != nil {
			return req, nil, err
		}
		req.Apps = append(req.Apps, app)
		args = args[min(end+1, len(args)):]
	}
	pool := c.fromFiles
	if pool == nil {
		pool = c.fromList
	}
	if pool == nil {
		pool = req.Apps[0].Policy.Hosts()
	}
	if pool == nil {
		return req, []Node{{Name: "localhost", Local: true, Soft: true, Topo: t}}, nil
	}
	hosts, err := hostfile.Merge(pool)
	for _, h := range hosts {
		nodes = append(nodes, Node{Name: h.Name, Local: h.Name == "localhost", Slots: h.Slots, MaxSlots: h.MaxSlots, Topo: t})
	}
	return req, nodes, err
}

func (c *commandLine) app(args []string) (app App, err error) {
	var mapBy, qualifiers, rankBy, bindTo string
	var list, file []hostfile.Entry
	for ; len(args) > 0 && strings.HasPrefix(args[0], "-") && err == nil; args = args[1:] {
		option := strings.TrimLeft(args[0], "-")
		value := ""
		was := mapBy
		if !slices.Contains([]string{"oversubscribe", "use-hwthread-cpus", "pernode"}, option) {
			args, value = args[1:], args[1]
		}
		switch option {
		case "n", "np":
			app.Procs, err = strconv.Atoi(value)
		case "ppn":
			app.PerNode, err = strconv.Atoi(value)
		case "H", "host":
			list, err = hostfile.ParseHosts(value)
		case "hostfile", "machinefile":
			file, err = hostfile.Parse(value, []byte(c.files[value]))
			c.fromFiles = append(c.fromFiles, file...)
		case "default-hostfile":
			c.fromFiles, err = hostfile.Parse(value, []byte(c.files[value]))
		case "map-by":
			mapBy = value
		case "N", "npernode", "pernode":
			mapBy = "ppr:" + cmp.Or(value, "1") + ":node"
		case "npersocket":
			mapBy = "ppr:" + value + ":package"
		case "oversubscribe":
			qualifiers += ":oversubscribe"
		case "use-hwthread-cpus":
			qualifiers += ":hwtcpus"
		case "rank-by":
			rankBy = value
		case "bind-to":
			bindTo = value
		default:
			panic(fmt.Sprintf("the test does not translate %q", option))
		}
		if was != "" && was != mapBy {
			err = errors.New("two mapping policies")
		}
	}
	if err != nil {
		return app, err
	}
	c.fromList = append(c.fromList, list...)
	app.Hosts = list
	if list == nil {
		app.Hosts = file
	}
	name := MapFileName(mapBy + qualifiers)
	app.Policy, err = ParsePolicy(mapBy+qualifiers, rankBy, bindTo, name, []byte(c.files[name]))
	return app, err
}
