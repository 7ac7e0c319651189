// Package dropin runs what people typed for other launchers, under those and under
// goprte in their place, and compares.
package dropin

import (
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/goprte/goprte/internal/shell"
	"github.com/goprte/goprte/test/harness"
	"github.com/goprte/goprte/test/need"
)

func TestMain(m *testing.M) { harness.Main(m) }

// linked returns a folder in which goprte is called mpiexec and mpirun.
func linked(t *testing.T) string {
	dir := t.TempDir()
	for _, name := range []string{"mpiexec", "mpirun"} {
		require.NoError(t, os.Symlink(harness.Bin(t, "prterun"), filepath.Join(dir, name)))
	}
	return dir
}

// withPeer returns an Env with a peer's installation loaded, and one in which goprte
// then comes first on PATH.
func withPeer(t *testing.T, e *harness.Env, name string) (theirs, ours *harness.Env) {
	prefix := need.Peer(t, name)
	path := prefix + "/bin:" + harness.BinDir(t) + ":/usr/sbin:/usr/bin:/sbin:/bin"
	e = e.For(t).With("I_MPI_ROOT="+prefix, "OMPI_ALLOW_RUN_AS_ROOT=1", "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1")
	return e.With("PATH="+path, "TMPDIR="+t.TempDir()), e.With("PATH=" + linked(t) + ":" + path)
}

// An outcome is what a line did: the lines of ./P, by where they went, and the status.
type outcome struct {
	Lines  []string
	Status int
}

var (
	report = regexp.MustCompile(`(?m)^(.*)(@\d+:\w+):([\d,-]+)(.*)$`)
	// tags are what differs between two runs of one launcher, or is goprte's own form.
	tags = regexp.MustCompile(`.*<stdout>: ?`)
)

// run runs a command in a fresh copy of the files. Intel's ranks bind themselves in
// MPI_Init, so their CPUs are left out.
func run(t *testing.T, e *harness.Env, peer string, command []string) outcome {
	dir, err := os.MkdirTemp(e.Dir, "run")
	require.NoError(t, err)
	require.NoError(t, os.CopyFS(dir, os.DirFS("testdata/files")))
	cmd := e.Command(command...)
	cmd.Dir = dir
	result := e.StartCmd(cmd).Wait()
	t.Log(result)

	o := outcome{Status: result.Status}
	add := func(where, text string) {
		for _, m := range report.FindAllStringSubmatch(text, -1) {
			if peer == "impi" {
				m[3] = ""
			}
			o.Lines = append(o.Lines, where+": "+tags.ReplaceAllString(m[1], "")+m[2]+":"+m[3]+m[4])
		}
	}
	add("stdout", result.Stdout)
	require.NoError(t, fs.WalkDir(os.DirFS(dir), ".", func(name string, _ fs.DirEntry, err error) error {
		text, _ := os.ReadFile(filepath.Join(dir, name))
		if !strings.Contains(name, "@") {
			add(name, string(text))
		}
		return err
	}))
	slices.Sort(o.Lines)
	return o
}

func TestLinesGiveTheirOwnLaunchersResult(t *testing.T) {
	table, err := os.ReadFile("testdata/lines.tsv")
	require.NoError(t, err)
	c := harness.NewCluster(t, 2)
	for i, line := range strings.Split(strings.TrimSpace(string(table)), "\n") {
		if strings.HasPrefix(line, "#") {
			continue
		}
		fields := append(strings.Split(line, "\t"), "")
		t.Run(strconv.Itoa(i+1), func(t *testing.T) {
			peer := fields[0]
			args, err := shell.Split(fields[1])
			require.NoError(t, err)
			theirs, ours := withPeer(t, c.With(strings.Fields(fields[2])...), peer)
			want := run(t, theirs, peer, slices.Concat([]string{need.Peer(t, peer) + "/bin/mpiexec"}, args))
			require.NotEmpty(t, want.Lines, "the peer itself has failed")
			assert.Equal(t, want, run(t, ours, peer, slices.Concat([]string{"mpiexec"}, args)))
		})
	}
}
