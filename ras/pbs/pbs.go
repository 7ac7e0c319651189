// Package pbs reads the allocation of a PBS Professional, OpenPBS, Torque or
// Cobalt job.
package pbs

import (
	"github.com/goprte/goprte/internal/launch/batchsys"
	"github.com/goprte/goprte/ras"
)

// Read returns the allocation of the enclosing job, or nil outside one. A node
// has a slot for each time that the node file names it.
func Read(getenv func(string) string) (*ras.Allocation, error) {
	id, file := getenv("PBS_JOBID"), "PBS_NODEFILE"
	// Slurm's imitation of PBS sets the first two variables and no node file.
	if id == "" || getenv("PBS_ENVIRONMENT") == "" || getenv(file) == "" && getenv("SLURM_JOB_ID") != "" {
		id, file = getenv("COBALT_JOBID"), "COBALT_NODEFILE"
		if id == "" {
			return nil, nil
		}
	}
	nodes, err := batchsys.SlotPerLine(getenv, file)
	if err != nil {
		return nil, err
	}
	return &ras.Allocation{Manager: "pbs", ID: id, Nodes: nodes}, nil
}
