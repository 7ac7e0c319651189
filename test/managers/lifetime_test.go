package managers

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/goprte/goprte/test/harness"
	"github.com/goprte/goprte/test/need"
)

// abandonDVM is a script that ends while its DVM has ranks.
const abandonDVM = "prte --daemonize\nprun --detach --bind-to none sleep 1000"

// awaitNone waits until no host runs any of the programs.
func awaitNone(t *testing.T, c *harness.Cluster, programs ...string) {
	t.Helper()
	harness.Eventually(t, "the DVM and its ranks to end", func() bool {
		running := strings.Join(c.Processes(), "\n")
		for _, program := range programs {
			if strings.Contains(running, program+" ") {
				return false
			}
		}
		return true
	})
}

func TestADVMEndsWithItsSlurmJob(t *testing.T) {
	onEachSlurm(t, func(t *testing.T, c *harness.Cluster) {
		c.Write("job", "#!/bin/sh -e\n"+abandonDVM+"\necho left\n")
		require.Contains(t, c.Run(words("salloc -Q -N2 ./job")...).OK().Stdout, "left")
		awaitNone(t, c, "prte", "sleep")
		awaitIdle(t, c)

		c.Run(words("sbatch -Q -N1 -o out job")...).OK()
		awaitIdle(t, c)
		require.Contains(t, c.Read("out"), "left")
		awaitNone(t, c, "prte", "sleep")
	})
}

func TestADVMOutlivesTheStepThatStartedIt(t *testing.T) {
	c := slurm(t)
	c.Write("job", `#!/bin/sh -e
srun -n1 prte --daemonize
until [ -e asked ]; do sleep 0.1; done
prun -n 1 hostname
pterm`)
	squeue := c.Write("bin/squeue", "#!/bin/sh\n"+need.Program(t, "squeue")+` "$@" && touch `+c.Path("asked"))
	path := filepath.Dir(squeue) + ":" + harness.BinDir(t) + ":" + os.Getenv("PATH")
	c.With("PATH=" + path).Run(words("sbatch -Q -w node1 -o out job")...).OK()
	awaitIdle(t, c)
	require.Equal(t, "node1\n", c.Read("out"))
}

// PBS accounts for a job, and ends it, by session. It removes the node file then.
func TestADVMBelongsToItsPBSJob(t *testing.T) {
	c := cluster(t)
	nodes := c.Write("aux/42.head", "head\n")
	e := standIn(t, c, "pbs").With("PBS_NODEFILE=" + nodes)
	sessions := e.Sh(abandonDVM + ` >/dev/null; ps -o sid= $$; prtectl kill 1 >/dev/null; prun sh -c 'ps -o sid= $$'`).OK()
	require.Equal(t, sessions.Lines()[0], sessions.Lines()[1])
	require.NoError(t, os.Remove(nodes))
	awaitNone(t, c, "prte")
}

func TestADVMEndsWithItsFluxInstance(t *testing.T) {
	c := cluster(t)
	socket := c.Write("local-0", "")
	p := dvm(t, standIn(t, c, "flux").With("FLUX_URI=local://"+socket), "prte")
	require.NoError(t, os.Remove(socket))
	p.Wait().Exits(1, "flux job", "has ended")
}
