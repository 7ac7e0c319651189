package registry

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/goprte/goprte/ras"
)

// env reads "A=b;C=d". A value that begins with "<" goes into a file.
func env(t testing.TB, text string) func(string) string {
	vars := map[string]string{}
	for variable := range strings.SplitSeq(text, ";") {
		name, value, _ := strings.Cut(variable, "=")
		if content, isFile := strings.CutPrefix(value, "<"); isFile {
			value = filepath.Join(t.TempDir(), "file")
			require.NoError(t, os.WriteFile(value, []byte(content), 0o644))
		}
		vars[name] = value
	}
	return func(name string) string { return vars[name] }
}

func show(a *ras.Allocation) string {
	if a == nil {
		return "none"
	}
	text := a.Manager + " " + a.ID
	for _, n := range a.Nodes {
		text += strings.TrimSuffix(fmt.Sprintf(" %s:%d@%s", n.Name, n.Slots, n.Job), "@")
	}
	if a.CPUsPerTask != 0 {
		text += fmt.Sprint(" x", a.CPUsPerTask)
	}
	if a.Affinity != nil {
		text += fmt.Sprint(" ", a.Affinity)
	}
	return text
}

// program makes a folder that holds a script.
func program(t *testing.T, name, script string) (dir string) {
	path := filepath.Join(t.TempDir(), name)
	require.NoError(t, os.MkdirAll(filepath.Dir(path), 0o755))
	require.NoError(t, os.WriteFile(path, []byte("#!/bin/sh\n"+script), 0o755))
	return filepath.Dir(path)
}

const (
	slurmJob = "SLURM_JOB_ID=7;SLURM_JOB_NODELIST=n[08-10],big;SLURM_TASKS_PER_NODE=2(x3),1;"
	hetJob   = "SLURM_JOB_ID=7;SLURM_HET_SIZE=2;SLURM_JOB_NODELIST_HET_GROUP_0=a;SLURM_TASKS_PER_NODE_HET_GROUP_0=1;" +
		"SLURM_JOB_NODELIST_HET_GROUP_1=a,b;SLURM_TASKS_PER_NODE_HET_GROUP_1=2(x2);SLURM_CPUS_PER_TASK_HET_GROUP_1=4;"
	pbsJob = "PBS_JOBID=7.srv;PBS_ENVIRONMENT=PBS_BATCH;"
	sgeJob = "SGE_ROOT=/sge;ARC=lx;JOB_ID=7;"
	lsfJob = "LSB_JOBID=7;LSB_MCPU_HOSTS=a 2 b 1 a 1 ;"
)

func TestAllocation(t *testing.T) {
	for vars, want := range map[string]string{
		"":                                 "none",
		"JOB_ID=7;PBS_JOBID=7":             "none",
		slurmJob:                           "slurm 7 n08:2 n09:2 n10:2 big:1",
		slurmJob + pbsJob:                  "slurm 7 n08:2 n09:2 n10:2 big:1",
		slurmJob + "SLURM_CPUS_PER_TASK=3": "slurm 7 n08:2 n09:2 n10:2 big:1 x3",
		"SLURM_JOBID=7;SLURM_NODELIST=r[0-1]b[1];SLURM_JOB_CPUS_PER_NODE=8,4": "slurm 7 r0b1:8 r1b1:4",
		// Inside a step that has one of the job's nodes.
		slurmJob + "SLURM_STEP_NODELIST=big;SLURM_TASKS_PER_NODE=1;" +
			"SLURM_JOB_CPUS_PER_NODE=8(x3),2;SLURM_CPUS_PER_TASK=2": "slurm 7 n08:4 n09:4 n10:4 big:1 x2",
		hetJob: "slurm 7 a:3@7+0 b:2@7+1",
		hetJob + "SLURM_CPUS_PER_TASK_HET_GROUP_0=4":                    "slurm 7 a:3@7+0 b:2@7+1 x4",
		strings.ReplaceAll(hetJob, "HET", "PACK"):                       "slurm 7 a:3@7+0 b:2@7+1",
		lsfJob + "LSB_AFFINITY_HOSTFILE=<":                              "lsf 7 a:3 b:1",
		lsfJob + "LSB_AFFINITY_HOSTFILE=<a 0,1 0 2\nb 4-5\n":            "lsf 7 a:3 b:1 [{a [0 1]} {b [4 5]}]",
		"LSB_JOBID=7;LSB_HOSTS=a a b":                                   "lsf 7 a:2 b:1",
		"LSB_JOBID=7;LSB_DJOB_HOSTFILE=<a\nb\nb":                        "lsf 7 a:1 b:2",
		pbsJob + "PBS_NODEFILE=<b\r\na\r\n\r\nb\r\n":                    "pbs 7.srv b:2 a:1",
		"COBALT_JOBID=7;COBALT_NODEFILE=<a\n":                           "pbs 7 a:1",
		sgeJob + "PE_HOSTFILE=<a 4 q@a UNDEFINED\n\nb 1 q@b\na 2 r@a x": "sge 7 a:6 b:1",
	} {
		alloc, err := Allocation(env(t, vars), "")
		require.NoError(t, err, vars)
		require.Equal(t, want, show(alloc), vars)
	}
}

func TestMalformedVariableIsNamed(t *testing.T) {
	for vars, want := range map[string]string{
		"SLURM_JOB_ID=7":                              "SLURM_JOB_NODELIST is not set",
		slurmJob + "SLURM_JOB_NODELIST=n[1-":          `SLURM_JOB_NODELIST="n[1-" is malformed`,
		slurmJob + "SLURM_TASKS_PER_NODE=":            "SLURM_TASKS_PER_NODE is not set",
		slurmJob + "SLURM_TASKS_PER_NODE=2(x4":        `SLURM_TASKS_PER_NODE="2(x4" is malformed`,
		slurmJob + "SLURM_TASKS_PER_NODE=2(x3)":       "counts for 3 nodes, but SLURM_JOB_NODELIST has 4",
		slurmJob + "SLURM_TASKS_PER_NODE=1(x9999999)": "SLURM_TASKS_PER_NODE",
		slurmJob + "SLURM_CPUS_PER_TASK=two":          "SLURM_CPUS_PER_TASK",
		hetJob + "SLURM_HET_SIZE=3":                   "SLURM_JOB_NODELIST_HET_GROUP_2 is not set",
		"LSB_JOBID=7":                                 "none of LSB_MCPU_HOSTS",
		lsfJob + "LSB_MCPU_HOSTS=a 2 b":               "b has no slot count",
		lsfJob + "LSB_MCPU_HOSTS=a b":                 "LSB_MCPU_HOSTS",
		lsfJob + "LSB_AFFINITY_HOSTFILE=<a 0\nc 1":    "file:2: the host c is not in",
		pbsJob:                             "PBS_NODEFILE is not set",
		pbsJob + "PBS_NODEFILE=/no/such":   "cannot read $PBS_NODEFILE",
		pbsJob + "PBS_NODEFILE=<\n":        "names no host",
		sgeJob + "PE_HOSTFILE=<a 1\nb x q": `file:2: "x" is not a count`,
	} {
		_, err := Allocation(env(t, vars), "")
		require.ErrorContains(t, err, want, vars)
	}
}

func TestFluxAllocation(t *testing.T) {
	t.Setenv("PATH", program(t, "flux", `case $* in
		"resource R -s up") ranks=0-2 hosts=a,b,b ;;
		"job info f1 R") ranks=2 hosts=b ;;
		*) echo "unknown job" >&2; exit 1 ;;
	esac
	echo '{"version":1,"execution":{"R_lite":[{"rank":"'$ranks'","children":{"core":"2-3"}}],"nodelist":["'$hosts'"]}}'`))
	alloc, err := Allocation(env(t, slurmJob+"FLUX_URI=local:///f"), "")
	require.NoError(t, err)
	require.Equal(t, "flux local:///f a:2 b:4", show(alloc))
	alloc, err = Allocation(env(t, "FLUX_URI=local:///f;FLUX_JOB_ID=f1"), "")
	require.NoError(t, err)
	require.Equal(t, "flux f1 b:2", show(alloc))
	require.Contains(t, string(alloc.R), "R_lite")
	_, err = Allocation(env(t, "FLUX_URI=local:///f;FLUX_JOB_ID=f2"), "")
	require.ErrorContains(t, err, "unknown job")
}

func TestRasParameter(t *testing.T) {
	for param, want := range map[string]string{
		"": "lsf", "slurm": "slurm", "^lsf,alps": "slurm", "^lsf,slurm": "none", "tm": "none", "none": "none",
	} {
		alloc, err := Allocation(env(t, slurmJob+lsfJob), param)
		require.NoError(t, err)
		require.Equal(t, want, strings.Fields(show(alloc))[0], param)
	}
	_, err := Allocation(env(t, ""), "slrum")
	require.ErrorContains(t, err, `"slrum" is not one of`)
}

func TestChoose(t *testing.T) {
	srun := program(t, "srun", "")
	tmrsh := program(t, "pbs_tmrsh", "")
	for _, c := range []struct{ manager, vars, param, name, why string }{
		{"", "", "", "ssh", "no resource manager"},
		{"", "", "local", "local", "asked for"},
		{"", "", "slurm", "", "only inside a slurm job"},
		{"", "", "^ssh", "isolated", "leaves no other"},
		{"", "", "isolated", "isolated", "asked for"},
		{"", "", "telnet", "", "unknown launcher"},
		{"slurm", "PATH=" + srun, "", "slurm", srun},
		{"slurm", "PATH=" + srun, "ssh,slurm", "slurm", srun},
		{"slurm", "PATH=" + srun, "rsh", "ssh", "asked for"},
		{"slurm", "PATH=" + srun, "^slurm", "ssh", "excluded"},
		{"slurm", "PATH=" + srun, "lsf", "", "cannot work in slurm job 7"},
		{"slurm", "PATH=" + tmrsh, "", "ssh", "srun"},
		{"lsf", "LSF_BINDIR=" + program(t, "blaunch", ""), "", "lsf", "blaunch"},
		{"lsf", "CSM_ALLOCATION_ID=1;PATH=" + program(t, "blaunch", ""), "", "ssh", "CSM"},
		{"sge", "PATH=" + program(t, "qrsh", ""), "", "sge", "qrsh"},
		{"pbs", "PATH=" + program(t, "mpiexec", "") + ":" + tmrsh, "", "pbs", "pbs_tmrsh"},
		{"pbs", "PATH=" + tmrsh + ":" + program(t, "pals/1.5/bin/mpiexec", ""), "", "pals", "mpiexec"},
		{"pbs", "PBS_VERSION=TORQUE-6.1;PATH=" + program(t, "pbsdsh", ""), "", "pbs", "pbsdsh"},
	} {
		var alloc *ras.Allocation
		if c.manager != "" {
			alloc = &ras.Allocation{Manager: c.manager, ID: "7"}
		}
		name, why, err := Choose(env(t, c.vars), c.param, alloc)
		if c.name == "" {
			require.ErrorContains(t, err, c.why, c)
			continue
		}
		require.NoError(t, err, c)
		require.Equal(t, c.name, name, c)
		require.Contains(t, why, c.why, c)
	}
}

func TestInjectedFlagDisplacesNothing(t *testing.T) {
	const flag = "--external-launcher"
	for sources, want := range map[ArgSources]string{
		{Environment: flag}:                                        flag,
		{Environment: flag, File: "--network=a"}:                   flag + "|--network=a",
		{Environment: flag, CommandLine: "-J 'my step'"}:           flag + "|-J|my step",
		{Environment: flag + " -v", File: flag + " -Q"}:            flag + "|-v",
		{Environment: flag, CommandLine: "-v " + flag, File: "-Q"}: flag + "|-v",
	} {
		args, err := sources.slurmArgs()
		require.NoError(t, err)
		require.Equal(t, want, strings.Join(args, "|"))
	}
}

func FuzzVariables(f *testing.F) {
	f.Add("n[1-3]", "2(x2),1", "a 1 b 2")
	f.Fuzz(func(t *testing.T, nodes, tasks, pairs string) {
		vars := map[string]string{
			"SLURM_JOB_ID": "1", "SLURM_NODELIST": nodes, "SLURM_TASKS_PER_NODE": tasks,
			"LSB_JOBID": "1", "LSB_MCPU_HOSTS": pairs,
		}
		for _, manager := range []string{"slurm", "lsf"} {
			if alloc, err := Allocation(func(name string) string { return vars[name] }, manager); err == nil {
				require.NotEmpty(t, alloc.Nodes)
				require.Positive(t, alloc.Nodes[0].Slots)
			}
		}
	})
}
