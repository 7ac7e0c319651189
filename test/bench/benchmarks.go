package main

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"
)

// A bench knows where the contenders are.
type bench struct{ dir, peers string }

func (b *bench) own(name string, args ...string) []string {
	return append([]string{filepath.Join(b.dir, name)}, args...)
}

// peer returns a peer's command, or nil if it is not installed.
func (b *bench) peer(installation, name string, args ...string) []string {
	path := filepath.Join(b.peers, installation, "bin", name)
	if _, err := os.Stat(path); err != nil || b.peers == "" {
		return nil
	}
	return append([]string{path}, args...)
}

func (b *bench) hydra(args ...string) []string { return b.peer("mpich5", "mpiexec.hydra", args...) }

func (b *bench) prrte(name string, args ...string) []string { return b.peer("openmpi5", name, args...) }

func (b *bench) path(name string) string { return filepath.Join(b.dir, name) }

// local is a row of ranks on this machine. Only PRRTE needs leave to oversubscribe.
func (b *bench) local(name string, runs, ranks int, baseline contender, limit float64, program ...string) *benchmark {
	n := strconv.Itoa(ranks)
	launch := append([]string{"-n", n}, program...)
	return &benchmark{name: name, runs: runs, baseline: baseline, limit: limit, commands: [...][]string{
		ours:  b.own("prterun", launch...),
		hydra: b.hydra(launch...),
		prrte: b.prrte("prterun", append([]string{"--map-by", ":OVERSUBSCRIBE"}, launch...)...),
		floor: b.own("floor", append([]string{n}, program...)...),
	}}
}

func (b *bench) benchmarks() []*benchmark {
	return []*benchmark{
		b.local("1 rank of `true`", 101, 1, hydra, 0.8, "/bin/true"),
		b.local("64 ranks", 41, 64, floor, 1.25, "/bin/true"),
		b.local("512 ranks", 11, 512, floor, 1.15, "/bin/true"),
		b.output(), b.ssh(), b.openMPI(), b.mpich(), b.placing(), b.pruns(), b.tasksByPrterun(), b.tasksInADVM(),
	}
}

func nothing() {}

func (b *bench) output() *benchmark {
	w := b.local("4 ranks printing 50 MB each", 11, 4, hydra, 0.65, "/bin/cat", b.path("lines"))
	w.commands[floor] = slices.Insert(w.commands[floor], 1, "-pipes")
	w.setUp = func() (func(), error) {
		return nothing, os.WriteFile(b.path("lines"), []byte(strings.Repeat(strings.Repeat("x", 99)+"\n", 500_000)), 0o600)
	}
	return w
}

func numbered(format string, count int) []string {
	names := make([]string, count)
	for i := range names {
		names[i] = fmt.Sprintf(format, i+1)
	}
	return names
}

func (b *bench) ssh() *benchmark {
	hosts := numbered("node%d", 32)
	cluster := func(args ...string) []string {
		return append([]string{"env", "TESTCLUSTER=bench", "contrib/testcluster"}, args...)
	}
	onHead := func(command []string) []string {
		if command == nil {
			return nil
		}
		return cluster(append([]string{"run"}, command...)...)
	}
	list := strings.Join(hosts, ",")
	w := &benchmark{name: "`hostname` on 32 hosts by ssh", runs: 15, baseline: hydra, limit: 0.8}
	w.commands = [...][]string{
		ours:  onHead(b.own("prterun", "--host", list, "hostname")),
		hydra: onHead(b.hydra("-hosts", list, "hostname")),
		prrte: onHead(b.prrte("prterun", "--host", list, "--prefix", filepath.Join(b.peers, "openmpi5"), "hostname")),
		floor: onHead(b.own("sshfloor", append([]string{"exec " + b.path("floor") + " 1 /bin/hostname"}, hosts...)...)),
	}
	w.setUp = func() (func(), error) {
		return func() { _ = do(cluster("down")) }, do(cluster("up", "32"))
	}
	return w
}

func do(args []string) error {
	if args == nil {
		return errors.New("its peer is not installed")
	}
	if out, err := exec.Command(args[0], args[1:]...).CombinedOutput(); err != nil {
		return fmt.Errorf("%s: %w: %s", args[0], err, out)
	}
	return nil
}

const hello = `#include <mpi.h>
int main(int argc, char **argv) {
	int one = 1, sum, size;
	MPI_Init(&argc, &argv);
	MPI_Comm_size(MPI_COMM_WORLD, &size);
	MPI_Allreduce(&one, &sum, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
	MPI_Finalize();
	return sum != size;
}
`

// compile builds hello with an installation's library, under its name.
func (b *bench) compile(installation string) func() (func(), error) {
	return func() (func(), error) {
		if err := os.WriteFile(b.path("hello.c"), []byte(hello), 0o600); err != nil {
			return nil, err
		}
		command := b.peer(installation, "mpicc", "-o", b.path(installation), b.path("hello.c"),
			"-Wl,-rpath,"+filepath.Join(b.peers, installation, "lib"))
		if command != nil {
			command = append([]string{"env", "OMPI_CC=cc", "MPICH_CC=cc"}, command...)
		}
		return nothing, do(command)
	}
}

func (b *bench) openMPI() *benchmark {
	args := []string{
		"--oversubscribe", "--mca", "pml", "ob1", "--mca", "btl", "self,sm,tcp", "-n", "16", b.path("openmpi5"),
	}
	return &benchmark{name: "Open MPI 5 hello, 16 ranks", runs: 15, baseline: prrte, limit: 0.86,
		setUp:    b.compile("openmpi5"),
		commands: [contenders][]string{ours: b.own("prterun", args...), prrte: b.prrte("mpirun", args...)}}
}

func (b *bench) mpich() *benchmark {
	args := []string{"-n", "8", b.path("mpich5")}
	return &benchmark{name: "MPICH 5 hello, 8 ranks", runs: 21, baseline: hydra, limit: 0.95, setUp: b.compile("mpich5"),
		commands: [contenders][]string{ours: b.own("prterun", args...), hydra: b.hydra(args...)}}
}

func (b *bench) placing() *benchmark {
	const topology = "internal/resource/place/testdata/2pkg-4numa-8l3-16core.xml"
	args := []string{"--hostfile", b.path("hosts"), "--display", "map", "-n", "16000", "true"}
	w := &benchmark{name: "placing and printing 16,000 ranks on 1,000 nodes", runs: 7, baseline: prrte, limit: 0.03}
	w.commands = [contenders][]string{
		ours: b.own("prterun", append([]string{"--do-not-launch", "--topology", topology}, args...)...),
		prrte: b.prrte("prterun", append([]string{
			"--prtemca", "hwloc_use_topo_file", topology, "--prtemca", "prte_do_not_resolve", "1",
			"--prtemca", "plm_ssh_agent", "/bin/false", "--runtime-options", "donotlaunch",
		}, args...)...),
	}
	w.setUp = func() (func(), error) {
		return nothing, os.WriteFile(b.path("hosts"), []byte(strings.Join(numbered("n%d slots=16\n", 1000), "")), 0o600)
	}
	return w
}

func (b *bench) pruns() *benchmark {
	pid := func(who contender) string { return b.path(contenderNames[who] + ".pid") }
	tool := func(who contender, name string, args ...string) []string {
		if who == ours {
			return b.own(name, args...)
		}
		return b.prrte(name, args...)
	}
	w := &benchmark{name: "100 `prun -n 1 true` in turn", runs: 3, repeat: 100, baseline: prrte, limit: 0.05}
	w.commands[floor] = b.own("floor", "1", "/bin/true")
	w.setUp = func() (func(), error) {
		var running []contender
		undo := func() {
			for _, who := range running {
				_, _ = run(tool(who, "pterm", "--pid", "file:"+pid(who)), 1, longestLimit) // Nothing more can be done.
			}
		}
		for _, who := range []contender{ours, prrte} {
			if w.commands[who] = tool(who, "prun", "--pid", "file:"+pid(who), "-n", "1", "/bin/true"); w.commands[who] == nil {
				continue
			}
			if _, err := run(tool(who, "prte", "--daemonize", "--report-pid", pid(who)), 1, longestLimit); err != nil {
				undo()
				return nil, err
			}
			running = append(running, who)
		}
		return undo, nil
	}
	return w
}

const taskCount = 5000

// tasks is a row for a command that is to be given the file of tasks.
func (b *bench) tasks(name string, limit float64, command ...string) *benchmark {
	w := &benchmark{name: "5,000 tasks of `true` through " + name, runs: 5, baseline: floor, limit: limit}
	w.commands[ours] = append(command, "--tasks", b.path("tasks"))
	w.commands[floor] = b.own("floor", strconv.Itoa(taskCount), "/bin/true")
	w.setUp = func() (func(), error) {
		return nothing, os.WriteFile(b.path("tasks"), []byte(strings.Repeat("/bin/true\n", taskCount)), 0o600)
	}
	return w
}

func (b *bench) tasksByPrterun() *benchmark {
	w := b.tasks("`prterun`", 1.3, b.path("prterun"))
	cores := strconv.Itoa(runtime.NumCPU())
	w.commands[xargs] = []string{"xargs", "-a", b.path("tasks"), "-n", "1", "-P", cores, "/bin/true"}
	if _, err := exec.LookPath("parallel"); err == nil {
		w.commands[parallel] = []string{"parallel", "--will-cite", "-j", cores, "-a", b.path("tasks")}
	}
	return w
}

func (b *bench) tasksInADVM() *benchmark {
	pid := b.path("tasks.pid")
	w := b.tasks("`prun`, in a DVM", 1.5, b.path("prun"), "--pid", "file:"+pid)
	writeTasks := w.setUp
	w.setUp = func() (func(), error) {
		if _, err := writeTasks(); err != nil {
			return nil, err
		}
		_, err := run(b.own("prte", "--daemonize", "--report-pid", pid), 1, longestLimit)
		return func() { _ = do(b.own("pterm", "--pid", "file:"+pid)) }, err
	}
	return w
}
