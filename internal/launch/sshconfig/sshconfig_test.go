package sshconfig

import (
	"crypto/ed25519"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/knownhosts"

	"github.com/goprte/goprte/test/need"
)

// write makes files under a new home folder, with HOME in their text replaced.
func write(t *testing.T, files map[string]string) Account {
	t.Helper()
	home := t.TempDir()
	for name, text := range files {
		path := filepath.Join(home, name)
		require.NoError(t, os.MkdirAll(filepath.Dir(path), 0o700))
		require.NoError(t, os.WriteFile(path, []byte(strings.ReplaceAll(text, "HOME", home)), 0o600))
	}
	return Account{Name: "me", Home: home}
}

func find(account Account, name string, args ...string) (*Host, error) {
	config, err := Load(account, filepath.Join(account.Home, "etc"), args)
	if err != nil {
		return nil, err
	}
	return config.Lookup(name, "", 0)
}

func TestAgreesWithOpenSSH(t *testing.T) {
	program := need.Program(t, "ssh")
	if exec.Command("id", "-un").Run() != nil {
		need.Missing(t, "a user with a name, which ssh insists on")
	}
	account := write(t, map[string]string{
		"config": `# a comment
Host alias
	HostName=Real.Example  # another
	Port = 2201
Host n? !n3
	hostname "%h.cluster"
	Include HOME/conf.d/*
	User after-include
Host UPPER
	Port 7
Match host real.* !originalhost other
	User matched
Match final host *.cluster
	ConnectTimeout 1m
Host real.example
	HostKeyAlias Second-Pass
Match user matched
	IdentitiesOnly yes
Host *
	Port 2299
	User 'any one'
`,
		"conf.d/a":       "Host n1\r\n Port 2211\r\nHost never\r\n",
		"conf.d/b":       "Host n2 n3\n User from-b",
		"conf.d/.hidden": "Port 1\n",
	})
	file := filepath.Join(account.Home, "config")
	for _, name := range []string{"alias", "n1", "n2", "n3", "n10", "UPPER", "upper", "real.example"} {
		for _, extra := range [][]string{nil, {"-p", "5", "-oUser=x", "-l", "y", "-o", "Port 6"}} {
			args := append([]string{"-F", file}, extra...)
			h, err := find(account, name, args...)
			require.NoError(t, err)
			out, err := exec.Command(program, append(args, "-G", name)...).Output()
			require.NoError(t, err)
			want := []string{
				"hostname " + h.HostName, "user " + h.User, fmt.Sprint("port ", h.Port),
				"identitiesonly " + map[bool]string{true: "yes", false: "no"}[h.IdentitiesOnly],
				"connecttimeout " + map[time.Duration]string{0: "none", time.Minute: "60"}[h.ConnectTimeout],
			}
			require.Subset(t, strings.Split(string(out), "\n"), want, "%s %v", name, extra)
			require.Equal(t, h.HostKeyAlias != "", strings.Contains(string(out), "\nhostkeyalias second-pass\n"), name)
		}
	}
}

func TestUserThenSystem(t *testing.T) {
	t.Setenv("KEYS", "/keys")
	account := write(t, map[string]string{
		".ssh/config":    "Include more\nIdentityFile ~/a\\ b\nProxyJump u@gate:23,[::1]\nSendEnv A B\nProxyCommand nc",
		".ssh/more":      "Port 24\nIdentityFile ${KEYS}/%r@%h:%p%%",
		"etc/ssh_config": "Include site\nPort 25\nSendEnv -A",
		"etc/site":       "User site\nStrictHostKeyChecking accept-new\nUserKnownHostsFile none",
	})
	h, err := find(account, "n1")
	require.NoError(t, err)
	require.Equal(t, "[n1]:24", h.KeyName())
	require.Equal(t, []string{"/keys/site@n1:24%", account.Home + "/a b"}, h.IdentityFiles)
	require.Equal(t, []Jump{{"gate", "u", 23}, {Name: "::1"}}, h.Jumps)
	require.Equal(t, []string{"B"}, h.SendEnv)
	require.True(t, h.AcceptNew)
	require.Empty(t, h.UserKnownHosts)
}

func TestRoute(t *testing.T) {
	account := write(t, map[string]string{
		".ssh/config": "Host n1\nProxyJump b,c:23\nHost b\nProxyJump a\nHost c loop\nProxyJump loop",
	})
	config, err := Load(account, account.Home, []string{"-l", "last"})
	require.NoError(t, err)
	route, err := config.Route("n1", "", 0)
	require.NoError(t, err)
	var got []string
	for _, h := range route {
		got = append(got, h.User+"@"+h.Address())
	}
	require.Equal(t, []string{"me@a:22", "me@b:22", "me@c:23", "last@n1:22"}, got)
	_, err = config.Route("loop", "", 0)
	require.ErrorContains(t, err, "over 8 hosts")
}

func TestWhatIsLeftToSSH(t *testing.T) {
	for _, text := range []string{
		"ProxyCommand nc %h %p", "Match exec true\nPort 1", "ControlPath ~/c", "CheckHostIP yes", "NewKeyword 1",
		"RevokedHostKeys x", "PubkeyAuthentication no", "IdentityFile %C", "Port http", "User", `User "a`,
		"Include config", "GSSAPIDelegateCredentials yes", "StrictHostKeyChecking perhaps",
	} {
		_, err := find(write(t, map[string]string{".ssh/config": text}), "n1")
		require.Error(t, err, text)
	}
	for _, args := range [][]string{{"-v"}, {"-p"}, {"word"}, {"-xv"}, {"-F", "/no/such/file"}, {"-o", "Host x"}} {
		_, err := find(write(t, nil), "n1", args...)
		require.Error(t, err, args)
	}

	account := write(t, map[string]string{".ssh/config": "Host far\nProxyCommand nc\nMatch host far exec true\nPort 1"})
	_, err := find(account, "n1")
	require.NoError(t, err, "other hosts' settings do not matter")
	require.NoError(t, os.Chmod(account.Home+"/.ssh/config", 0o666))
	_, err = find(account, "n1")
	require.ErrorContains(t, err, "permissions")
}

func TestAlgorithms(t *testing.T) {
	for policy, want := range map[Algorithms][]string{
		"": {"a1", "a2", "b"}, "+c": {"a1", "a2", "b"}, "-a*": {"b"}, "b,c,a2": {"a2", "b"}, "c": {},
	} {
		require.Equal(t, want, policy.Filter("a1", "a2", "b"), policy)
	}
}

func TestKnownHosts(t *testing.T) {
	key, err := ssh.NewPublicKey(make(ed25519.PublicKey, ed25519.PublicKeySize))
	require.NoError(t, err)
	file := ParseKnownHosts(strings.ReplaceAll("# n9 KEY\nnonsense\n\nN?,!n2,[n2]:23 KEY comment\r\n"+
		knownhosts.HashHostname("secret")+" KEY\n@cert-authority *.site KEY\n@revoked gone KEY\nodd new-type AAAA",
		"KEY", strings.TrimSpace(string(ssh.MarshalAuthorizedKey(key)))))
	keys := []ssh.PublicKey{key}
	for name, want := range map[string]HostKeys{
		"n1": {Keys: keys, Listed: true}, "n2": {}, "[n2]:23": {Keys: keys, Listed: true}, "[n1]:23": {},
		"secret": {Keys: keys, Listed: true}, "a.site": {Authorities: keys, Listed: true},
		"gone": {Revoked: keys}, "odd": {Listed: true},
	} {
		var got HostKeys
		file.Collect(name, &got)
		require.Equal(t, want, got, name)
	}
}

func FuzzParse(f *testing.F) {
	f.Add("Host a* !b\nHostName %h.x\nMatch final user me\nProxyJump u@[::1]:2\nIdentityFile \"~/${A}\"", "ab")
	f.Add("@revoked |1|AA==|AA== t AAAA", "")
	f.Fuzz(func(t *testing.T, text, name string) {
		ParseKnownHosts(text).Collect(name, new(HostKeys))
		directives, err := parse("config", []byte(text))
		if err != nil {
			return
		}
		if h, err := (&Config{sources: [][]directive{directives}}).Lookup(name, "", 0); err == nil {
			require.True(t, h.Port > 0 && h.Port < 1<<16)
		}
	})
}
