package proc

import (
	"io"
	"os"
	"os/signal"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/goprte/goprte/internal/resource/cpuset"
	"github.com/goprte/goprte/internal/resource/topo"
)

// eachClone runs a test with the newer way to clone, where the kernel has it, and
// with the older.
func eachClone(t *testing.T, test func(t *testing.T)) {
	t.Run("usual", test)
	defer plainClone.Store(plainClone.Swap(true))
	t.Run("plain", test)
}

// statusLine returns a line of a child's own /proc/self/status.
func statusLine(t *testing.T, name string, cpus []uint64) string {
	out, err := Run(t.Context(), &Command{Args: []string{"grep", name, "/proc/self/status"}, CPUs: cpus})
	require.NoError(t, err)
	return strings.Fields(string(out))[1]
}

func TestAChildIsBoundAndItsParentIsNot(t *testing.T) {
	eachClone(t, func(t *testing.T) {
		all := topo.Allowed()
		require.Equal(t, strconv.Itoa(all.Last()), statusLine(t, "Cpus_allowed_list", cpuset.Of(all.Last())))
		require.Equal(t, all.String(), statusLine(t, "Cpus_allowed_list", nil))
		_, err := Start(&Command{Args: []string{"true"}, CPUs: cpuset.Of(topo.MaxCPUs - 1)})
		require.ErrorContains(t, err, "cannot bind")
	})
}

func TestAChildIgnoresWhatWeDoAndBlocksNothing(t *testing.T) {
	signal.Ignore(syscall.SIGUSR2)
	eachClone(t, func(t *testing.T) {
		ignored, err := strconv.ParseUint(statusLine(t, "SigIgn", nil), 16, 64)
		require.NoError(t, err)
		require.NotZero(t, ignored&(1<<(syscall.SIGUSR2-1)))
		require.Zero(t, ignored&(1<<(syscall.SIGPIPE-1)|1<<(syscall.SIGTERM-1)))
		require.Equal(t, "0000000000000000", statusLine(t, "SigBlk", nil))
	})
}

func TestAFailureBeforeTheExecIsAnErrorAndNoChild(t *testing.T) {
	eachClone(t, func(t *testing.T) {
		exited := func(Status) { t.Error("a child that never started has a status") }
		for errno, c := range map[syscall.Errno]*Command{
			syscall.ENOENT:  {Path: "/no/such/program", Args: []string{"x"}},
			syscall.ENOTDIR: {Path: "/bin/sh", Args: []string{"sh"}, Dir: os.DevNull},
			syscall.EINVAL:  {Path: "/bin/sh", Args: []string{"a\x00b"}},
			syscall.E2BIG:   {Path: "/bin/sh", Args: []string{strings.Repeat("x", 4<<20)}},
		} {
			c.Exited = exited
			_, err := Start(c)
			require.ErrorIs(t, err, errno)
		}
	})
}

func TestDescriptorsMayTradePlaces(t *testing.T) {
	r, w, err := os.Pipe()
	require.NoError(t, err)
	defer r.Close()
	null, err := Null()
	require.NoError(t, err)
	// The last is wanted when its own number has already been given to another.
	fds := slices.Repeat([]uintptr{null}, int(w.Fd())+2)
	fds[1], fds[len(fds)-1] = w.Fd(), w.Fd()
	p, err := Start(&Command{Args: []string{"readlink", "/proc/self/fd/" + strconv.Itoa(len(fds)-1)}, Fds: fds})
	require.NoError(t, err)
	want, err := os.Readlink("/proc/self/fd/" + strconv.Itoa(int(w.Fd())))
	require.NoError(t, err)
	require.NoError(t, w.Close())
	require.Zero(t, p.Wait().Code)
	got, err := io.ReadAll(r)
	require.NoError(t, err)
	require.Equal(t, want+"\n", string(got))
}
