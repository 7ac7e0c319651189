package ssh

import (
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/vmihailenco/msgpack/v5"

	"github.com/goprte/goprte/internal/build"
	"github.com/goprte/goprte/internal/launch/deploy"
	"github.com/goprte/goprte/internal/shell"
	"github.com/goprte/goprte/plm"
	"github.com/goprte/goprte/test/deploytest"
	"github.com/goprte/goprte/test/need"
)

// These tests reach "nodes" through a script that stands in for ssh and runs
// the real deployment script here. Those against sshd are in test/ssh.

func TestMain(m *testing.M) { deploytest.Main(m) }

type site struct {
	t       *testing.T
	dir     string
	daemon  plm.Daemon
	options Options
}

// newSite makes nodes whose login runs profile, with $host set, and then the
// command under $login. They share a home folder, and lack the executable.
func newSite(t *testing.T, profile string) *site {
	s := &site{t: t, dir: t.TempDir(), daemon: deploytest.Daemon(t)}
	s.daemon.Executable = s.path("bin/prterun")
	agent := s.write("agent", fmt.Sprintf(`#!/bin/sh
export HOME=%s; unset XDG_CACHE_HOME; cd; PATH=$HOME/bin:$PATH; login=sh
echo "$@" | cut -d' ' -f1-7 >>logins
shift $(($# - 2)); host=$1
%s
exec $login -c "$2"`, shell.Quote(s.dir), profile))
	s.options = Options{Agent: "no-such-agent : " + shell.Quote(agent), Stderr: io.Discard}
	return s
}

func (s *site) path(name string) string { return filepath.Join(s.dir, name) }

func (s *site) cached() string { return s.path(".cache/goprte/prted-" + build.ID()) }

func (s *site) write(name, text string) string {
	require.NoError(s.t, os.MkdirAll(filepath.Dir(s.path(name)), 0o700))
	require.NoError(s.t, os.WriteFile(s.path(name), []byte(text), 0o700))
	return s.path(name)
}

// take returns the lines of a log, and empties it.
func (s *site) take(name string) []string {
	data, _ := os.ReadFile(s.path(name))
	_ = os.Remove(s.path(name))
	return strings.FieldsFunc(string(data), func(r rune) bool { return r == '\n' })
}

func (s *site) launch(n int) []deploytest.Outcome {
	l, err := New(s.daemon, s.options)
	require.NoError(s.t, err)
	return deploytest.Launch(s.t, l, deploytest.Targets(n)...)
}

func (s *site) start() deploytest.Facts {
	got := s.launch(1)[0]
	require.NoError(s.t, got.Err)
	return got.Facts
}

func (s *site) fails(stage deploy.Stage, phrases ...string) {
	var failure *deploy.Error
	require.ErrorAs(s.t, s.launch(1)[0].Err, &failure)
	require.Equal(s.t, stage, failure.Stage, failure)
	for _, phrase := range phrases {
		require.ErrorContains(s.t, failure, phrase)
	}
}

func TestEveryLoginShellBecomesTheDaemon(t *testing.T) {
	for _, name := range []string{"sh", "bash", "zsh", "tcsh", "fish"} {
		t.Run(name, func(t *testing.T) {
			const noisy = `echo $$ >pid; echo Welcome; head -c 99999 /dev/zero; printf quota >&2; `
			s := newSite(t, noisy+"login="+need.Program(t, name))
			const odd = `it's a "$dir" \n! *`
			require.NoError(t, os.Mkdir(s.path(odd), 0o700))
			s.options.Chdir = "~/" + odd
			s.options.LibraryPath = "/lib/" + odd
			s.options.CacheDir = s.path(odd + "/c")
			for range 2 { // sent, then cached
				var stderr strings.Builder
				s.options.Stderr = &stderr
				facts := s.start()
				require.Equal(t, s.take("pid"), []string{fmt.Sprint(facts.Pid)})
				require.Equal(t, s.path(odd), facts.Dir)
				require.True(t, strings.HasPrefix(facts.LibraryPath, "/lib/"+odd))
				require.Equal(t, deploytest.Stderr, stderr.String())
				require.Len(t, s.take("logins"), 1)
			}
		})
	}
}

func TestSharedCacheGetsOnePrivateCopy(t *testing.T) {
	s := newSite(t, "")
	s.write("bin/head", "#!/bin/sh\necho x >>$HOME/transfers; exec "+need.Program(t, "head")+` "$@"`)
	for _, got := range s.launch(8) {
		require.NoError(t, got.Err)
		require.Equal(t, s.cached(), got.Facts.Executable)
	}
	require.Len(t, s.take("transfers"), 1)
	files, _ := filepath.Glob(s.path(".cache/goprte/*"))
	require.Equal(t, []string{s.cached()}, files)
	info, err := os.Stat(filepath.Dir(s.cached()))
	require.NoError(t, err)
	require.Equal(t, os.FileMode(0o700), info.Mode().Perm())
}

func TestOwnPathNeedsNoOtherProgram(t *testing.T) {
	s := newSite(t, "PATH=/nowhere; login=/bin/sh")
	s.daemon = deploytest.Daemon(t)
	require.Equal(t, s.daemon.Executable, s.start().Executable)
	require.Len(t, s.take("logins"), 1)
}

func TestWrongExecutableIsPassedOver(t *testing.T) {
	for name, text := range map[string]string{
		"other build":   "#!/bin/sh\necho wrong build >&2; exit 86",
		"other program": "#!/bin/sh\necho usage",
		"other machine": "\x7fELF\x02\x01\x01\x00",
	} {
		for _, place := range []string{"bin/prterun", ".cache/goprte/prted-" + build.ID()} {
			t.Run(name, func(t *testing.T) {
				s := newSite(t, "")
				s.write(place, text)
				require.Equal(t, s.cached(), s.start().Executable)
				require.Len(t, s.take("logins"), 2)
				s.start()
				require.Len(t, s.take("logins"), 1, "the next launch goes straight to the cache")
			})
		}
	}
}

func TestUnsafeCacheIsNotUsed(t *testing.T) {
	const planted = "#!/bin/sh\necho x >$HOME/ran"
	t.Run("link", func(t *testing.T) {
		s := newSite(t, "")
		s.write("elsewhere/prted-"+build.ID(), planted)
		require.NoError(t, os.Symlink("elsewhere", s.path("link")))
		s.options.CacheDir = s.path("link") + "/"
		s.fails(deploy.Cache, "is a link", "plm_ssh_cache_dir")
		require.Empty(t, s.take("ran"))
	})
	t.Run("owner", func(t *testing.T) {
		need.Root(t)
		s := newSite(t, "")
		s.options.CacheDir = filepath.Dir(s.write("theirs/prted-"+build.ID(), planted))
		require.NoError(t, os.Chown(s.options.CacheDir, 4242, 4242))
		require.NoError(t, os.Chown(s.write("bin/prterun", planted), 4242, 4242))
		require.NoError(t, os.Chmod(s.path("bin"), 0o777))
		s.fails(deploy.Cache, "another user")
		require.Empty(t, s.take("ran"))
	})
}

func TestDamagedTransferIsNeverRun(t *testing.T) {
	s := newSite(t, "")
	s.options.CacheDir = s.path("cache")
	s.write("bin/head", "#!/bin/sh\n"+need.Program(t, "head")+` "$@" | tr q Q`)
	s.fails(deploy.Cache, "SHA-256")
	files, _ := filepath.Glob(s.path("cache/*"))
	require.Empty(t, files)
}

func TestFailuresSayWhy(t *testing.T) {
	for name, test := range map[string]struct {
		profile string
		stage   deploy.Stage
		phrase  string
	}{
		"refused":  {"echo 'port 22: Connection refused' >&2; exit 255", deploy.Reach, "--wait-for-hosts"},
		"denied":   {"echo 'Permission denied (publickey).' >&2; exit 255", deploy.Login, "(publickey).\nLogins must"},
		"nologin":  {"echo This account is not available; exit 1", deploy.Login, "status 1: This account"},
		"crash":    {"export " + deploytest.DieVar + "='out of luck'", deploy.Start, "status 1: out of luck"},
		"old libc": {"export " + deploytest.DieVar + "='version GLIBC_2.34 not found'", deploy.Architecture, "CGO_ENABLED=0"},
	} {
		t.Run(name, func(t *testing.T) { newSite(t, test.profile).fails(test.stage, test.phrase) })
	}
	s := newSite(t, "")
	s.write("bin/uname", "#!/bin/sh\necho Darwin ppc")
	s.fails(deploy.Architecture, "Darwin ppc", "--prefix")
	s.options.Chdir = "/no/such/folder"
	s.fails(deploy.Directory, "/no/such/folder", "plm_ssh_chdir")
}

func TestNamedDaemonIsRunAsItIs(t *testing.T) {
	s := newSite(t, "")
	s.daemon.Command = []string{"env", "LD_LIBRARY_PATH=/a b", deploytest.Daemon(t).Executable}
	require.Equal(t, "/a b", s.start().LibraryPath)
	s.daemon.Command = []string{"/opt/none/prted"}
	s.fails(deploy.Start, "/opt/none/prted ended with status 127")
	require.NoDirExists(t, s.path(".cache"))
}

func TestAgentGetsArgumentsUserAndPort(t *testing.T) {
	s := newSite(t, "")
	s.daemon = deploytest.Daemon(t)
	s.options.Args = []string{"-z"}
	l, err := New(s.daemon, s.options)
	require.NoError(t, err)
	require.NoError(t, deploytest.Launch(t, l, plm.Target{Node: "N1.x", User: "u", Port: 23})[0].Err)
	require.Equal(t, []string{"-z -l u -p 23 N1.x exec"}, s.take("logins"))
}

func TestConcurrencyIsBounded(t *testing.T) {
	s := newSite(t, "mkdir turn || exit; sleep 0.05; rmdir turn")
	s.daemon = deploytest.Daemon(t)
	s.options.Concurrency = 1
	for _, got := range s.launch(4) {
		require.NoError(t, got.Err)
	}
}

func TestWaitForHosts(t *testing.T) {
	s := newSite(t, `[ $(wc -l <logins) -ge 3 ] || { echo Connection refused >&2; exit 255; }`)
	s.daemon = deploytest.Daemon(t)
	s.options.WaitForHosts = time.Minute
	s.start()
	require.Len(t, s.take("logins"), 3)
	s.options.WaitForHosts = time.Millisecond
	s.fails(deploy.Reach, "gave up after waiting 1ms: Connection refused")

	s = newSite(t, "echo Host key verification failed. >&2; exit 255")
	s.options.WaitForHosts = time.Hour
	s.fails(deploy.HostKey, "known_hosts")
}

func TestCloseEndsLoginsThatHang(t *testing.T) {
	s := newSite(t, "echo $$ >pid.new; mv pid.new pid; exec sleep 1000")
	l, err := New(s.daemon, s.options)
	require.NoError(t, err)
	l.Launch(t.Context(), plm.Plan{Targets: deploytest.Targets(1)}, nil) // nothing may be reported
	started := func() bool {
		_, err := os.Stat(s.path("pid"))
		return err == nil
	}
	require.Eventually(t, started, time.Minute, time.Millisecond)
	pid := s.take("pid")
	l.Close()
	require.NoDirExists(t, "/proc/"+pid[0])
}

func TestBadOptions(t *testing.T) {
	for phrase, options := range map[string]Options{
		"plm_ssh_agent is empty": {Agent: " : "},
		"not an executable":      {Agent: "no-such:nor-this"},
		"never closed":           {Agent: "ssh 'x"},
		"negative":               {Agent: DefaultAgent, Concurrency: -1},
		"newline":                {Agent: DefaultAgent, Chdir: "a\nb"},
	} {
		_, err := New(plm.Daemon{}, options)
		require.ErrorContains(t, err, phrase)
	}
}

func TestOptionsTravel(t *testing.T) {
	sent := Options{Agent: "a", Args: []string{"b"}, WaitForHosts: time.Second, Stderr: os.Stderr}
	data, err := msgpack.Marshal(sent)
	require.NoError(t, err)
	var got Options
	require.NoError(t, msgpack.Unmarshal(data, &got))
	sent.Stderr = nil
	require.Equal(t, sent, got)
}
