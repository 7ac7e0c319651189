package mpi_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/goprte/goprte/test/harness"
)

func TestWhatARankLearnsAtItsStart(t *testing.T) {
	each(t, everyPMIx, func(t *testing.T, library string) {
		const options = "--host node1:2,node2:1 --pset sea --bind-to core:overload-allowed --memory-alloc-kinds system,mpi"
		facts := build(t, library, "facts")
		assert.Equal(t, []string{
			"0 with 01 on 10.77.0.1; sea is 012", "1 with 01 on 10.77.0.1; sea is 012", "2 with 2 on 10.77.0.2; sea is 012",
		}, prterun(harness.NewCluster(t, 2).Env, options, facts, "start").OK().Sorted())
	})
}

func TestWhatARankIsTold(t *testing.T) {
	each(t, everyPMIx, func(t *testing.T, library string) {
		facts := build(t, library, "facts")
		e := harness.New(t)
		const hosts = "--launcher local --host "
		assert.Equal(t, []string{"child of 1"}, prterun(e, hosts+"a:2,b:1 -n 2", facts, "offspring").OK().Lines())
		assert.Equal(t, []string{
			"0 lost 2 with 7", "0 lost 3 with 137", "0 lost 4 with 0", "1 lost 2 with 7", "1 lost 3 with 137", "1 lost 4 with 0",
		}, prterun(e, hosts+"a:3,b:2 --enable-recovery", facts, "deaths").Exits(7).Sorted())
		prterun(e, hosts+"a,b", facts, "access").OK()
		assert.Equal(t, []string{"0 went quiet", "0 went quiet", "1 went quiet", "1 went quiet"},
			prterun(e, hosts+"a:2,b:1", facts, "quiet").OK().Lines())

		e.DescribeGPUs("root", 4)
		const twoEach = "--host localhost:2 --prtemca sysfs_root root --map-by device=gpu:NDEV=2 --bind-to none"
		const has = " has gpu://localhost::nvidia"
		assert.Equal(t, []string{"0" + has + "0", "0" + has + "1", "1" + has + "2", "1" + has + "3"},
			prterun(e, twoEach, facts, "devices").OK().Sorted())
	})
}

func TestARankMonitorsResourceUsage(t *testing.T) {
	each(t, everyPMIx, func(t *testing.T, library string) {
		assert.Equal(t, []string{"0 on a is light", "1 on b is heavy", "2 on b is light"},
			prterun(harness.New(t), "--launcher local --host a:1,b:2", build(t, library, "usage")).OK().Lines())
	})
}

func TestWhatMPICHIsTold(t *testing.T) {
	program := build(t, mpich5, "mourner")
	const options = "-n 3 --oversubscribe --enable-recovery --memory-alloc-kinds mpi:alloc_mem"
	const kinds = "mpi,system,mpi:alloc_mem"
	assert.Equal(t, []string{"0 lost 2, and has " + kinds, "1 lost 2, and has " + kinds},
		prterun(oneHost(t, mpich5), options, program).Exits(1, "without calling MPI_Finalize").Sorted())
}
