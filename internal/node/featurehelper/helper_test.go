package featurehelper

import (
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/goprte/goprte/internal/resource/features"
)

func write(t *testing.T, path, text string) {
	require.NoError(t, os.MkdirAll(filepath.Dir(path), 0o755))
	require.NoError(t, os.WriteFile(path, []byte(text), 0o755))
}

// site makes conf's program ./h out of script, which may write to $LOG.
func site(t *testing.T, conf, script string) (c *features.Config, log func() string) {
	dir := t.TempDir()
	t.Setenv("LOG", dir+"/log")
	write(t, dir+"/h", "#!/bin/sh\n"+script)
	c, err := features.Parse(dir+"/helpers.conf", []byte(conf), nil)
	require.NoError(t, err)
	return c, func() string {
		data, _ := os.ReadFile(dir + "/log")
		return string(data)
	}
}

func TestSlurmConvention(t *testing.T) {
	t.Setenv("PRTE_DVM_SECRET", "hush")
	c, log := site(t, "Feature=a,b,c Helper=./h\nNodeName=n2 Feature=d Helper=./h",
		`echo "$PRTE_NODE_NAME $# $1$PRTE_DVM_SECRET" >>"$LOG"; printf 'b\r\nd\nunknown\n'`)
	state, err := Read(t.Context(), c, "n1")
	require.NoError(t, err)
	require.Equal(t, features.State{Active: []string{"b"}, Available: []string{"a", "b", "c"}}, state)
	require.NoError(t, Set(t.Context(), c, "n1", []string{"a", "c"}))
	require.Equal(t, "n1 0 \nn1 1 a\nn1 1 c\n", log())
	require.ErrorContains(t, Set(t.Context(), c, "n1", []string{"d"}), "no helper controls it on n1")
}

func TestKeyValueConvention(t *testing.T) {
	c, _ := site(t, "Feature=nps,mig Helper=./h Flags=keyvalue",
		`case $1 in '') printf '%s\n' nps=1 nps=4 mig=on x=y;; nps) echo 4;; mig) echo mig=on $MORE;; esac`)
	state, err := Read(t.Context(), c, "n1")
	require.NoError(t, err)
	want := features.State{Active: []string{"nps=4", "mig=on"}, Available: []string{"nps=1", "nps=4", "mig=on"}}
	require.Equal(t, want, state)
	t.Setenv("MORE", "mig=off")
	_, err = Read(t.Context(), c, "n1")
	require.ErrorContains(t, err, "2 values for the key mig")
}

func TestFailures(t *testing.T) {
	c, log := site(t, "Feature=a,b Helper=./h", `echo "$1" >>"$LOG"; echo a; echo jammed >&2; exit 3`)
	require.ErrorContains(t, Set(t.Context(), c, "n1", []string{"a", "b"}), "exited with status 3: jammed")
	require.Equal(t, "a\n", log())
	state, err := Read(t.Context(), c, "n1")
	require.ErrorContains(t, err, "jammed")
	require.Empty(t, state.Active)

	c, _ = site(t, "Feature=a Helper=./h", "sleep 1000")
	c.ExecTime = time.Millisecond
	require.ErrorContains(t, Set(t.Context(), c, "n1", []string{"a"}), "still running after ExecTime")
}

func TestRebootProgram(t *testing.T) {
	c, log := site(t, `RebootProgram="./h now"`, `echo "$* $PRTE_NODE_NAME $PRTE_NODE_FEATURES" >"$LOG"; kill -TERM $$`)
	require.NoError(t, Reboot(t.Context(), c, "n1", []string{"a", "b"}))
	require.Equal(t, "now n1 a,b\n", log())
	c, _ = site(t, "RebootProgram=./h", "echo must be root >&2; exit 1")
	require.ErrorContains(t, Reboot(t.Context(), c, "n1", nil), "must be root")
	require.ErrorContains(t, Reboot(t.Context(), nil, "n1", nil), "no RebootProgram")
}

func TestContribHelpers(t *testing.T) {
	sys := t.TempDir()
	t.Setenv("SYSFS", sys)
	write(t, sys+"/devices/system/cpu/smt/control", "on\n")
	write(t, sys+"/kernel/mm/transparent_hugepage/enabled", "always [madvise] never\n")
	path, err := filepath.Abs("../../../contrib/features/helpers.conf")
	require.NoError(t, err)
	data, err := os.ReadFile(path)
	require.NoError(t, err)
	c, err := features.Parse(path, data, nil)
	require.NoError(t, err)

	state, err := Read(t.Context(), c, "n1")
	require.NoError(t, err)
	require.Equal(t, features.State{
		Active:    []string{"smt_on", "thp=madvise"},
		Available: []string{"smt_on", "smt_off", "thp=always", "thp=madvise", "thp=never"},
	}, state)
	require.NoError(t, Set(t.Context(), c, "n1", []string{"smt_off", "thp=never"}))
	state, err = Read(t.Context(), c, "n1")
	require.NoError(t, err)
	require.Equal(t, []string{"smt_off", "thp=never"}, state.Active)
}
