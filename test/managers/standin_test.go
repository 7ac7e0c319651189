package managers

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/goprte/goprte/test/harness"
)

// uneven is what every stand-in's job has.
var uneven = map[string]int{"node1": 1, "node2": 2, "node3": 1, "node4": 2}

// standIn returns the setting of a job of the manager played by testdata/dir.
// The commands are installed under a name that a shell would take apart.
func standIn(t *testing.T, c *harness.Cluster, dir string) *harness.Env {
	bin := c.Path("it's $(here)")
	for _, name := range []string{"prte", "prterun"} {
		harness.Copy(t, harness.Bin(t, name), filepath.Join(bin, name))
	}
	tools := filepath.Join(harness.Root(t), "test", "managers", "testdata", dir)
	e := c.With("PATH="+strings.Join([]string{tools, bin, harness.BinDir(t), os.Getenv("PATH")}, ":"), "HOME="+c.Dir,
		"STANDIN_HOSTS=node1 node2 node3 node4", "STANDIN_LOG="+c.Write("calls", ""),
		"STANDIN_CLUSTER="+filepath.Join(harness.Root(t), "contrib", "testcluster"),
		"SLINGSHOT_VNIS=vni-head", "CUDA_VISIBLE_DEVICES=gpu-head")
	switch dir {
	case "slurm":
		return e.With("SLURM_JOB_ID=42", "SLURM_JOB_NODELIST=node[1-4]", "SLURM_TASKS_PER_NODE=1,2,1,2",
			"SLURM_CPUS_PER_TASK=1", "SLURM_TRES_PER_TASK=cpu=1", "STANDIN_RELEASE=2405", "STANDIN_VERSION=slurm 24.05.0-0rc1")
	case "lsf":
		return e.With("LSB_JOBID=42", "LSF_BINDIR="+tools, "LSB_MCPU_HOSTS=node1 1 node2 2 node3 1 node4 2")
	case "sge":
		return e.With("JOB_ID=42", "SGE_ROOT="+c.Dir, "ARC=lx-amd64", "PE_HOSTFILE="+c.Write("pe",
			"node1 1 q@node1 UNDEFINED\nnode2 2 q@node2 UNDEFINED\nnode3 1 q@node3 UNDEFINED\nnode4 2 q@node4 UNDEFINED\n"))
	case "flux":
		return e.With("FLUX_URI=local:///flux",
			"STANDIN_R="+c.Write("R", `{"version": 1, "execution": {"nodelist": ["node[1-4]"],
			"R_lite": [{"rank": "0,2", "children": {"core": "0"}}, {"rank": "1,3", "children": {"core": "0-1"}}]}}`))
	case "torque":
		e = e.With("PBS_VERSION=TORQUE-6.1.3")
	}
	nodes := c.Write("spool/aux/42.head", "node1\nnode2\nnode2\nnode3\nnode4\nnode4\n")
	return e.With("PBS_JOBID=42.head", "PBS_ENVIRONMENT=PBS_BATCH", "PBS_NODEFILE="+nodes, "STANDIN_NODEFILE="+nodes)
}

func TestStandIns(t *testing.T) {
	for dir, launcher := range map[string]string{
		"slurm": "slurm", "lsf": "lsf", "pals": "pals", "aprun": "pals",
		"pbs": "pbs", "torque": "pbs", "sge": "sge", "flux": "flux",
	} {
		t.Run(dir, func(t *testing.T) {
			c := cluster(t)
			e := standIn(t, c, dir)
			p := dvm(t, e, "prte", "-v", "--hostfile", c.Write("some", "node3\nnode4\n"))
			require.Regexp(t, `launcher.*\b`+launcher+`\b`, p.Stderr())
			require.Equal(t, map[string]int{"node3": 1, "node4": 2}, slots(t, e))

			e.Run("prun", "--activate", "node1,node2", "-n", "1", "true").OK()
			require.Equal(t, uneven, slots(t, e))
			require.Equal(t, uneven, hosts(e, "prun"))
			granted := []string{"node1 vni-node1 gpu-node1", "node2 vni-node2 gpu-node2"}
			if dir == "flux" {
				granted = []string{"node1 vni-head gpu-head", "node2 vni-head gpu-head"}
			}
			require.Equal(t, granted,
				e.Run("prun", "--host", "node1,node2", "sh", "-c",
					"echo $(hostname) $SLINGSHOT_VNIS $CUDA_VISIBLE_DEVICES $PRTE_DVM_SECRET").OK().Sorted())
			require.NotContains(t, e.Read("calls"), secret(t, c))

			e.Run("pterm").OK()
			p.Wait().OK()
			left, _ := filepath.Glob(c.Path(".goprte-secret-*"))
			require.Empty(t, left)

			e.With("STANDIN_BROKEN=the licence has run out").Run("prterun", "true").Exits(1, "the licence has run out")
		})
	}
}

// secret is what the test's own launcher handed its daemons.
func secret(t *testing.T, c *harness.Cluster) string {
	name := "secret"
	if files, _ := filepath.Glob(c.Path(".goprte-secret-*")); len(files) > 0 {
		info, err := os.Stat(files[0])
		require.NoError(t, err)
		require.Equal(t, os.FileMode(0o600), info.Mode())
		name = filepath.Base(files[0])
	}
	secret := strings.TrimSpace(c.Read(name))
	require.NotEmpty(t, secret)
	return secret
}

func TestSecretFileGoesWithAKilledDVM(t *testing.T) {
	c := cluster(t)
	p := dvm(t, standIn(t, c, "pbs"), "prte")
	secret(t, c)
	p.Signal(os.Kill)
	p.Wait()
	harness.Eventually(t, "the file to go", func() bool {
		left, _ := filepath.Glob(c.Path(".goprte-secret-*"))
		return len(left) == 0
	})
}

func TestSlurmReleases(t *testing.T) {
	for _, r := range []struct {
		release  int
		version  string
		injected bool
		tries    []string // the first word of each srun that launches
	}{
		{1905, "slurm 19.05.5", false, []string{"--ntasks-per-node=1"}},
		{1905, "?", false, []string{"--overlap", "--ntasks-per-node=1"}},
		{2302, "slurm 23", false, []string{"--overlap"}},
		{2311, "slurm 23", true, []string{"--external-launcher"}},
		{2311, "slurm 23.11.10", true, []string{"--external-launcher"}},
		{2311, "slurm 24.05.1", true, []string{"--external-launcher=goprte", "--external-launcher"}},
		{2511, "slurm 25.11.0", true, []string{"--external-launcher=goprte"}},
		{2511, "Segmentation fault", false, []string{"--overlap"}},
	} {
		t.Run(fmt.Sprint(r.release, " ", r.version), func(t *testing.T) {
			c := cluster(t)
			e := standIn(t, c, "slurm").With(fmt.Sprint("STANDIN_RELEASE=", r.release), "STANDIN_VERSION="+r.version)
			if r.injected {
				e = e.With("PRTE_MCA_plm_slurm_args=--external-launcher", "OMPI_MCA_plm_slurm_args=--external-launcher")
			}
			c.Write(".prte/mca-params.conf", "plm_slurm_args = --comment=admin\n")
			out := e.Run("prterun", "--host", "node4", "hostname").OK()
			require.Equal(t, "node4\n", out.Stdout)
			require.Empty(t, out.Stderr)

			calls := strings.Split(strings.TrimSpace(e.Read("calls")), "\n")
			require.Equal(t, "srun --version", calls[0])
			require.Len(t, calls[1:], len(r.tries))
			for i, try := range r.tries {
				require.Regexp(t, "^srun "+try+"[ -].*--comment=admin", calls[1+i])
			}
		})
	}
}

func TestSlurmArgumentsOnTheCommandLine(t *testing.T) {
	e := standIn(t, cluster(t), "slurm").With("PRTE_MCA_plm_slurm_args=--external-launcher")
	e.Run("prterun", "--prtemca", "plm_slurm_args", "--comment=mine --external-launcher", "--host", "node4", "true").OK()
	require.Regexp(t, "srun --external-launcher.* --comment=mine --jobid", e.Read("calls"))
}

func TestFluxJobTakesItsOwnR(t *testing.T) {
	e := standIn(t, cluster(t), "flux").With("FLUX_JOB_ID=f1")
	dvm(t, e, "prte")
	require.Equal(t, map[string]int{"node2": 1, "node4": 1}, hosts(e, "prun"))
	require.JSONEq(t,
		`{"version": 1, "execution": {"nodelist": ["node[2,4]"], "R_lite": [{"rank": "0-1", "children": {"core": "0"}}]}}`,
		e.Run("prtectl", "resources").OK().Stdout)
}

func TestFluxBrokersThatShareAHost(t *testing.T) {
	c := cluster(t)
	e := standIn(t, c, "flux").With("STANDIN_HOSTS=node1 node1 node2")
	c.Write("R",
		`{"version": 1, "execution": {"nodelist": ["node[1,1,2]"], "R_lite": [{"rank": "0-2", "children": {"core": "0"}}]}}`)
	dvm(t, e, "prte")
	require.Equal(t, map[string]int{"node1": 2, "node2": 1}, hosts(e, "prun"))
	require.Contains(t, e.Run("prtectl", "resources").OK().Stdout, `"nodelist":["node[1-2]"]`)
}

func TestLSFAffinityFile(t *testing.T) {
	c := cluster(t)
	cpus := allowedCPUs(t)
	pins := c.Write("pins", fmt.Sprintf("node4 %d\nnode3 %d 0 2\n", cpus[1], cpus[0]))
	e := standIn(t, c, "lsf").With("LSB_AFFINITY_HOSTFILE=" + pins)
	require.Equal(t, []string{fmt.Sprint("0 node4 ", cpus[1]), fmt.Sprint("1 node3 ", cpus[0])},
		e.Run("prterun", "sh", "-c", "echo $PMI_RANK $(hostname) "+binding).OK().Sorted())

	var chosen struct{ Ranks []struct{ Node string } }
	out := e.Run("prterun", "-n", "1", "--map-by", "node", "--display", "map", "--json", "true").OK()
	require.NoError(t, json.Unmarshal([]byte(out.Stdout), &chosen))
	require.Equal(t, "node1", chosen.Ranks[0].Node)
}

func TestMalformedVariable(t *testing.T) {
	harness.New(t).With("SLURM_JOB_ID=1", "SLURM_JOB_NODELIST=a", "SLURM_TASKS_PER_NODE=2(x").
		Run("prterun", "true").Exits(2, "SLURM_TASKS_PER_NODE")
}

func TestMissingDaemonSaysWhatToInstall(t *testing.T) {
	for dir, said := range map[string]string{"lsf": "No such file", "flux": "No such file", "pbs": "status 254"} {
		t.Run(dir, func(t *testing.T) {
			standIn(t, cluster(t), dir).Run("prterun", "--launch-agent", "/nowhere/prted", "--host", "node4", "true").
				Exits(1, "node4", said, "install")
		})
	}
}

func TestPBSSaysWhereADaemonsWordsAre(t *testing.T) {
	standIn(t, cluster(t), "pbs").Run("prterun", "--launch-agent", "/bin/false", "--host", "node4", "true").
		Exits(1, "node4", "the job's error file")
}

func TestPBSWithANodeFileOfTheUsersOwn(t *testing.T) {
	c := cluster(t)
	e := standIn(t, c, "pbs").With("PBS_NODEFILE=" + c.Write("half", "node3\nnode4\n"))
	e.Run("prterun", "true").Exits(1, "the job's own node file", "--hostfile")
	e = e.With("PBS_CONF_FILE=" + c.Write("pbs.conf", "PBS_HOME="+c.Path("spool")+"\n"))
	require.Equal(t, map[string]int{"node3": 1, "node4": 1}, hosts(e, "prterun"))
}

func TestFluxJobThatHasLeftANode(t *testing.T) {
	e := standIn(t, cluster(t), "flux").With("FLUX_JOB_ID=f1", "STANDIN_TASKS_ENDED=node4")
	e.Run("prterun", "true").Exits(1, "node4", "its tasks there have ended", "flux batch")
}

func TestRanksGetNoneOfOurFluxTask(t *testing.T) {
	c := cluster(t)
	e := standIn(t, c, "flux").With("FLUX_JOB_ID=f1", "FLUX_TASK_RANK=0", "FLUX_JOB_TMPDIR="+c.Dir)
	require.Equal(t, []string{"FLUX_JOB_ID=f1"},
		e.Sh("prterun --host node4 env | grep -E '^FLUX_(JOB|TASK)'").OK().Lines())
}
