package defaults

import (
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/goprte/goprte/client"
	"github.com/goprte/goprte/test/harness"
	"github.com/goprte/goprte/test/need"
)

const (
	sayLimits = `echo $(umask) $(ulimit -Ss) $(ulimit -Sc) $(ulimit -Sl)`
	setLimits = "umask 027; ulimit -Ss 20000; ulimit -Sc 7; ulimit -Sl 32; "
)

// bash runs a script, in which $0 is a command that prints its limits.
func bash(t *testing.T, e *harness.Env, script string) []string {
	return e.Run(need.Program(t, "bash"), "-ec", script, sayLimits).OK().Lines()
}

func TestRanksOnOtherHostsGetTheCallersLimits(t *testing.T) {
	e := harness.NewCluster(t, 2).Env
	const run = `prterun --host node1,node2 bash -c "$0"`
	assert.Equal(t, []string{"0027 20000 7 32", "0027 20000 7 32"}, bash(t, e, setLimits+run))
	assert.Equal(t, "unlimited", strings.Fields(bash(t, e, "ulimit -s unlimited; "+run)[0])[1])
}

func TestRanksOfADVMGetTheCallersLimits(t *testing.T) {
	e := harness.New(t)
	const start = "umask 002; ulimit -Ss 4096; ulimit -Hs 16000; ulimit -Sc 0; ulimit -Sl 16; exec prte"
	prte := e.Start(need.Program(t, "bash"), "-ec", start)
	prte.AwaitLine("DVM ready")
	which := "pid:" + strconv.Itoa(prte.Pid)
	dvm := &harness.DVM{Env: e.With("PRTE_DVM=" + which), Prte: prte}
	defer dvm.Stop()

	const capped = "0027 16000 7 32"
	assert.Equal(t, []string{capped}, bash(t, dvm.Env, setLimits+`prun -n 1 bash -c "$0"`))
	assert.Equal(t, []string{capped}, bash(t, dvm.Env, setLimits+`echo "bash -c '$0'" | prun --tasks -`))
	assert.Equal(t, []string{"0002 4096 0 16"},
		bash(t, dvm.Env, setLimits+`prun -n 1 --prtemca prte_fwd_limits 0 bash -c "$0"`))

	e.Write("child", "#!/usr/bin/env bash\n"+sayLimits+"\n")
	e.Write("parent", `#!/usr/bin/env bash
ask() { printf '%s\n' "$@" >&$PMI_FD; read -r _ <&$PMI_FD; }
ask 'cmd=init pmi_version=1 pmi_subversion=1'
ask mcmd=spawn nprocs=1 execname=./child totspawns=1 spawnssofar=1 argcnt=0 preput_num=0 info_num=0 endcmd
ask cmd=finalize
`)
	assert.Equal(t, []string{capped}, bash(t, dvm.Env, setLimits+"prun -n 1 ./parent"), "a spawned job")

	old := syscall.Umask(0o037)
	spec, err := client.NewSpec("sh", "-c", "umask")
	syscall.Umask(old)
	require.NoError(t, err)
	spec.Apps[0].Procs = 1
	c, err := client.Dial(t.Context(), which)
	require.NoError(t, err)
	defer c.Close()
	job, err := c.Spawn(t.Context(), spec)
	require.NoError(t, err)
	var out strings.Builder
	_, err = job.Wait(t.Context(), &out, nil)
	require.NoError(t, err)
	assert.Equal(t, "0037\n", out.String())
}
