package cli

import (
	"debug/elf"
	"os"
	"path/filepath"
	"runtime"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/goprte/goprte/test/harness"
	"github.com/goprte/goprte/test/need"
)

func TestThePackageRunsAJobOnTheCluster(t *testing.T) {
	dist := os.Getenv("GOPRTE_TEST_DIST")
	debs, _ := filepath.Glob(filepath.Join(dist, "goprte_*_"+runtime.GOARCH+".deb"))
	if dist == "" || len(debs) != 1 {
		need.Missing(t, `the absolute path of a folder from one "make dist" in $GOPRTE_TEST_DIST`)
	}
	dpkg := need.Program(t, "dpkg-deb")
	c := harness.NewCluster(t, 2)
	c.With("DIST=" + dist).Sh(`cd "$DIST" && sha256sum --check --quiet SHA256SUMS`).OK()
	c.Run(dpkg, "--extract", debs[0], "root").OK()

	assert.Equal(t, []string{"goprterun", "prtectl"}, c.Run("ls", "root/usr/bin").OK().Lines())
	for _, name := range []string{
		"share/man/man1/goprterun.1.gz",
		"share/man/man1/prtectl.1.gz",
		"share/man/man1/prtectl-jobs.1.gz",
		"share/modules/modulefiles/goprte",
		"lib/goprte/share/zsh/site-functions/_prun",
		"lib/goprte/share/goprte/features/helpers.conf",
		"lib/goprte/share/goprte/prted.service",
	} {
		assert.FileExists(t, c.Path("root/usr/"+name))
	}
	c.Sh(`cd root/usr/lib/goprte/share/goprte/features && test -x smt && test -x thp`).OK()
	program, err := elf.Open(c.Path("root/usr/lib/goprte/bin/prterun"))
	require.NoError(t, err)
	defer program.Close()
	assert.Nil(t, program.Section(".interp"), "the program must be static")
	assert.Regexp(t, `^goprterun \(goprte\) \d+\.\d+`, c.Run("root/usr/bin/goprterun", "--version").OK().Stdout)

	c.Hide("node2", c.Path("root"))
	out := c.Run("root/usr/bin/goprterun", "--host", "node1,node2", "hostname").OK()
	assert.Equal(t, []string{"node1", "node2"}, out.Sorted())
}
