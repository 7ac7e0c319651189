// Package display renders what --display asks for, as text or as JSON. The text
// keeps the words of PRRTE's that scripts search for.
package display

import (
	"bufio"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/goprte/goprte/internal/api"
	"github.com/goprte/goprte/internal/resource/topo"
)

// Options says what to show.
type Options struct {
	Allocation, Map, Bindings bool
	// Topology and CPUs show the hardware of Nodes, or of all nodes if it is empty.
	Topology, CPUs bool
	Nodes          []string
	// JSON puts it all in one object on one line.
	JSON bool
	// Physical gives the system's CPU numbers in place of logical indexes.
	Physical bool
}

// Any reports whether there is anything to show.
func (o Options) Any() bool { return o.Allocation || o.Map || o.Bindings || o.Topology || o.CPUs }

// NeedsTopologies reports whether the map should come with its topologies.
func (o Options) NeedsTopologies() bool {
	return o.Topology || o.CPUs || !o.JSON && (o.Map || o.Bindings)
}

// Write shows a placed job. Bindings in text go to stderr, as PRRTE's do, and all else to stdout.
func Write(stdout, stderr io.Writer, m *api.Map, o Options) error {
	if !o.Any() {
		return nil
	}
	v, err := newView(m, o)
	if err != nil {
		return err
	}
	out := bufio.NewWriterSize(stdout, 64<<10)
	if o.JSON {
		if err := v.writeJSON(out); err != nil {
			return err
		}
		return out.Flush()
	}
	if o.Allocation {
		v.writeAllocation(out)
	}
	if o.Topology {
		v.writeHardware(out, "Topology", func(t *topo.Topology) string { return t.Draw(nil) })
	}
	if o.CPUs {
		v.writeHardware(out, "CPUs", listCPUs)
	}
	if o.Map {
		v.writeMap(out)
	}
	if err := out.Flush(); err != nil || !o.Bindings {
		return err
	}
	out.Reset(stderr)
	v.writeBindings(out)
	return out.Flush()
}

// A view is a map that has been checked and decoded.
type view struct {
	*api.Map
	options    Options
	topologies []*topo.Topology // by node; nil where none was sent
	shown      []int            // the nodes whose hardware is asked for
	texts      map[bindingKey]bindingText
}

func newView(m *api.Map, o Options) (*view, error) {
	v := &view{Map: m, options: o, topologies: make([]*topo.Topology, len(m.Nodes)), texts: map[bindingKey]bindingText{}}
	var store topo.Store
	for i, n := range m.Nodes {
		if n.Topology >= 0 && n.Topology < len(m.Topologies) && len(m.Topologies[n.Topology]) > 0 {
			var err error
			if v.topologies[i], err = store.Intern(m.Topologies[n.Topology]); err != nil {
				return nil, fmt.Errorf("displaying %s: %w", n.Name, err)
			}
		}
		if len(o.Nodes) == 0 {
			v.shown = append(v.shown, i)
		}
	}
	for _, name := range o.Nodes {
		i := slices.IndexFunc(m.Nodes, func(n api.MapNode) bool { return strings.EqualFold(n.Name, name) })
		if i < 0 && len(m.Nodes) == 1 && name == "localhost" {
			i = 0
		}
		if i < 0 {
			return nil, fmt.Errorf("--display: %s is not one of the job's nodes; --display allocation lists them", name)
		}
		v.shown = append(v.shown, i)
	}
	for rank, r := range m.Ranks {
		if r.Node < 0 || r.Node >= len(m.Nodes) {
			return nil, fmt.Errorf("the map puts rank %d on node %d of %d", rank, r.Node, len(m.Nodes))
		}
	}
	return v, nil
}
