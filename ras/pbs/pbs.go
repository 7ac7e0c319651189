// Package pbs reads the allocation of a PBS Professional, OpenPBS, Torque or
// Cobalt job.
package pbs

import (
	"github.com/goprte/goprte/internal/launch/batchsys"
	"github.com/goprte/goprte/internal/resource/batchvars"
	"github.com/goprte/goprte/ras"
)

// Read returns the allocation of the enclosing job, or nil outside one. A node
// has a slot for each time that the node file names it.
func Read(getenv func(string) string) (*ras.Allocation, error) {
	id := batchvars.JobID(getenv, "pbs")
	file := "PBS_NODEFILE"
	switch {
	case id == "":
		return nil, nil
	case id == getenv("COBALT_JOBID"):
		file = "COBALT_NODEFILE"
	case getenv("PBS_ENVIRONMENT") == "":
		return nil, nil
	}
	nodes, err := batchsys.SlotPerLine(getenv, file)
	if err != nil {
		return nil, err
	}
	return &ras.Allocation{Manager: "pbs", ID: id, Nodes: nodes}, nil
}
