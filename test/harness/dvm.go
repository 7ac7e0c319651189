package harness

import (
	"encoding/json"
	"strconv"

	"github.com/stretchr/testify/require"

	"github.com/goprte/goprte/client"
)

// A DVM is a running prte. The tools that its Env runs use it.
type DVM struct {
	*Env
	Prte *Process
	// Which is the variable that selects it, for an Env on another host.
	Which string
}

// StartDVM starts prte with the arguments, and waits until it is ready.
func (e *Env) StartDVM(args ...string) *DVM {
	e.t.Helper()
	p := e.Start(append([]string{"prte"}, args...)...)
	p.AwaitLine("DVM ready")
	which := "PRTE_DVM=pid:" + strconv.Itoa(p.Pid)
	return &DVM{Env: e.With(which), Prte: p, Which: which}
}

// Stop ends the DVM, which must have lived until now and end well.
func (d *DVM) Stop() {
	d.t.Helper()
	d.Run("pterm").OK()
	d.Prte.Wait().OK()
}

// JSON runs a verb of prtectl, and decodes what it prints.
func (d *DVM) JSON(into any, verb ...string) {
	d.t.Helper()
	out := d.Run(append([]string{"prtectl", "--json"}, verb...)...).OK()
	require.NoError(d.t, json.Unmarshal([]byte(out.Stdout), into), out.String())
}

// Nodes returns the DVM's nodes by name.
func (d *DVM) Nodes() map[string]client.Node {
	d.t.Helper()
	var list []client.Node
	d.JSON(&list, "nodes")
	nodes := map[string]client.Node{}
	for _, n := range list {
		nodes[n.Name] = n
	}
	return nodes
}
