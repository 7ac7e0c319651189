// Package sge reads the allocation of a Grid Engine job.
package sge

import (
	"errors"
	"fmt"

	"github.com/goprte/goprte/internal/launch/batchsys"
	"github.com/goprte/goprte/internal/resource/batchvars"
	"github.com/goprte/goprte/ras"
)

// Read returns the allocation of the enclosing job, or nil outside one that has
// a parallel environment. A host's slots in several queues add up.
func Read(getenv func(string) string) (*ras.Allocation, error) {
	const file = "PE_HOSTFILE"
	id := batchvars.JobID(getenv, "sge")
	if id == "" || getenv(file) == "" || getenv("ARC") == "" {
		return nil, nil
	}
	var tally batchsys.Tally
	err := batchsys.EachLine(getenv, file, func(words []string) error {
		if len(words) < 2 {
			return errors.New("expected a host and its slots")
		}
		slots, err := batchsys.Count(words[1])
		tally.Add(ras.Grant{Name: words[0], Slots: slots})
		return err
	})
	if err != nil {
		return nil, err
	}
	if len(tally.Nodes) == 0 {
		return nil, fmt.Errorf("$%s: %s names no host", file, getenv(file))
	}
	return &ras.Allocation{Manager: "sge", ID: id, Nodes: tally.Nodes}, nil
}
