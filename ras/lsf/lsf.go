// Package lsf reads the allocation of an IBM Spectrum LSF job.
package lsf

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/goprte/goprte/internal/launch/batchsys"
	"github.com/goprte/goprte/internal/resource/batchvars"
	"github.com/goprte/goprte/internal/resource/cpuset"
	"github.com/goprte/goprte/ras"
)

// Read returns the allocation of the enclosing job, or nil outside one.
func Read(getenv func(string) string) (*ras.Allocation, error) {
	id := batchvars.JobID(getenv, "lsf")
	if id == "" {
		return nil, nil
	}
	nodes, err := hosts(getenv)
	if err != nil {
		return nil, err
	}
	pins, err := affinity(getenv, nodes)
	if err != nil {
		return nil, err
	}
	return &ras.Allocation{Manager: "lsf", ID: id, Nodes: nodes, Affinity: pins}, nil
}

// hosts reads whichever of LSF's three lists is there; it drops the variables
// when they would be too long.
func hosts(getenv func(string) string) ([]ras.Grant, error) {
	const pairs = "LSB_MCPU_HOSTS"
	var tally batchsys.Tally
	for pair := range slices.Chunk(strings.Fields(getenv(pairs)), 2) {
		if len(pair) < 2 {
			return nil, batchsys.Malformed(pairs, getenv(pairs), fmt.Errorf("the host %s has no slot count", pair[0]))
		}
		slots, err := batchsys.Count(pair[1])
		if err != nil {
			return nil, batchsys.Malformed(pairs, getenv(pairs), err)
		}
		tally.Add(ras.Grant{Name: pair[0], Slots: slots})
	}
	if len(tally.Nodes) > 0 {
		return tally.Nodes, nil
	}
	if getenv("LSB_DJOB_HOSTFILE") != "" {
		return batchsys.SlotPerLine(getenv, "LSB_DJOB_HOSTFILE")
	}
	for host := range strings.FieldsSeq(getenv("LSB_HOSTS")) {
		tally.Add(ras.Grant{Name: host, Slots: 1})
	}
	if len(tally.Nodes) == 0 {
		return nil, errors.New("this looks like an LSF job, but " +
			"none of LSB_MCPU_HOSTS, LSB_DJOB_HOSTFILE and LSB_HOSTS is set; " +
			"to ignore LSF, give --prtemca ras ^lsf")
	}
	return tally.Nodes, nil
}

// affinity reads the file that has "host cpus [numa policy]" for each rank. It
// is empty for a job that asked for no affinity.
func affinity(getenv func(string) string, nodes []ras.Grant) ([]ras.Pin, error) {
	const file = "LSB_AFFINITY_HOSTFILE"
	if getenv(file) == "" {
		return nil, nil
	}
	granted := make(map[string]bool, len(nodes))
	for _, n := range nodes {
		granted[n.Name] = true
	}
	var pins []ras.Pin
	err := batchsys.EachLine(getenv, file, func(words []string) error {
		if len(words) < 2 {
			return errors.New("expected a host and a list of CPUs")
		}
		if !granted[words[0]] {
			return fmt.Errorf("the host %s is not in the job's allocation", words[0])
		}
		cpus, err := cpuset.Parse(words[1])
		pins = append(pins, ras.Pin{Node: words[0], CPUs: slices.Collect(cpus.All())})
		return err
	})
	return pins, err
}
