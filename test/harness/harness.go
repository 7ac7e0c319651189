// Package harness runs goprte's real commands for the end-to-end tests, on this
// machine or on the hosts of contrib/testcluster.
//
//	func TestMain(m *testing.M) { harness.Main(m) }
//
//	func TestHello(t *testing.T) {
//		out := harness.New(t).Run("prterun", "-n", "2", "echo", "hi").OK()
//		require.Equal(t, []string{"hi", "hi"}, out.Lines())
//	}
package harness

import (
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// Bound is how long anything may take before it counts as hung. It is generous,
// since no test measures time.
const Bound = 60 * time.Second

// ClaimScopeVar keeps a test's runs from moving the ranks of tests that run beside it.
const ClaimScopeVar = "PRTE_MCA_prte_claim_scope"

// Main runs a package's tests, takes down its cluster if it used one, and exits.
func Main(m *testing.M) {
	// Commands would inherit a signal that is ignored, as under nohup, but not one
	// that is caught.
	for _, sig := range []os.Signal{syscall.SIGHUP, syscall.SIGINT} {
		if signal.Ignored(sig) {
			signal.Notify(make(chan os.Signal, 1), sig)
		}
	}
	status := m.Run()
	if !takeDown() && status == 0 {
		status = 1
	}
	os.Exit(status)
}

// An Env is the setting in which one test runs commands. For, With and Input
// return changed copies that share its folders.
type Env struct {
	// Dir is the commands' working directory, private to the test.
	Dir string
	// Tmp is the commands' TMPDIR. The test fails unless it ends up empty.
	Tmp string

	t      testing.TB
	vars   []string
	prefix []string // what enters a cluster host
	input  *string
}

// New returns an Env on this machine. goprte's commands come first on its PATH,
// and it inherits no variable from an enclosing job or allocation.
func New(t testing.TB) *Env {
	t.Helper()
	bin := BinDir(t)
	// Not t.TempDir, whose names are too long for sockets.
	base, err := os.MkdirTemp("", "e2e")
	require.NoError(t, err)
	e := &Env{t: t, Dir: filepath.Join(base, "work"), Tmp: filepath.Join(base, "tmp")}
	t.Cleanup(func() {
		if !t.Failed() {
			assert.Empty(t, settle(func() []string { return list(e.Tmp) }), "left in TMPDIR")
		}
		assert.NoError(t, os.RemoveAll(base))
	})
	require.NoError(t, os.Chmod(base, 0o755))
	require.NoError(t, os.Mkdir(e.Dir, 0o755))
	require.NoError(t, os.Mkdir(e.Tmp, 0o755))
	e.vars = append(slices.DeleteFunc(os.Environ(), fromOuterJob),
		"PATH="+bin+":"+os.Getenv("PATH"), "TMPDIR="+e.Tmp, "PWD="+e.Dir, ClaimScopeVar+"="+base)
	return e
}

func fromOuterJob(variable string) bool {
	prefix, _, _ := strings.Cut(variable, "_")
	return slices.Contains([]string{
		"PRTE", "PMI", "PMIX", "OMPI", "SLURM", "PBS", "LSB", "LSF", "PE", "SGE", "FLUX", "PALS", "SSH", "OMP",
	}, prefix)
}

func list(dir string) []string {
	names, _ := filepath.Glob(filepath.Join(dir, "*"))
	return names
}

// For returns an Env that reports to t, which is a subtest.
func (e *Env) For(t testing.TB) *Env {
	changed := *e
	changed.t = t
	return &changed
}

// With adds variables, each NAME=VALUE.
func (e *Env) With(vars ...string) *Env {
	changed := *e
	changed.vars = slices.Concat(e.vars, vars)
	return &changed
}

// Input gives commands text on standard input, in place of /dev/null.
func (e *Env) Input(text string) *Env {
	changed := *e
	changed.input = &text
	return &changed
}

// Path is the absolute path of a file in Dir.
func (e *Env) Path(name string) string { return filepath.Join(e.Dir, name) }

// Write makes a file in Dir, with its folders, and returns its path. Text that
// begins with "#!" makes it executable.
func (e *Env) Write(name, text string) string {
	e.t.Helper()
	path := e.Path(name)
	mode := os.FileMode(0o644)
	if strings.HasPrefix(text, "#!") {
		mode = 0o755
	}
	require.NoError(e.t, os.MkdirAll(filepath.Dir(path), 0o755))
	require.NoError(e.t, writeFile(path, []byte(text), mode))
	return path
}

// DescribeGPUs makes a folder in Dir for the parameter sysfs_root. It shows this
// machine's CPUs, and n GPUs whose UUIDs are GPU-0 and on.
func (e *Env) DescribeGPUs(root string, n int) {
	e.t.Helper()
	for i := range n {
		address := fmt.Sprintf("0000:%x1:00.0", i)
		information := fmt.Sprintf("GPU UUID: GPU-%d\nDevice Minor: %[1]d\n", i)
		e.Write(root+"/proc/driver/nvidia/gpus/"+address+"/information", information)
		e.Write(root+"/sys/bus/pci/devices/"+address+"/class", "0x030200\n")
	}
	require.NoError(e.t, os.MkdirAll(e.Path(root+"/sys/devices"), 0o755))
	require.NoError(e.t, os.Symlink("/sys/devices/system", e.Path(root+"/sys/devices/system")))
}

// Read returns the text of a file in Dir.
func (e *Env) Read(name string) string {
	e.t.Helper()
	data, err := os.ReadFile(e.Path(name))
	require.NoError(e.t, err)
	return string(data)
}

// Eventually waits until ready returns true, and fails the test after Bound.
func Eventually(t testing.TB, what string, ready func() bool) {
	t.Helper()
	if !poll(Bound, ready) {
		t.Fatalf("gave up after %v waiting for %s", Bound, what)
	}
}

// settle returns what remains once clean-up has had its time. That may outlast
// the command, as after a SIGKILL.
func settle(remains func() []string) (left []string) {
	poll(Bound/2, func() bool {
		left = remains()
		return len(left) == 0
	})
	return left
}

func poll(bound time.Duration, ready func() bool) bool {
	deadline := time.Now().Add(bound)
	for pause := time.Millisecond; !ready(); pause = min(2*pause, 100*time.Millisecond) {
		if time.Now().After(deadline) {
			return false
		}
		time.Sleep(pause)
	}
	return true
}
