package cli

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/goprte/goprte/test/harness"
)

func TestPrteInfoPrintsWhatScriptsLookFor(t *testing.T) {
	e := harness.New(t)
	for _, name := range []string{"prte-info", "prte_info"} {
		assert.Regexp(t, `^ +PRTE: \d+\.\d+\.\d+\n +PRTE repo revision: goprte `, e.Run(name).OK().Stdout)
		assert.Contains(t, e.Run(name, "--version").OK().Stdout, name+" (goprte) ")
		e.Run(name, "stray").Exits(2, `"stray" is not an option`)
	}
	assert.Contains(t, e.Run("prte_info").OK().Stdout, "MCA ras: lsf\n")
	assert.Contains(t, e.Run("prte-info", "--all").OK().Stdout, "prte_tmpdir_base")
	assert.Contains(t, e.Run("prte-info", "--param", "plm", "ssh").OK().Stdout, "plm_ssh_agent")
	assert.NotContains(t, e.Run("prte-info", "--param", "plm:ssh").OK().Stdout, "slurm_args")
	assert.Regexp(t, `^path:bindir:/\S+\n$`, e.Run("prte-info", "--parseable", "--path", "bindir").OK().Stdout)
	e.Run("prte-info", "--path", "attic").Exits(2, "no folder")
}

func TestTheMapNamesItsPolicies(t *testing.T) {
	e := harness.New(t)
	// PRRTE 3.0.14 gives the same words for each.
	for options, want := range map[string]string{
		"": "BYCORE:NOOVERSUBSCRIBE  Ranking policy: FILL  Binding policy: CORE:IF-SUPPORTED  Cpu Type: CORE",
		"--map-by node:oversubscribe --bind-to none": "BYNODE:OVERSUBSCRIBE  Ranking policy: NODE  Binding policy: NONE ",
		"--map-by hwthread --rank-by span --bind-to hwthread:overload-allowed": "BYHWTHREAD:NOOVERSUBSCRIBE  " +
			"Ranking policy: SPAN  Binding policy: HWTHREAD:OVERLOAD-ALLOWED  Cpu Type: HWT",
	} {
		shown := e.Sh("prterun --do-not-launch -n 1 --display map " + options + " true").OK().Stdout
		assert.Contains(t, shown, "\nMapping policy: "+want)
	}
}
