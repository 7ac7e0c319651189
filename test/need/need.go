// Package need lets a test say what it needs beyond Go. A test whose need is
// not met is skipped with the reason, or fails where $GOPRTE_TEST_STRICT is
// set, as it is in CI.
package need

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"
)

// Missing skips or fails the test for want of what.
func Missing(t testing.TB, what string) {
	t.Helper()
	if os.Getenv("GOPRTE_TEST_STRICT") != "" {
		t.Fatalf("needs %s", what)
	}
	t.Skipf("needs %s", what)
}

// Root needs the test to run as root.
func Root(t testing.TB) {
	t.Helper()
	if os.Geteuid() != 0 {
		Missing(t, "root")
	}
}

// Program needs a program on PATH, and returns its path.
func Program(t testing.TB, name string) string {
	t.Helper()
	path, err := exec.LookPath(name)
	if err != nil {
		Missing(t, name+" on PATH")
	}
	return path
}

// Peer needs one of the installations that .ci/run makes under
// $GOPRTE_TEST_PEERS (such as "openmpi5"), and returns its prefix.
func Peer(t testing.TB, name string) string {
	t.Helper()
	root := os.Getenv("GOPRTE_TEST_PEERS")
	prefix := filepath.Join(root, name)
	if _, err := os.Stat(prefix); root == "" || err != nil {
		Missing(t, name+" installed under $GOPRTE_TEST_PEERS (see .ci/run)")
	}
	return prefix
}
