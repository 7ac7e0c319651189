package release

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/goprte/goprte/test/harness"
)

const module = "github.com/goprte/goprte"

// trimPath lets the build cache serve a tree that is in a new folder each run.
const trimPath = "-trimpath"

// A release is a released commit, unpacked and built.
type release struct {
	releasedCommit
	tree string
	bin  string // its commands and example programs
}

// buildRelease skips the test if the commit cannot be had. It does so even under
// $GOPRTE_TEST_STRICT, since CI may check out a commit without its history.
func buildRelease(t *testing.T, commit releasedCommit) release {
	t.Helper()
	root := harness.Root(t)
	if _, err := exec.LookPath("git"); err != nil {
		t.Skipf("needs git on PATH, to get the released commit %s", commit.hash)
	}
	if out, err := exec.Command("git", "-C", root, "cat-file", "-t", commit.hash).CombinedOutput(); err != nil {
		t.Skipf("needs the released commit %s, which a shallow clone or a tarball lacks: %s", commit.hash, out)
	}
	// Asking for today's commands also stops go test from reusing a result after
	// the sources have changed.
	harness.BinDir(t)

	r := release{releasedCommit: commit, tree: t.TempDir(), bin: t.TempDir()}
	archive := filepath.Join(t.TempDir(), "release.tar")
	runTool(t, root, "git", "archive", "--output", archive, commit.hash)
	runTool(t, r.tree, "tar", "-xf", archive)
	runTool(t, r.tree, "go", "build", trimPath, "-buildvcs=false", "-o", r.bin+"/", "./cmd/...", "./examples/...")
	return r
}

// in returns an Env that shares e's folders and DVM, and runs the release's commands.
func (r release) in(e *harness.Env) *harness.Env {
	// It would warn of a parameter that it does not know, unless that is empty.
	return e.With("PATH="+r.bin+":"+os.Getenv("PATH"), harness.ClaimScopeVar+"=")
}

// runTool runs a development tool that must succeed, and returns its output.
// Unlike harness.Env.Run it sets no time limit, for a cold build is slow.
func runTool(t *testing.T, dir, tool string, args ...string) string {
	t.Helper()
	cmd := exec.Command(tool, args...)
	cmd.Dir = dir
	cmd.Env = append(cmd.Environ(), "CGO_ENABLED=0", "GOWORK=off")
	var stderr strings.Builder
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	require.NoError(t, err, "%s:\n%s", cmd, &stderr)
	return string(out)
}
