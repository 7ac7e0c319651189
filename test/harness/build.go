package harness

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"
)

var (
	moduleRoot = sync.OnceValues(findRoot)
	binDir     = sync.OnceValues(buildCommands)
)

// Root is the module's top folder.
func Root(t testing.TB) string {
	t.Helper()
	root, err := moduleRoot()
	require.NoError(t, err)
	return root
}

// BinDir is the folder that holds ./cmd/..., built on first use: without cgo or,
// if $GOPRTE_TEST_RACE is set, with the race detector.
func BinDir(t testing.TB) string {
	t.Helper()
	dir, err := binDir()
	require.NoError(t, err)
	return dir
}

// Bin is the path of one of goprte's commands.
func Bin(t testing.TB, name string) string {
	t.Helper()
	return filepath.Join(BinDir(t), name)
}

// Copy copies the executable from to the path to, making its folders.
func Copy(t testing.TB, from, to string) {
	t.Helper()
	data, err := os.ReadFile(from)
	require.NoError(t, err)
	require.NoError(t, os.MkdirAll(filepath.Dir(to), 0o755))
	require.NoError(t, writeFile(to, data, 0o755))
}

// writeFile keeps parallel tests from forking meanwhile: a child that inherited
// the descriptor would make running the file fail with "text file busy".
func writeFile(path string, data []byte, mode os.FileMode) error {
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	return os.WriteFile(path, data, mode)
}

func findRoot() (string, error) {
	dir, err := os.Getwd()
	for ; err == nil && dir != "/"; dir = filepath.Dir(dir) {
		if _, err := os.Stat(filepath.Join(dir, "go.mod")); err == nil {
			return dir, nil
		}
	}
	return "", errors.New("the test does not run inside the module")
}

// buildCommands builds into a folder that depends only on the user and the
// checkout, so that go links once for all test packages and later runs.
func buildCommands() (string, error) {
	root, err := moduleRoot()
	if err != nil {
		return "", err
	}
	flags, cgo := "-race=false", "CGO_ENABLED=0"
	if os.Getenv("GOPRTE_TEST_RACE") != "" {
		flags, cgo = "-race", "CGO_ENABLED=1" // A race then shows as the status 66.
	}
	sum := sha256.Sum256([]byte(root + flags))
	dir := filepath.Join(os.TempDir(), fmt.Sprintf("goprte-test-%d-%x", os.Geteuid(), sum[:4]))
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return "", err
	}
	lock, err := os.OpenFile(dir, os.O_RDONLY|syscall.O_NOFOLLOW, 0)
	if err != nil {
		return "", err
	}
	defer lock.Close()
	if info, err := lock.Stat(); err != nil || int(info.Sys().(*syscall.Stat_t).Uid) != os.Geteuid() {
		return "", fmt.Errorf("%s belongs to another user", dir)
	}
	if err := syscall.Flock(int(lock.Fd()), syscall.LOCK_EX); err != nil {
		return "", err
	}
	build := exec.Command("go", "build", "-buildvcs=false", flags, "-o", dir+"/", "./cmd/...")
	build.Dir = root
	build.Env = append(build.Environ(), cgo)
	if out, err := build.CombinedOutput(); err != nil {
		return "", fmt.Errorf("building the commands: %w\n%s", err, out)
	}
	return dir, dependOnSources(root)
}

// dependOnSources reads every source folder. go test notes that, and so does not
// reuse a result after the commands have changed.
func dependOnSources(root string) error {
	return filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() && path != root && strings.HasPrefix(entry.Name(), ".") {
			return filepath.SkipDir
		}
		return err
	})
}
