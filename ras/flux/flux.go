// Package flux reads the resources of a Flux instance or job.
package flux

import (
	"context"
	"fmt"
	"strings"

	"github.com/goprte/goprte/internal/launch/batchsys"
	"github.com/goprte/goprte/internal/resource/batchvars"
	"github.com/goprte/goprte/internal/resource/rset"
	"github.com/goprte/goprte/ras"
)

// Read returns the enclosing job's share or, in a batch script or an
// interactive allocation, the instance less its drained and offline nodes. It
// returns nil outside Flux. A node has a slot for each core.
func Read(getenv func(string) string) (*ras.Allocation, error) {
	if getenv("FLUX_URI") == "" {
		return nil, nil
	}
	job := getenv("FLUX_JOB_ID")
	args := []string{"flux", "resource", "R", "-s", "up"}
	if job != "" {
		args = []string{"flux", "job", "info", job, "R"}
	}
	out, err := batchsys.Ask(context.Background(), nil, args...)
	if err != nil {
		return nil, fmt.Errorf("FLUX_URI is set, but Flux does not answer (to ignore it, give --prtemca ras ^flux): %w", err)
	}
	r, err := rset.Parse("the output of "+strings.Join(args, " "), []byte(out))
	if err != nil {
		return nil, err
	}
	if len(r.Nodes) == 0 {
		return nil, fmt.Errorf("%s shows no nodes; \"flux resource status\" says why", strings.Join(args, " "))
	}
	var tally batchsys.Tally
	for _, n := range r.Nodes {
		tally.Add(ras.Grant{Name: n.Name, Slots: len(n.Cores)})
	}
	id := batchvars.JobID(getenv, "flux")
	return &ras.Allocation{Manager: "flux", ID: id, Nodes: tally.Nodes, R: []byte(out)}, nil
}
