package harness

import (
	"io"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestMain(m *testing.M) { Main(m) }

func TestRunCapturesEverything(t *testing.T) {
	e := New(t)
	got := e.With("WORD=b").Input("a\n").Sh(`echo $WORD; cat; echo $TMPDIR >&2; exit 3`).Exits(3, e.Tmp)
	require.Equal(t, []string{"a", "b"}, got.Sorted())
}

func TestBackgroundProcess(t *testing.T) {
	p := New(t).Start("cat")
	_, err := io.WriteString(p.Stdin, "one two\n")
	require.NoError(t, err)
	require.Equal(t, "one two", p.AwaitLine("two"))
	p.Signal(syscall.SIGKILL)
	p.Wait().Exits(-9)
}

func TestCluster(t *testing.T) {
	c := NewCluster(t, 2)
	require.Equal(t, "node2\n", c.Run("ssh", "node2", "hostname").OK().Stdout)
	p := c.On("node1").Start("sh", "-c", "echo up; exec sleep 100")
	p.AwaitLine("up")
	require.Len(t, c.Processes("node1"), 1)
	c.Crash("node1")
	p.Wait().Exits(-9)
	c.Run("ssh", "node1", "true").Exits(255, "refused")
}
