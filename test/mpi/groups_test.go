package mpi_test

import (
	"strconv"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/goprte/goprte/test/harness"
)

func TestGroups(t *testing.T) {
	each(t, everyPMIx, func(t *testing.T, library string) {
		groups := build(t, library, "groups")
		e := harness.New(t)
		pid := strconv.Itoa(dvm(e, t, "--launcher", "local", "--host", "a:6,b:6").Pid)
		prun := func(hosts string, words ...string) *harness.Process {
			return e.Start(append([]string{"prun", "--pid", pid, "--host", hosts}, words...)...)
		}
		passed := []string{"0 passed", "1 passed", "2 passed", "3 passed"}
		for _, hosts := range []string{"a:2,b:2", "a:4"} {
			for _, mode := range [][]string{{"tour"}, {"grow", "add"}, {"grow", "bootstrap"}, {"invite"}} {
				assert.Equal(t, passed, prun(hosts, append([]string{groups}, mode...)...).Wait().OK().Sorted(), mode)
			}
		}
		for _, hosts := range []string{"a:2,b:2", "a:3,b:1", "a:4"} {
			assert.Equal(t, passed[:3], prun(hosts, "--enable-recovery", groups, "loss").Wait().OK().Sorted(), hosts)
		}
		assert.Equal(t, passed[:1], prun("a:1", groups, "lonely").Wait().OK().Lines())

		second := prun("a:1,b:1", groups, "namesake", "second")
		assert.Equal(t, passed[:2], prun("a:1,b:1", groups, "namesake", "first").Wait().OK().Sorted())
		assert.Equal(t, passed[:2], second.Wait().OK().Sorted())
	})
}
