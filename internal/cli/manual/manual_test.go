package manual

import (
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/goprte/goprte/internal/cli/cmdline"
	"github.com/goprte/goprte/test/need"
)

func TestThePagesAreUpToDate(t *testing.T) {
	for name, tables := range Tables() {
		page, err := os.ReadFile(filepath.Join("..", "..", "..", "docs", name))
		require.NoError(t, err)
		assert.Equal(t, Update(string(page), tables), string(page), `run "make docs"`)
	}
}

func TestManPagesFormatWithoutWarnings(t *testing.T) {
	groff := need.Program(t, "groff")
	verbs, err := PrtectlManPages("1.0")
	require.NoError(t, err)
	pages := map[string]string{"reserve (--nodes N": verbs["prtectl-reserve"]}
	maps.Copy(pages, verbs)
	for _, tool := range cmdline.Tools {
		pages[tool.String()+" [options]"] = ManPage(tool, tool.String(), "1.0")
	}
	for phrase, page := range pages {
		cmd := exec.Command(groff, "-man", "-ww", "-Tascii", "-P-cbou")
		var warnings strings.Builder
		cmd.Stdin = strings.NewReader(page)
		cmd.Stderr = &warnings
		text, err := cmd.Output()
		require.NoError(t, err)
		assert.Empty(t, warnings.String())
		assert.Contains(t, string(text), phrase)
	}
}

func TestPrtectlsPagesHoldNothingOfTheirMaker(t *testing.T) {
	t.Setenv("PRTE_DVM", "the-makers-own")
	pages, err := PrtectlManPages("1.0")
	require.NoError(t, err)
	for name, page := range pages {
		assert.NotContains(t, page, "makers", name)
	}
}

func TestBashCompletes(t *testing.T) {
	bash := need.Program(t, "bash")
	for line, want := range map[string]string{
		"--oversub":                       "--oversubscribe",
		"-n 2 -map-by no":                 "node",
		"--mca plm_ssh_ag":                "plm_ssh_agent",
		"--mca plm ss":                    "",
		"-H a:2 --mca a b --tag":          "--tag-output",
		"./app --oversub":                 "",
		"./app -x : --bind-to nu":         "numa",
		"--map-by ppr:2:node --bind-to p": "package",
	} {
		script := Bash(cmdline.Prterun, "prterun") + `COMP_LINE="prterun $1"; COMP_WORDS=(prterun ${1//:/ : })
			COMP_CWORD=$((${#COMP_WORDS[@]} - 1)); _goprte_prterun; echo -n "${COMPREPLY[*]}"`
		got, err := exec.Command(bash, "-c", script, "bash", line).CombinedOutput()
		require.NoError(t, err, "%s", got)
		assert.Equal(t, want, string(got), line)
	}
}
