package mpi_test

import (
	"slices"
	"strconv"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/goprte/goprte/test/harness"
)

func TestAWrapperMayUseItsOwnDescriptors(t *testing.T) {
	each(t, []string{mpich4, mpich5}, func(t *testing.T, library string) {
		program := build(t, library, "basics")
		e := oneHost(t, library)
		const low = "exec 3>&1 4>&2 5<&0 6>&1 7>&1 8>&1 9>&1"
		for shell, script := range map[string]string{
			"sh":   low + `; { "$0"; } 2>&1`,
			"bash": low + ` 10>&1 19>&1 42>&1 99>&1 100>&1 200>&1 {log}>&1 {in}< <(:); "$0" 2> >(cat >&2)`,
		} {
			assert.Equal(t, sums(2, 2), prterun(e, "-n 2", shell, "-c", script, program).OK().Sorted(), shell)
		}
	})
}

func TestARankHasNoDescriptorButItsOwn(t *testing.T) {
	// With this many, some rank's socket is made under the very number that it is to have.
	const ranks = 40
	const list = `for fd in $(seq 3 255); do [ ! -e /proc/$$/fd/$fd ] || echo $fd; done`
	e := harness.New(t)
	own := append(e.Sh(list).OK().Lines(), "43") // with any that the test was started with
	out := prterun(e, "--oversubscribe -n "+strconv.Itoa(ranks), "sh", "-c", list).OK()
	assert.Equal(t, slices.Sorted(slices.Values(slices.Repeat(own, ranks))), out.Sorted())
}

func TestPMIUnderALowLimitOnOpenFiles(t *testing.T) {
	const rank = `echo cmd=get_appnum >&$PMI_FD; read -r reply <&$PMI_FD; echo $PMI_FD $reply`
	out := harness.New(t).Run("sh", "-c", `ulimit -n 40; exec prterun -n 1 bash -c "$0"`, rank)
	assert.Equal(t, []string{"39 cmd=appnum rc=0 appnum=0"}, out.OK().Lines())
}

// Flux's broker takes the first value of a key after any space, and goes on only with 1.1.
// TestSessions shows that MPICH 5 reads 1.2 in the same answer.
func TestAClientThatAcceptsOnlyPMI11(t *testing.T) {
	const rank = `say() { echo "cmd=$1" >&$PMI_FD; read -r reply <&$PMI_FD; }
value() { rest=${reply#* $1=}; echo ${rest%% *}; }
say "init pmi_version=1 pmi_subversion=1"; version=$(value pmi_version).$(value pmi_subversion)
say get_my_kvsname; kvs=$(value kvsname)
say "put kvsname=$kvs key=$PMI_RANK value=from$PMI_RANK"; say barrier_in
say "get kvsname=$kvs key=$((1 - PMI_RANK))"; echo $version $(value value); say finalize`
	out := prterun(harness.New(t), "-n 2", "bash", "-c", rank)
	assert.Equal(t, []string{"1.1 from0", "1.1 from1"}, out.OK().Sorted())
}
