package params

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/goprte/goprte/internal/api"
)

func home(t *testing.T, file, text string) string {
	dir := t.TempDir()
	require.NoError(t, os.MkdirAll(filepath.Join(dir, filepath.Dir(file)), 0o700))
	require.NoError(t, os.WriteFile(filepath.Join(dir, file), []byte(text), 0o600))
	return "HOME=" + dir
}

func TestTheStrongestSourceWins(t *testing.T) {
	var s Set
	require.NoError(t, s.PutAny("plm_rsh_agent", "flag", CommandLine))
	require.NoError(t, s.Parse("tune", []byte("plm_ssh_chdir = tune\nplm_ssh_cache_dir = tune"), TuneFile))
	file := home(t, ".prte/mca-params.conf", "plm_ssh_agent = file\nplm_ssh_args = file\nplm_ssh_chdir = file\n")
	env := []string{file, "PRTE_MCA_plm_ssh_agent=env", "PRTE_MCA_plm_ssh_args=env", "PRTE_MCA_plm="}
	require.NoError(t, s.Load(env, false))
	for id, want := range map[ID]string{SSHAgent: "flag", SSHArgs: "env", SSHDir: "file", SSHCacheDir: "tune"} {
		assert.Equal(t, want, s.Text(id))
	}
	weaker, _ := s.Within(SSHAgent, SystemFile, UserFile)
	assert.Equal(t, "file", weaker)
	_, set := s.Lookup(Launcher)
	assert.False(t, set)
}

func TestOnlyMpirunReadsOpenMPIsPlaces(t *testing.T) {
	env := []string{home(t, ".openmpi/mca-params.conf", "btl = self\nnonsense\norte_default_hostfile = h\n"),
		"OMPI_MCA_rmaps_base_oversubscribe=yes", "OMPI_MCA_plm_slurm_args=--external-launcher", "OMPI_MCA_pml=ob1"}
	var mpirun, prterun Set
	require.NoError(t, mpirun.Load(env, true))
	require.NoError(t, prterun.Load(env, false))
	assert.True(t, mpirun.Bool(Oversubscribe, false))
	assert.Equal(t, "h", mpirun.Text(DefaultHostfile))
	assert.Empty(t, mpirun.Warnings)
	assert.Empty(t, mpirun.Library)
	assert.False(t, prterun.Bool(Oversubscribe, false))
	assert.Equal(t, "--external-launcher", prterun.Text(SlurmArgs))
}

func TestLibraryParametersPassThrough(t *testing.T) {
	var s Set
	require.NoError(t, s.PutAny("btl", "^openib", CommandLine))
	require.NoError(t, s.PutAny("gds", "hash", CommandLine))
	require.NoError(t, s.Parse("tune", []byte("pml = ucx\n--mca pml ob1\n"), TuneFile))
	assert.Equal(t, []api.EnvEdit{
		{Op: api.EnvDefault, Name: "OMPI_MCA_pml", Value: "ob1"}, {Op: api.EnvDefault, Name: "OMPI_MCA_pml", Value: "ucx"},
		{Name: "OMPI_MCA_btl", Value: "^openib"}, {Name: "PMIX_MCA_gds", Value: "hash"},
	}, s.Library)
	assert.Empty(t, s.Warnings)
}

func TestWarnings(t *testing.T) {
	var s Set
	require.NoError(t, s.PutAny("plm_ssh_agnet", "x", CommandLine))
	require.NoError(t, s.Parse("f", []byte("prte_keep_fqdn_hostnames = 1\nprte_keep_fqdn_hostnames = 0\n"), UserFile))
	assert.Equal(t, []string{
		"ignoring unknown parameter plm_ssh_agnet; the nearest known one is plm_ssh_agent",
		"f:2: parameter prte_keep_fqdn_hostnames has no effect: node names are always kept as written",
	}, s.Warnings)
}

func TestFilesAsPeopleSaveThem(t *testing.T) {
	for text, want := range map[string]string{
		"plm_ssh_args=-p 22":                         "-p 22",
		"\ufeff# c\r\n\tplm_ssh_args\t=\t-p 22 \r\n": "-p 22",
		`plm_ssh_args = "-p 22" # the port`:          "-p 22",
		`plm_ssh_args = -o A=b#c`:                    "-o A=b#c",
		`plm_ssh_args = "-o" "A=x #y"`:               `"-o" "A=x #y"`,
		"-mca plm_ssh_args '-o A=b'":                 "-o A=b",
	} {
		var s Set
		require.NoError(t, s.Parse("f", []byte(text), UserFile))
		assert.Equal(t, want, s.Text(SSHArgs), text)
	}
	assert.ErrorContains(t, new(Set).Parse("f", []byte("\nplm ssh"), UserFile), "f:2: expected NAME = VALUE")
	assert.ErrorContains(t, new(Set).Load([]string{"PRTE_MCA_routed_radix=x"}, false), "$PRTE_MCA_routed_radix")
}

func TestSeconds(t *testing.T) {
	for text, want := range map[string]time.Duration{
		"90":      90 * time.Second,
		"1:30":    90 * time.Second,
		"1m30s":   90 * time.Second,
		"0.25":    250 * time.Millisecond,
		"1:0:0:0": 24 * time.Hour,
		"0":       0,
	} {
		got, err := ParseSeconds(text)
		require.NoError(t, err)
		assert.Equal(t, want, got)
	}
	for _, text := range []string{"", "-1", "-1s", "NaN", "1e3", "1:", "1:1:1:1:1", strings.Repeat("9", 30)} {
		_, err := ParseSeconds(text)
		assert.Error(t, err, text)
	}
}

func TestEveryNameIsUsedOnce(t *testing.T) {
	seen := map[string]bool{}
	for name := range allNames {
		assert.False(t, seen[name], name)
		seen[name] = true
	}
	for id := range Count {
		assert.NotEmpty(t, Table[id].Help, id)
	}
}

func FuzzParse(f *testing.F) {
	f.Add([]byte("plm = ssh # c\n--mca btl 'self'\nrouted_radix=2"))
	f.Fuzz(func(t *testing.T, data []byte) {
		var s Set
		if err := s.Parse("f", data, TuneFile); err != nil {
			require.True(t, strings.HasPrefix(err.Error(), "f:"), err)
		}
		for _, edit := range s.Library {
			require.NotContains(t, edit.Name, "=")
		}
	})
}
