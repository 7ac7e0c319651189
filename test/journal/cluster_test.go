package journal

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/goprte/goprte/test/harness"
	"github.com/goprte/goprte/test/need"
)

// fenceAcrossACrash has all ranks but the last wait in MPI_Init while the controller is killed.
func fenceAcrossACrash(t *testing.T, d *dvm) {
	for peer, variable := range map[string]string{"mpich5": "MPICH_CC", "openmpi5": "OMPI_CC"} {
		mpi := need.Peer(t, peer)
		d.With(variable+"="+need.Program(t, "cc")).Run(mpi+"/bin/mpicc", "-Wl,-rpath,"+mpi+"/lib", "-o", "sum",
			filepath.Join(harness.Root(t), "test/tasks/testdata/sum.c")).OK()
		p := d.Start("prun", "--name", peer, "-n", "3", "--map-by", "node", "sh", "-c",
			"test $PMI_RANK != 2 || until test -e "+peer+"; do sleep 0.02; done; exec ./sum")
		p.Await("two ranks to be in their fence", func() bool {
			return strings.Count(d.Run("prtectl", "jobs", peer).Stdout, "fence") == 2
		})
		d.crash()
		d.Write(peer, "")
		d.crash()
		p.Wait().OK()
	}
}

func TestAFenceOutlivesTheControllerUnderSSH(t *testing.T) {
	d := start(t, harness.NewCluster(t, 2).Env, "--host", "head,node1,node2")
	fenceAcrossACrash(t, d)
	d.end()
}

// inAllocation is start within a Slurm job of three nodes.
func inAllocation(t *testing.T, c *harness.Cluster) *dvm {
	p := c.Start("salloc", "-Q", "-N3", "prte", "--journal", "j", "--report-pid", "pid")
	p.AwaitLine("DVM ready")
	return &dvm{Env: c.Env, t: t, prte: p}
}

func TestAFenceAndTheStepOutliveTheControllerUnderSlurm(t *testing.T) {
	d := inAllocation(t, harness.NewSlurmCluster(t, 3))
	steps := d.Run("squeue", "-hs", "-o", "%i").OK().Stdout
	fenceAcrossACrash(t, d)
	assert.Equal(t, steps, d.Run("squeue", "-hs", "-o", "%i").OK().Stdout)
	d.end()
}

func TestDaemonsThatDialledInAreTakenOver(t *testing.T) {
	c := harness.NewSlurmCluster(t, 3)
	p := c.Start("salloc", "-Q", "-N3", "sh", "-c", "prte --journal j --report-pid pid; "+untilGo)
	p.AwaitLine("DVM ready")
	running := c.On("node2").
		Start("prun", "-n", "3", "--map-by", "node", "sh", "-c", "echo up; until test -e done; do sleep 0.02; done")
	running.AwaitLines(3, "up")
	c.Sh("kill -KILL $(cat pid)").OK()
	d := start(t, c.On("node1"))
	c.Write("done", "")
	running.Wait().OK()
	d.end()
	c.Write("go", "")
	p.Wait().OK()
}

func TestAGrowthInFlightIsFinished(t *testing.T) {
	c := harness.NewCluster(t, 2)
	c.Write("slow", "#!/bin/sh\necho >begun\n"+untilGo+"\nexec ssh \"$@\"\n")
	d := start(t, c.Env, "--prtemca", "plm_ssh_agent", c.Path("slow"))
	grow := d.Start("prtectl", "grow", "node1,node2")
	d.await("begun")
	d.crash()
	d.Write("go", "")
	grow.Wait().OK()
	assert.Equal(t, 3, d.status().NodesUp)
	d.end()
}

func TestAnotherHostTakesOver(t *testing.T) {
	c := harness.NewCluster(t, 4)
	old := start(t, c.On("node1"), "--host", "node1:1,node2:1,node3:1,node4:1", "--prtemca", "rml_base_radix", "1")
	tools := &dvm{Env: c.On("node3"), t: t}
	old.detach("--name", "doomed", "--host", "node1", "sleep", "1000")
	followed := tools.Start("prun", "--name", "followed", "--host", "node2,node3", "sh", "-c", counting)
	followed.AwaitLine("1 100")
	old.Start("prun", "--name", "orphaned", "--host", "node4", "sh", "-c", "echo up; cat; "+untilGo).AwaitLine("up")
	old.detach("--name", "queued", "--queue", "-n", "3", "true")
	c.Crash("node1")
	followed.AwaitLine("controller is away")
	waiting := tools.Start("prtectl", "wait", "queued")

	d := start(t, c.On("node2"))
	assert.Equal(t, "node2", d.status().Host)
	d.crash()
	c.Write("go", "")
	exact(t, followed.Wait().OK(), 2)
	waiting.Wait().OK()
	c.Boot("node1")
	d.Run("prtectl", "grow", "node1").OK()
	d.Run("prun", "-n", "4", "true").OK()
	d.end()
	assert.Equal(t, []string{"doomed ended 1", "followed ended 0", "orphaned ended 0", "queued ended 0", " ended 0"},
		d.history())
	c.On("node1").Sh("rm -rf $TMPDIR/prte.*").OK()
}

func TestAnOldControllerThatComesBackEnds(t *testing.T) {
	c := harness.NewCluster(t, 3)
	old := start(t, c.On("node1"), "--host", "node2:1,node3:1")
	running := c.On("node3").Start("prun", "-n", "2", "sh", "-c", counting)
	running.AwaitLine("1 100")
	status := old.status()
	both := fmt.Sprint(status.Pid, " ", status.PrtePid)
	old.Sh("kill -STOP " + both).OK()
	c.Cut("node1")

	d := start(t, c.Env)
	c.Mend("node1")
	old.Sh("kill -CONT " + both).OK()
	old.prte.Wait().Exits(1, "another controller has taken the journal over")
	assert.Equal(t, []string{"holder.2", "log.2"}, c.Sh("ls j").Lines())
	c.Write("go", "")
	exact(t, running.Wait().OK(), 2)
	d.end()
}

func TestDaemonsEndIfNobodyComes(t *testing.T) {
	c := harness.NewCluster(t, 2)
	d := start(t, c.Env, "--host", "node1,node2", "--controller-wait", "1", "--prtemca", "prte_link_timeout", "2")
	running := c.On("node2").Start("prun", "-n", "2", "sh", "-c", "echo up; exec sleep 1000")
	running.AwaitLines(2, "up")
	d.Sh("kill -KILL $(cat pid)").OK()
	running.Wait().Exits(1, "controller is away")
	c.NoOrphans()
}

func TestAfterAPowerCutTheQueueAndACampaignGoOn(t *testing.T) {
	c := harness.NewCluster(t, 4)
	old := start(t, c.On("node1"), "--host", "node1:2,node2:2")
	old.detach("--name", "lost", "-n", "1", "sh", "-c", "echo >>lost; "+untilGo)
	old.detach("--name", "again", "-n", "1", "--retries", "1", "sh", "-c", "echo $PRTE_ATTEMPT >>again; "+untilGo)
	queued := old.detach("--name", "queued", "--after", "again", "-n", "1", "sh", "-c", "echo $PRTE_NODE_NAME >>queued")
	var tasks strings.Builder
	for i := range 60 {
		fmt.Fprintf(&tasks, "sh -c 'test %d -lt 20 || { echo %[1]d >>held; %s; }; echo %[1]d >>ran'\n", i, untilGo)
	}
	c.Write("tasks", tasks.String())
	old.detach("--tasks", "tasks", "--retries", "1", "--results", "results")
	old.Sh("until test $(cat held lost again | wc -l) = 4; do sleep 0.02; done").OK()
	c.Crash("node1")
	c.Crash("node2")

	c.Write("go", "")
	d := start(t, c.On("node3"), "--host", "node4:4")
	d.Run("prtectl", "wait", queued, "tasks").OK()
	d.Run("prtectl", "wait", "lost").Exits(1, "lost")
	d.end()
	assert.Equal(t, "\n1\n2\nnode4\n", c.Read("lost")+c.Read("again")+c.Read("queued"))
	assert.Equal(t, c.Sh("seq 0 59").Stdout, c.Sh("sort -n ran").Stdout)
	assert.Equal(t, 60, strings.Count(c.Read("results"), `"exit":0,"nodes"`))
	for _, host := range []string{"node1", "node2"} {
		c.Boot(host)
	}
	c.Sh("rm -rf $TMPDIR/prte.*").OK()
}

func TestAFullDiskRefusesNewJobsAndHarmsNoRunningOne(t *testing.T) {
	c := harness.NewCluster(t, 1)
	c.Sh("mkdir j").OK()
	c.Mount("head", "-t", "tmpfs", "-o", "size=2m,mode=700", "tmpfs", c.Path("j"))
	d := start(t, c.Env, "--host", "node1:3")
	running := d.Start("prun", "-n", "2", "sh", "-c", counting)
	running.AwaitLine("1 100")
	d.detach("--name", "queued", "--queue", "-n", "3", "true")
	running.Await("the disk to be full", func() bool {
		d.Sh("cat /dev/zero >>j/filler")
		return strings.Contains(d.prte.Stderr(), "no new job starts")
	})
	d.Sh("cat /dev/zero >>j/filler")
	d.Run("prun", "-n", "1", "true").Exits(1, "journal cannot be written", "no space left")
	d.Write("go", "")
	exact(t, running.Wait().OK(), 2)
	d.Sh("rm j/filler").OK()
	d.Run("prtectl", "wait", "queued").OK()
	d.crash()
	require.Equal(t, []string{" ended 0", "queued ended 0"}, d.history())
	d.end()
	c.Sh("umount j").OK()
}
