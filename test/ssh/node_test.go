package ssh_test

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/goprte/goprte/test/harness"
	"github.com/goprte/goprte/test/need"
)

// daemonFolders returns the folder of each host's daemon, in the hosts' order.
func daemonFolders(e *harness.Env, hosts string, options ...string) (folders []string) {
	args := append([]string{"prterun", "--host", hosts}, options...)
	for _, line := range e.Run(append(args, "sh", "-c", `echo $(hostname) $(readlink /proc/$PPID/exe)`)...).OK().Sorted() {
		_, path, _ := strings.Cut(line, " ")
		folders = append(folders, filepath.Dir(path))
	}
	return folders
}

func TestNothingInstalled(t *testing.T) {
	c := newCluster(t)
	bin := harness.BinDir(t)
	cache := c.Path("cache")
	require.Equal(t, []string{bin, bin}, daemonFolders(c.Env, "node1,node2"))
	require.NoDirExists(t, cache, "nothing is sent to a node that has this build")

	for _, host := range harness.Nodes(4) {
		c.Hide(host, bin)
	}
	require.Equal(t, []string{cache, cache, cache, cache}, daemonFolders(c.Env, nodeList(4)))
	first := c.Sh(`stat -c '%a %i' cache cache/*`).OK().Stdout
	require.Regexp(t, `^700 \d+\n500 \d+\n$`, first)
	c.Sh(`cmp cache/* "$(command -v prterun)"`).OK()
	hostnames(c.Env, nodeList(4)).OK()
	require.Equal(t, first, c.Sh(`stat -c '%a %i' cache cache/*`).OK().Stdout, "it is sent once")

	// With a cache each and a chain of daemons, each sends to the next.
	for _, agent := range []string{"ssh : rsh", "ssh"} {
		private := "/run/" + agent[len(agent)-3:]
		got := daemonFolders(c.With("PRTE_MCA_plm_ssh_cache_dir="+private, "PRTE_MCA_plm_ssh_agent="+agent),
			nodeList(3), param("routed_radix", "1")...)
		require.Equal(t, []string{private, private, private}, got)
	}
}

func TestLaunchesRaceForASharedCache(t *testing.T) {
	c := newCluster(t)
	var launches []*harness.Process
	for _, host := range harness.Nodes(4) {
		c.Hide(host, harness.BinDir(t))
	}
	for _, host := range harness.Nodes(4) {
		launches = append(launches, c.Start("prterun", "--host", host, "hostname"))
	}
	for i, host := range harness.Nodes(4) {
		require.Equal(t, host+"\n", launches[i].Wait().OK().Stdout)
	}
	require.Len(t, c.Run("ls", "-A", "cache").OK().Lines(), 1)
}

func TestDefaultCacheFallsBack(t *testing.T) {
	c := newCluster(t)
	home := c.Path("home")
	user := fmt.Sprint("test", os.Getpid())
	spare := "/tmp/goprte-cache-" + user
	t.Cleanup(func() { require.NoError(t, os.RemoveAll(spare)) })
	require.NoError(t, os.Mkdir(home, 0o700))
	login := c.Write("login", fmt.Sprintf("#!/bin/sh\nHOME=%s LOGNAME=%s exec sh \"$@\"", home, user))
	for host, options := range map[string]string{"node1": "rw", "node2": "noexec", "node3": "size=64k", "node4": "ro"} {
		c.Mount(host, "-t", "tmpfs", "-o", options, "tmpfs", home)
		c.Hide(host, harness.BinDir(t))
		setLoginShell(c, host, login)
	}
	e := c.With("PRTE_MCA_plm_ssh_cache_dir=")
	require.Equal(t, []string{home + "/.cache/goprte"}, daemonFolders(e, "node1"))
	for _, host := range harness.Nodes(4)[1:] {
		require.NoError(t, os.RemoveAll(spare))
		require.Equal(t, []string{spare}, daemonFolders(e, host))
	}
	hostnames(e.With("PRTE_MCA_plm_ssh_cache_dir=~/x"), "node3").Exits(1, "node3", "No space left", "plm_ssh_cache_dir")
}

func TestAnotherProgramAtOurPath(t *testing.T) {
	c := newCluster(t)
	prterun := harness.Bin(t, "prterun")
	cache := c.Path("cache")
	c.Mount("node1", "--bind", harness.Bin(t, "prte"), prterun) // another build
	c.Mount("node2", "--bind", need.Program(t, "true"), prterun)
	got := hostnames(c.Env, "node1,node2").OK()
	require.Empty(t, got.Stderr)
	require.Equal(t, []string{cache, cache}, daemonFolders(c.Env, "node1,node2"))
}

func TestAnotherArchitecture(t *testing.T) {
	c := newCluster(t)
	c.Hide("node2", harness.BinDir(t))
	c.Mount("node2", "--bind", c.Write("uname", "#!/bin/sh\necho Linux ppc64le"), need.Program(t, "uname"))
	require.Empty(t, hostnames(c.Env, "node1,node2").Exits(1, "node2", "ppc64le", "--prefix").Stdout)
	require.NoDirExists(t, c.Path("cache"))
}

// setLoginShell changes root's shell on host.
func setLoginShell(c *harness.Cluster, host, path string) {
	rootShell := regexp.MustCompile(`(?m)^(root:.*:).*$`)
	passwd := rootShell.ReplaceAllString(c.Run("cat", "/etc/passwd").OK().Stdout, "${1}"+path)
	c.Mount(host, "--bind", c.Write(host+".passwd", passwd), "/etc/passwd")
}

func TestNoisyLogins(t *testing.T) {
	for _, name := range []string{"bash", "zsh", "tcsh", "fish"} {
		t.Run(name, func(t *testing.T) {
			program := need.Program(t, name)
			c := newCluster(t)
			setLoginShell(c, "node1", c.Write("login",
				"#!/bin/sh\necho Welcome; seq 20000; echo quota >&2; printf '\\0\\377$ '\n"+
					"XDG_CONFIG_HOME=/run XDG_DATA_HOME=/run XDG_CACHE_HOME=/run exec "+program+` "$@"`))
			c.Hide("node1", harness.BinDir(t))
			for _, agent := range []string{"ssh : rsh", "ssh"} {
				got := hostnames(c.Env, "node1", param("plm_ssh_agent", agent)...).OK()
				require.Equal(t, "node1\n", got.Stdout)
				require.Empty(t, got.Stderr)
			}
		})
	}
}

func TestLoginScriptThatAsksIsNotWaitedFor(t *testing.T) {
	c := newCluster(t)
	setLoginShell(c, "node1", c.Write("login", "#!/bin/sh\nprintf 'Which project? '; read project"))
	hostnames(c.Env, "node1", param("plm_ssh_connect_timeout", "2")...).
		Exits(1, "node1", "did not answer", "Which project?")
}

func TestDaemonSurroundings(t *testing.T) {
	c := newCluster(t)
	e := c.With("PRTE_MCA_plm_ssh_chdir=/usr", "PRTE_MCA_plm_ssh_pass_libpath=/my lib")
	got := e.Run("prterun", "--host", "node1", "sh", "-c",
		`readlink /proc/$PPID/cwd; tr '\0' '\n' </proc/$PPID/environ | grep ^LD_LIB; `+
			`ps -o tty= -o comm= $(ps -o ppid= $PPID)`)
	require.Regexp(t, `^/usr\nLD_LIBRARY_PATH=/my lib\n\? +sshd`, got.OK().Stdout)
}

func TestNamedDaemon(t *testing.T) {
	c := newCluster(t)
	agent := c.Write("prted", "#!/bin/sh\nhostname >"+c.Path("ran")+"; exec "+harness.Bin(t, "prterun")+` "$@"`)
	hostnames(c.Env, "node1", "--launch-agent", agent).OK()
	require.Equal(t, "node1\n", c.Read("ran"))
	hostnames(c.Env, "node1", "--prefix", "/no/such").Exits(1, "node1", "/no/such/bin/prted")

	harness.Copy(t, harness.Bin(t, "prted"), c.Path("site/bin/prted"))
	require.Equal(t, []string{c.Path("site/bin")}, daemonFolders(c.Env, "node1", "--prefix", c.Path("site")))
}
