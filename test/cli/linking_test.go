package cli

import (
	"os/exec"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/goprte/goprte/test/harness"
	"github.com/goprte/goprte/test/need"
)

// Every package that a command links adds to the time that it takes to start.
func TestCommandsLinkOnlyWhatTheyNeed(t *testing.T) {
	const (
		controller = "github.com/goprte/goprte/internal/controller"
		cobra      = "github.com/spf13/cobra"
		manPages   = "github.com/spf13/cobra/doc"
		tls        = "crypto/tls"
	)
	for command, unwanted := range map[string][]string{
		"prun":    {controller, cobra, tls},
		"pterm":   {controller, cobra, tls},
		"prtectl": {controller, manPages},
		"prterun": {cobra},
		"prte":    {cobra},
		"prted":   {cobra},
	} {
		list := exec.Command(need.Program(t, "go"), "list", "-deps", "./cmd/"+command)
		list.Dir = harness.Root(t)
		out, err := list.Output()
		require.NoError(t, err)
		for _, pkg := range unwanted {
			assert.NotContains(t, strings.Fields(string(out)), pkg, command)
		}
	}
}
