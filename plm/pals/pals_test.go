package pals

import (
	"fmt"
	"io"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/goprte/goprte/internal/launch/batchlaunch"
	"github.com/goprte/goprte/plm"
)

type failures chan error

func (f failures) Connected(plm.Target, io.ReadWriteCloser) {}

func (f failures) Failed(_ []plm.Target, err error) { f <- err }

func TestManyLongNamesGoInAFile(t *testing.T) {
	var plan plm.Plan
	for i := range 5000 {
		plan.Targets = append(plan.Targets, plm.Target{Node: fmt.Sprintf("x%04dc0s0b0n0.hsn.cm.cluster.example.test", i)})
	}
	for name, option := range map[string]string{"mpiexec": "--hostfile", "aprun": "-l"} {
		// The command only counts the names, and fails so that its words are reported.
		script := "#!/bin/sh\necho \"$5\" $(/usr/bin/wc -l <\"$6\")\nexit 1\n"
		dir := t.TempDir()
		require.NoError(t, os.WriteFile(filepath.Join(dir, name), []byte(script), 0o755))
		t.Setenv("PATH", dir)
		launcher := New(plm.Daemon{Executable: "/prte"}, batchlaunch.Options{})
		failed := make(failures, 1)
		launcher.Launch(t.Context(), plan, failed)
		require.ErrorContains(t, <-failed, option+" 5000")
		launcher.Close()
	}
}
