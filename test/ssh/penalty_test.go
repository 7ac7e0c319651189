package ssh_test

import (
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/goprte/goprte/test/harness"
	"github.com/goprte/goprte/test/need"
)

// A strictSite has the sshd of OpenSSH 10 on node1, with its default penalties.
type strictSite struct {
	*harness.Cluster
	t    *testing.T
	sshd *harness.Process
}

func newStrictSite(t *testing.T, config string, options ...string) *strictSite {
	prefix := need.Peer(t, "openssh10")
	c := newCluster(t)
	hostKey := ownSSHFolder(t, c)
	c.Write("dot/known_hosts", "node*,[node1]:2222,[multi]:2222 "+hostKey)
	c.Write("dot/config", config+"\nHost node1 multi\nPort 2222")
	c.Write("authorized", "")
	c.Write("sshd_config", "HostKey /etc/ssh/host_key\nPort 2222\nPidFile none\nLogLevel VERBOSE\nStrictModes no\n"+
		"PasswordAuthentication no\nKbdInteractiveAuthentication no\nAuthorizedKeysFile "+c.Path("authorized")+"\n"+
		strings.Join(options, "\n"))
	// It has a mount namespace of its own, with the /var/empty that this build wants, and
	// with "home" for root's home.
	c.Sh("mkdir -m 700 home").OK()
	sshd := c.On("node1").Start("unshare", "--mount", "sh", "-c",
		`mount -t tmpfs -o mode=755 tmpfs /var && mkdir /var/empty && mount --bind home ~root && exec "$0" -De -f "$1"`,
		filepath.Join(prefix, "bin/sshd"), c.Path("sshd_config"))
	sshd.AwaitLine("Server listening on 0.0.0.0")
	return &strictSite{Cluster: c, t: t, sshd: sshd}
}

func (s *strictSite) authorize() { s.Write("authorized", s.Read("dot/id_ed25519.pub")) }

// failedLogins counts the connections that did not get in, once a last one has. That
// one shows that plain ssh is not locked out.
func (s *strictSite) failedLogins() int {
	s.t.Helper()
	s.authorize()
	s.Run(need.Program(s.t, "ssh"), "-F", "none", "-oBatchMode=yes", "-oUserKnownHostsFile="+s.Path("dot/known_hosts"),
		"-i", s.Path("dot/id_ed25519"), "-p2222", "node1", "true").OK()
	s.sshd.Await("the last login's end", func() bool {
		log := s.sshd.Stderr()
		return strings.Contains(log[strings.LastIndex(log, "Connection from"):], "Disconnected from user")
	})
	log := s.sshd.Stderr()
	return strings.Count(log, "Connection from") - len(regexp.MustCompile(`Accepted \w+ for `).FindAllString(log, -1))
}

func TestHostBasedSiteIsNeverPenalised(t *testing.T) {
	s := newStrictSite(t, "HostbasedAuthentication yes", "HostbasedAuthentication yes",
		"HostbasedUsesNameFromPacketOnly yes", "IgnoreRhosts no")
	// ssh-keysign looks for host keys under their usual names.
	s.Sh(`set -e; cp -a /etc/ssh etc; cp -p etc/host_key etc/ssh_host_ed25519_key
		cp etc/host_key.pub etc/ssh_host_ed25519_key.pub; echo EnableSSHKeysign yes >etc/ssh_config
		echo head root >home/.shosts; mkdir home/.ssh
		echo "head $(cat etc/host_key.pub)" >home/.ssh/known_hosts`).OK()
	s.Mount("head", "--bind", s.Path("etc"), "/etc/ssh")
	for range 5 {
		require.Equal(t, "node1\n", hostnames(s.Env, "node1").OK().Stdout)
	}
	require.Len(t, s.sshd.AwaitLines(5, "Accepted hostbased"), 5)
	require.Zero(t, s.failedLogins())
}

// giveSSHAKey makes the ssh on PATH a wrapper that has a way in of its own, which
// nothing in the configuration gives away.
func (s *strictSite) giveSSHAKey() {
	s.Sh(`ssh-keygen -qt ed25519 -N '' -f site_key`).OK()
	s.Write("authorized", s.Read("site_key.pub"))
	s.Write("spy/ssh", strings.Replace(s.Read("spy/ssh"), `"$@"`, "-i "+s.Path("site_key")+` "$@"`, 1))
}

func TestRefusedLoginIsNotTriedAgain(t *testing.T) {
	s := newStrictSite(t, "")
	s.giveSSHAKey()
	for range 5 {
		hostnames(s.Env, "node1").OK()
	}
	require.Equal(t, 5, sshRuns(s.Env))
	require.Equal(t, 1, s.failedLogins())

	s.Sh(`ssh-keygen -qt ecdsa -N '' -f dot/id_ecdsa`).OK()
	hostnames(s.Env, "node1").OK()
	require.Zero(t, sshRuns(s.Env), "with other keys, the built-in client has another try")
}

func TestNoLoginIsTriedWithoutAKey(t *testing.T) {
	s := newStrictSite(t, "IdentityFile none\nIdentityAgent none")
	s.giveSSHAKey()
	hostnames(s.Env, "node1").OK()
	require.Zero(t, s.failedLogins())
}

func TestWaitingForAKeyStaysBelowThePenalty(t *testing.T) {
	s := newStrictSite(t, "")
	hostnames(s.Env, "node1", "--wait-for-hosts", "5").Exits(1, "node1", "gave up", "Permission denied")
	require.LessOrEqual(t, s.failedLogins(), 3)
}

func TestJumpHostThatRefusesIsAskedOnce(t *testing.T) {
	s := newStrictSite(t, "Host node* !node1\nProxyJump node1")
	got := s.Run("prtectl", "doctor", "--host", "node2,node3,node4,node5,node6,node7")
	require.NotZero(t, got.Status)
	require.Contains(t, got.Stdout, "Permission denied")
	require.Equal(t, 2, s.failedLogins(), "once by the built-in client, and once by ssh")
}

func TestWaitingForAJumpHostStaysBelowThePenalty(t *testing.T) {
	s := newStrictSite(t, "Host node* !node1\nProxyJump node1")
	hostnames(s.Env, "node2,node3,node4", "--wait-for-hosts", "2").Exits(1, "gave up", "Permission denied")
	require.Equal(t, 3, s.failedLogins())
}

func TestLockOutIsExplained(t *testing.T) {
	s := newStrictSite(t, "", "PerSourcePenalties authfail:600 min:1")
	s.Run("ssh", "node1", "true").Exits(255)
	s.sshd.AwaitLine("penalty of")
	s.authorize()
	hostnames(s.Env, "node1").Exits(1, "node1", "PerSourcePenalties")
}

func TestAddressesAreTriedTogether(t *testing.T) {
	s := newStrictSite(t, "")
	s.authorize()
	s.On("node1").Run("ip", "address", "add", "10.77.0.101/24", "dev", "eth0").OK()
	t.Cleanup(func() { s.On("node1").Run("ip", "address", "del", "10.77.0.101/24", "dev", "eth0").OK() })
	// A neighbour that is known but silent, as behind a firewall, gives no "no route to host".
	for _, dead := range []string{"10.77.0.122", "10.77.0.123"} {
		s.Run("ip", "neighbour", "replace", dead, "lladdr", "02:00:00:00:99:99", "dev", "eth0").OK()
		t.Cleanup(func() { s.Run("ip", "neighbour", "del", dead, "dev", "eth0").OK() })
	}
	s.Mount("head", "--bind", s.Write("hosts", s.Run("cat", "/etc/hosts").OK().Stdout+
		"10.77.0.122 multi\n10.77.0.123 multi\n10.77.0.1 multi\n10.77.0.101 multi\n"), "/etc/hosts")
	// In turn, the first two addresses would use up all of this time.
	got := hostnames(s.With("GODEBUG=netdns=go"), "multi", param("plm_ssh_args", "-o ConnectTimeout=3")...)
	require.Equal(t, "node1\n", got.OK().Stdout)
	require.Zero(t, sshRuns(s.Env))
	require.Zero(t, s.failedLogins(), "a connection that is made and dropped is penalised too")
}
