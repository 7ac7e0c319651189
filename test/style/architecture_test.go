package style

import (
	"os"
	"path"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func architecture(t *testing.T) string {
	page, err := os.ReadFile("../../docs/architecture.md")
	require.NoError(t, err)
	return string(page)
}

func TestEachPackageIsInItsWingsRow(t *testing.T) {
	page := architecture(t)
	files, err := filepath.Glob("../../internal/*/*.go")
	require.NoError(t, err)
	inWings, err := filepath.Glob("../../internal/*/*/*.go")
	require.NoError(t, err)
	for _, file := range append(files, inWings...) {
		dir := strings.TrimPrefix(path.Dir(file), "../../")
		wing, name := path.Split(dir)
		row := regexp.MustCompile("(?m)^\\| `" + path.Clean(wing) + "`.*$").FindString(page)
		_, noCommand := os.Stat("../../cmd/" + name)
		switch {
		case wing == "internal/":
			assert.Contains(t, page, "`"+name+"`")
		case row != "" && noCommand != nil:
			assert.Contains(t, row, "`"+name+"`")
		}
	}
}

func TestTheFilesOfAJobsPathExist(t *testing.T) {
	names := regexp.MustCompile("`([a-z/]+\\.go)`").FindAllStringSubmatch(architecture(t), -1)
	require.NotEmpty(t, names)
	for _, name := range names {
		if strings.HasPrefix(name[1], "client/") || strings.HasPrefix(name[1], "state/") {
			assert.FileExists(t, "../../"+name[1])
		} else {
			assert.FileExists(t, "../../internal/"+name[1])
		}
	}
}
