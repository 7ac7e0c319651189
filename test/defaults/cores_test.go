// Package defaults tests what a job gets without asking.
package defaults

import (
	"encoding/json"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/goprte/goprte/test/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }

const sayCPUs = "echo " + harness.AllowedCPUs

// cpusOf runs a command line on a program, and returns each rank's CPUs, sorted.
func cpusOf(e *harness.Env, line string) []string {
	return e.Run(append(strings.Fields(line), "sh", "-c", sayCPUs)...).OK().Sorted()
}

// A holder is a run of one rank, which lasts until its input ends.
type holder struct{ *harness.Process }

func hold(e *harness.Env, line string) holder {
	return holder{e.Start(append(strings.Fields(line), "sh", "-c", "echo on "+harness.AllowedCPUs+"; cat")...)}
}

func (h holder) cpus() string { return strings.TrimPrefix(h.AwaitLine("on "), "on ") }

func (h holder) end() {
	h.Stdin.Close()
	h.Wait().OK()
}

func TestSeparateRunsKeepOffEachOthersCores(t *testing.T) {
	e, cores := harness.New(t).OnTwoCores()
	first := hold(e, "prterun -n 1")
	require.Equal(t, cores.First, first.cpus())
	for line, want := range map[string][]string{
		"prterun -n 1":                                  {cores.Second},
		"prterun -n 1 --oversubscribe":                  {cores.Second},
		"prterun -n 2":                                  {cores.Both, cores.Both},
		"prterun -n 1 --bind-to core":                   {cores.First},
		"prterun -n 1 --map-by core":                    {cores.First},
		"prterun -n 1 --prtemca bindto core":            {cores.First},
		"prterun -n 1 --prtemca prte_claim_cores 0":     {cores.First},
		"prterun -n 1 --prtemca prte_claim_scope apart": {cores.First},
		"prterun --launcher local --host a,b":           {cores.First, cores.First},
		"prterun -n 1 prterun -n 1":                     {cores.Second},
	} {
		assert.Equal(t, want, cpusOf(e, line), line)
	}
	e.Write("tasks", strings.Repeat("grep Cpus_allowed_list /proc/self/status\n", 20))
	for _, line := range e.Run("prterun", "-n", "1", "--tasks", "tasks").OK().Lines() {
		assert.Contains(t, []string{cores.Second, cores.Both}, strings.Fields(line)[1])
	}

	second := hold(e, "prterun -n 1")
	require.Equal(t, cores.Second, second.cpus())
	assert.Equal(t, []string{cores.Both}, cpusOf(e, "prterun -n 1"))
	first.end()
	assert.Equal(t, []string{cores.First}, cpusOf(e, "prterun -n 1"))
	second.Signal(syscall.SIGKILL)
	second.Wait()
	assert.ElementsMatch(t, []string{cores.First, cores.Second}, cpusOf(e, "prterun -n 2"))
}

func TestAnExplicitBindingIsKeptOffToo(t *testing.T) {
	e, cores := harness.New(t).OnTwoCores()
	chosen := hold(e, "prterun -n 1 --bind-to core")
	require.Equal(t, cores.First, chosen.cpus())
	assert.Equal(t, []string{cores.Second}, cpusOf(e, "prterun -n 1"))
	chosen.end()
}

func TestRunsThatStartTogether(t *testing.T) {
	e, cores := harness.New(t).OnTwoCores()
	for range 10 {
		runs := []holder{hold(e, "prterun -n 1"), hold(e, "prterun -n 1"), hold(e, "prterun -n 1")}
		got := []string{runs[0].cpus(), runs[1].cpus(), runs[2].cpus()}
		require.ElementsMatch(t, []string{cores.First, cores.Second, cores.Both}, got)
		for _, run := range runs {
			run.end()
		}
	}
}

func TestAPersistentDVMClaimsOnlyWhileItsJobsRun(t *testing.T) {
	e, cores := harness.New(t).OnTwoCores()
	dvm := e.StartDVM()
	defer dvm.Stop()
	run := hold(e, "prterun -n 1")
	require.Equal(t, cores.First, run.cpus())
	job := hold(dvm.Env, "prun -n 1")
	require.Equal(t, cores.Second, job.cpus())
	run.end()
	assert.Equal(t, []string{cores.First}, cpusOf(dvm.Env, "prun -n 1"), "the controller knows of the move")
	run = hold(e, "prterun -n 1")
	require.Equal(t, cores.First, run.cpus())
	assert.Equal(t, []string{cores.Both}, cpusOf(e, "prterun -n 1"))
	job.end()
	assert.Equal(t, []string{cores.Second}, cpusOf(e, "prterun -n 1"))
	run.end()
}

func TestRunsWithinAJobShareOutItsCores(t *testing.T) {
	e, cores := harness.New(t).OnTwoCores()
	outer := "prterun -n 1 --map-by slot:PE=2"
	assert.Equal(t, []string{cores.First}, cpusOf(e, outer+" prterun -n 1"))
	const both = `mkfifo up down; prterun -n 1 sh -c "$1; echo >up; cat down" & ` +
		`read -r _ <up; prterun -n 1 sh -c "$1"; : >down; wait`
	out := e.Run(append(strings.Fields(outer), "sh", "-c", both, "sh", sayCPUs)...).OK()
	assert.ElementsMatch(t, []string{cores.First, cores.Second}, out.Lines())
}

// shownCPUs returns the CPUs of the map that begins a command's output, and the lines after it.
func shownCPUs(t *testing.T, out harness.Result) (cpus, rest []string) {
	var shown struct{ Ranks []struct{ CPUs string } }
	decoder := json.NewDecoder(strings.NewReader(out.OK().Stdout))
	require.NoError(t, decoder.Decode(&shown), out)
	for _, rank := range shown.Ranks {
		cpus = append(cpus, rank.CPUs)
	}
	return cpus, strings.Fields(out.Stdout[decoder.InputOffset():])
}

func TestTheMapShowsWhereRanksMoved(t *testing.T) {
	e, cores := harness.New(t).OnTwoCores()
	onB := hold(e, "prterun --launcher local --host b")
	require.Equal(t, cores.First, onB.cpus())
	show := func(options string) harness.Result {
		line := "prterun --launcher local --display map --json " + options
		return e.Run(append(strings.Fields(line), "sh", "-c", "echo $PMI_RANK="+harness.AllowedCPUs)...)
	}
	shown, real := shownCPUs(t, show("--host a,b,c"))
	assert.Equal(t, []string{cores.First, cores.Second, cores.First}, shown)
	assert.ElementsMatch(t, []string{"0=" + cores.First, "1=" + cores.Second, "2=" + cores.First}, real)
	shown, _ = shownCPUs(t, show("--host a,b:2"))
	assert.Equal(t, []string{cores.First, "", ""}, shown)
	shown, _ = shownCPUs(t, show("--host a,b --do-not-launch"))
	assert.Equal(t, []string{cores.First, cores.First}, shown)
	e.Run("prterun", "--launcher", "local", "--host", "b", "--report-bindings", "true").
		Exits(0, "Rank 0 bound to ", "cpus "+cores.Second+" ")
	onB.end()
}

func TestClaimsOnOtherHosts(t *testing.T) {
	c := harness.NewCluster(t, 2)
	_, cores := c.OnTwoCores()
	local := hold(c.On("node2"), "prterun -n 1")
	require.Equal(t, cores.First, local.cpus())
	out := c.Run("prterun", "--host", "node1,node2", "sh", "-c", "echo $(hostname) "+harness.AllowedCPUs).OK()
	assert.Equal(t, []string{"node1 " + cores.First, "node2 " + cores.Second}, out.Sorted())
	local.end()
}

func TestThreadedRanksGetACPUForEachThread(t *testing.T) {
	e, cores := harness.New(t).OnTwoCores()
	threaded := e.With("OMP_NUM_THREADS=2")
	for line, want := range map[string][]string{
		"prterun -n 1":                            {cores.Both},
		"prterun":                                 {cores.Both, cores.Both},
		"prterun -n 1 -x OMP_NUM_THREADS=1":       {cores.First},
		"prterun -n 1 --unset-env OMP_*":          {cores.First},
		"prterun -n 1 -x OMP_NUM_THREADS=many":    {cores.First},
		"prterun -n 1 --bind-to core":             {cores.First},
		"prterun -n 1 --fwd-environment=false":    {cores.Both},
		"prterun --launcher local --host a:1,b:1": {cores.Both, cores.Both},
	} {
		assert.Equal(t, want, cpusOf(threaded, line), line)
	}
	for _, options := range []string{"-x OMP_NUM_THREADS=2", "-genv OMP_NUM_THREADS 1,2", "-x OMP_NUM_THREADS=999"} {
		assert.Equal(t, []string{cores.Both}, cpusOf(e, "prterun -n 1 "+options), options)
	}
}

func TestThreadsOnLargerNodes(t *testing.T) {
	e := harness.New(t)
	topologies := harness.Root(t) + "/internal/resource/place/testdata/"
	const plain, smt = "2pkg-4numa-8l3-16core.xml", "2pkg-8core-smt2.xml"
	for _, c := range []struct {
		topology, threads, options string
		want                       []string
	}{
		{plain, "4", "-n 3 true", []string{"0-3", "4-7", "8-11"}},
		{plain, "4,2", "-n 2 true", []string{"0-7", "8-15"}},
		{plain, "3", "-n 2 true", []string{"0-2", "4-6"}},
		{plain, "12", "-n 1 true", []string{"0-11"}},
		{plain, "4", "-n 5 true", slices.Repeat([]string{""}, 5)},
		{plain, "8", "--host a:3,b:2 true", []string{"", "", "", "0-7", "8-15"}},
		{plain, "2", "--host a,b -ppn 2 -n 3 true", []string{"0-1", "2-3", "0-1"}},
		{plain, "1", "-n 1 true : -n 2 -env OMP_NUM_THREADS 2 true", []string{"0", "1-2", "4-5"}},
		{plain, "4", "-n 2 --map-by slot:PE=2 true", []string{"0-1", "2-3"}},
		{smt, "2", "-n 2 true", []string{"0-1,8-9", "2-3,10-11"}},
		{smt, "4", "-n 2 --use-hwthread-cpus true", []string{"0-1,8-9", "2-3,10-11"}},
	} {
		line := "prterun --do-not-launch --display map --json --topology " + topologies + c.topology + " " + c.options
		shown, _ := shownCPUs(t, e.With("OMP_NUM_THREADS="+c.threads).Run(strings.Fields(line)...))
		assert.Equal(t, c.want, shown, "%s threads: %s", c.threads, c.options)
	}
}
