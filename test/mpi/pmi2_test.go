package mpi_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/goprte/goprte/test/harness"
)

func TestPMI2(t *testing.T) {
	program := build(t, slurmPMI, "pmi2")
	e := harness.NewCluster(t, 2).Env
	assert.Equal(t, []string{
		"0 of 3: got a=b; from 1", "0 on node1",
		"1 of 3: got a=b; from 2", "1 on node1",
		"2 of 3: got a=b; from 0", "2 on node2",
		"mapping (vector,(0,1,2),(1,1,1))",
	}, prterun(e, "--host node1:2,node2:1", program).OK().Sorted())
	assert.Equal(t, []string{"child 0 (one) app 0 on node2 of rank 0", "child 1 (two words) app 1 on node2 of rank 0"},
		prterun(e, "--host node1:2,node2:2 -n 1", program, "spawn").OK().Sorted())
	prterun(e, "--host node2", program, "out of luck").Exits(1, "rank 0", "node2", "out of luck")
}
