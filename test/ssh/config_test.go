package ssh_test

import (
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/goprte/goprte/test/need"
)

func TestConfigurationForms(t *testing.T) {
	c := newCluster(t)
	hostKey := ownSSHFolder(t, c)
	c.Write("dot/known_hosts", "node*,10.77.0.*,[node2]:2222,renamed "+hostKey)
	c.Write("dot/conf.d/site", "Host included\n\tHostName node3\n")
	startSSHD(c, "node2")
	for _, test := range []struct {
		name, config, host, args, want string
		bySSH                          int
	}{
		{name: "none", host: "node1", want: "node1"},
		{name: "alias", config: "Host My.Alias\nHostName node2", host: "My.Alias", want: "node2"},
		{name: "address", host: "10.77.0.3", want: "node3"},
		{name: "include", config: "Include conf.d/*", host: "included", want: "node3"},
		{name: "port", config: "Host far\nHostName node2\nPort 2222", host: "far", want: "node2"},
		{name: "port argument", config: "Port 9", args: "-p 2222", host: "node2", want: "node2"},
		{name: "user", config: "User nobody", host: "root@node1", want: "node1"},
		{name: "key alias", config: "HostKeyAlias renamed", host: "node1", want: "node1"},
		{name: "match", config: "Match originalhost m\nHostName node4\nMatch final all\nUser root", host: "m", want: "node4"},
		{name: "algorithms", config: "KexAlgorithms ecdh-sha2-nistp256\nCiphers aes256-ctr", host: "node1", want: "node1"},
		{name: "jumps", config: "Host in\nHostName node4\nProxyJump root@node2:2222,node3", host: "in", want: "node4"},

		{name: "proxy command",
			config: "Host in\nHostKeyAlias node4\nProxyCommand " + need.Program(t, "ssh") + " -W node4:22 node1",
			host:   "in", want: "node4", bySSH: 1},
		{name: "match exec", config: "Match exec true\nHostName node2", host: "x", want: "node2", bySSH: 1},
		{name: "cipher we lack", config: "MACs umac-128-etm@openssh.com", host: "node1", want: "node1", bySSH: 1},
		{name: "forced terminal", config: "RequestTTY force\nCheckHostIP yes", host: "node1", want: "node1", bySSH: 1},
		{name: "unknown argument", args: "-C", host: "node1", want: "node1", bySSH: 1},
	} {
		t.Run(test.name, func(t *testing.T) {
			e := c.For(t)
			e.Write("dot/config", test.config)
			got := hostnames(e, test.host, param("plm_ssh_args", test.args)...).OK()
			require.Equal(t, test.want+"\n", got.Stdout)
			require.Equal(t, test.bySSH, sshRuns(e))
		})
	}
}

func TestHostfileUserAndPort(t *testing.T) {
	c := newCluster(t)
	c.Write("dot/known_hosts", "[node1]:2222 "+ownSSHFolder(t, c))
	c.Write("dot/config", "User nobody\nPort 9")
	startSSHD(c, "node1")
	c.Write("hosts", "root@node1 port=2222 slots=1\n")
	for _, agent := range [][]string{nil, param("plm_ssh_agent", "ssh")} {
		got := c.Run(append(append([]string{"prterun", "--hostfile", "hosts"}, agent...), "hostname")...)
		require.Equal(t, "node1\n", got.OK().Stdout)
	}
	require.Equal(t, 1, sshRuns(c.Env))
}

func TestHostsShareOneLoginToAJumpHost(t *testing.T) {
	c := newCluster(t)
	c.Write("dot/known_hosts", "node*,[node7]:2222 "+ownSSHFolder(t, c))
	c.Write("dot/config", "Host node* !node7\nProxyJump node7:2222")
	gate := startSSHD(c, "node7")
	require.Len(t, hostnames(c.Env, nodeList(5)).OK().Lines(), 5)
	require.Len(t, gate.AwaitLines(1, "Accepted publickey"), 1)
	require.Zero(t, sshRuns(c.Env))
}

func TestHostKeys(t *testing.T) {
	c := newCluster(t)
	right := ownSSHFolder(t, c)
	wrong := c.Read("dot/id_ed25519.pub")
	read := func(name string) string { return c.Run("cat", "/etc/ssh/"+name+".pub").OK().Stdout }
	c.Write("dot/hashed", "node1 "+right)
	c.Run("ssh-keygen", "-qHf", "dot/hashed").OK()
	const refused = "Host key verification failed"
	for _, test := range []struct {
		name, known, config, fault string
		bySSH                      int
	}{
		{name: "ed25519 only", known: "node1 " + right},
		{name: "ecdsa only", known: "node1 " + read("host_key_ecdsa")},
		{name: "rsa only", known: "node1 " + read("host_key_rsa")},
		{name: "hashed", known: c.Read("dot/hashed")},
		{name: "among junk", known: "junk\nnode1 future AAAA\r\nnode1 " + wrong + "node1 " + right},
		{name: "global file", config: "GlobalKnownHostsFile " + c.Path("dot/hashed")},
		{name: "unchecked", config: "StrictHostKeyChecking no\nUserKnownHostsFile /dev/null"},

		{name: "unknown", known: "node2 " + right, fault: refused, bySSH: 1},
		{name: "negated", known: "node*,!node1 " + right, fault: refused, bySSH: 1},
		{name: "changed", known: "node1 " + wrong, fault: "HAS CHANGED", bySSH: 1},
		{name: "changed, not new", known: "node1 " + wrong, config: "StrictHostKeyChecking accept-new",
			fault: refused, bySSH: 1},
		{name: "revoked", known: "node1 " + right + "@revoked * " + right, fault: "revoked", bySSH: 1},
	} {
		t.Run(test.name, func(t *testing.T) {
			e := c.For(t)
			e.Write("dot/config", test.config)
			e.Write("dot/known_hosts", test.known)
			got := hostnames(e, "node1")
			if test.fault == "" {
				require.Equal(t, "node1\n", got.OK().Stdout)
			} else {
				require.Empty(t, got.Exits(1, "node1", test.fault, "known_hosts").Stdout)
			}
			require.Equal(t, test.bySSH, sshRuns(e))
			require.Equal(t, test.known, e.Read("dot/known_hosts"))
		})
	}

	t.Run("accept-new records what ssh then trusts", func(t *testing.T) {
		e := c.For(t)
		e.Write("dot/config", "StrictHostKeyChecking accept-new\nHashKnownHosts yes")
		e.Write("dot/known_hosts", "# no final newline")
		hostnames(e, "node1,node2").OK()
		require.Zero(t, sshRuns(e))
		require.NotContains(t, e.Read("dot/known_hosts"), "node")
		for _, host := range []string{"node1", "node2"} {
			e.Run("ssh", "-oStrictHostKeyChecking=yes", host, "true").OK()
		}
	})
}

func TestCertificates(t *testing.T) {
	c := newCluster(t)
	ownSSHFolder(t, c)
	c.Sh(`set -e; rm dot/id_*; cp /etc/ssh/host_key.pub .
		ssh-keygen -qt ed25519 -N '' -f ca; ssh-keygen -qt rsa -b 2048 -N '' -f dot/id_rsa
		ssh-keygen -qs ca -I host -h -n node1 host_key.pub; ssh-keygen -qs ca -I user -n root dot/id_rsa.pub`).OK()
	c.Write("dot/known_hosts", "@cert-authority * "+c.Read("ca.pub"))
	c.Write("dot/config", "Port 2222")
	for _, host := range []string{"node1", "node2"} {
		startSSHD(c, host, "-o", "HostCertificate="+c.Path("host_key-cert.pub"), "-o", "TrustedUserCAKeys="+c.Path("ca.pub"))
	}
	require.Equal(t, "node1\n", hostnames(c.Env, "node1").OK().Stdout)
	require.Zero(t, sshRuns(c.Env))
	hostnames(c.Env, "node2").Exits(1, "not a listed principal")
}

func TestIdentities(t *testing.T) {
	c := newCluster(t)
	ownSSHFolder(t, c)
	socket := c.Path("agent")
	c.Start(need.Program(t, "ssh-agent"), "-D", "-a", socket).AwaitLine("Agent pid")
	withAgent := c.With("SSH_AUTH_SOCK=" + socket)
	withAgent.Sh(`set -e; ssh-add -q dot/id_ed25519; mv dot/id_ed25519 dot/plain; cp -p dot/plain dot/locked
		ssh-keygen -qp -N secret -f dot/locked; ssh-keygen -qt ecdsa -N '' -f dot/stranger`).OK()
	for _, test := range []struct {
		name, config  string
		agent, denied bool
	}{
		{name: "second file", config: "IdentityFile ~/.ssh/stranger\nIdentityFile %d/.ssh/plain"},
		{name: "agent", agent: true},
		{name: "named agent", config: "IdentityAgent " + socket},
		{name: "locked key in the agent", config: "IdentitiesOnly yes\nIdentityFile ~/.ssh/locked", agent: true},
		{name: "locked key never prompts", config: "IdentityFile ~/.ssh/locked", denied: true},
		{name: "identities only", config: "IdentitiesOnly yes\nIdentityFile ~/.ssh/stranger", agent: true, denied: true},
		{name: "agent turned off", config: "IdentityAgent none", agent: true, denied: true},
	} {
		t.Run(test.name, func(t *testing.T) {
			e := c.For(t)
			if test.agent {
				e = withAgent.For(t)
			}
			e.Write("dot/config", test.config)
			got := hostnames(e, "node1")
			if test.denied {
				got.Exits(1, "node1", "Permission denied (publickey)", "ssh-add")
				require.Equal(t, 1, sshRuns(e), "ssh gets its try at a refused login")
			} else {
				got.OK()
				require.Zero(t, sshRuns(e))
			}
		})
	}

	t.Run("forwarded", func(t *testing.T) {
		e := withAgent.For(t)
		e.Write("dot/config", "ForwardAgent yes")
		got := e.Run("prterun", "--host", "node1", "sh", "-c",
			`export $(grep -z ^SSH_AUTH_SOCK= /proc/$PPID/environ | tr -d '\0'); ssh-add -L`)
		require.Equal(t, e.Read("dot/id_ed25519.pub"), got.OK().Stdout)
		require.Zero(t, sshRuns(e))
	})
}

func TestNoSSHProgramIsNeeded(t *testing.T) {
	c := newCluster(t)
	c.Mount("head", "--bind", os.DevNull, need.Program(t, "ssh"))
	require.NoError(t, os.Remove(c.Path("spy/ssh")))
	require.Equal(t, "node1\n", hostnames(c.Env, "node1").OK().Stdout)
	hostnames(c.Env, "nobody@node1").Exits(1, "node1", "unable to authenticate", "no ssh on PATH")
}

func TestNamedAgent(t *testing.T) {
	c := newCluster(t)
	agent := c.Write("my agent", "#!/bin/sh\necho \"$1 $2\" >>"+c.Path("agent.log")+"; shift; exec ssh \"$@\"")
	got := hostnames(c.Env, "NODE1", param("plm_rsh_agent", "no-such-shell : '"+agent+"' first")...)
	require.Equal(t, "node1\n", got.OK().Stdout)
	require.Equal(t, "first NODE1\n", c.Read("agent.log"), "the name goes as it was written")

	for value, phrase := range map[string]string{"": "plm_ssh_agent is empty", "no-such-shell": "no-such-shell"} {
		got := hostnames(c.Env, "node1", param("plm_ssh_agent", value)...)
		require.True(t, got.Status > 0 && strings.Contains(got.Stderr, phrase), got)
	}
}

func TestThisMachineNeedsNoLogin(t *testing.T) {
	c := newCluster(t)
	got := hostnames(c.Env, "head,localhost,10.77.0.254", param("plm_ssh_agent", "false")...)
	require.Equal(t, []string{"head", "head", "head"}, got.OK().Lines())
}
