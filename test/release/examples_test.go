package release

import (
	"io/fs"
	"os"
	"path"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/goprte/goprte/test/harness"
)

var exampleFunction = regexp.MustCompile(`(?m)^func Example\w*\(\)`)

// examplesCompile builds the release's examples as a module of their own, so
// that they use no more of today's code than a user's program does.
func examplesCompile(t *testing.T, r release) {
	e := harness.New(t)
	var programs, functions int
	tree := os.DirFS(r.tree)
	err := fs.WalkDir(tree, ".", func(name string, _ fs.DirEntry, err error) error {
		if err != nil || path.Ext(name) != ".go" {
			return err
		}
		source, err := fs.ReadFile(tree, name)
		stem, isTest := strings.CutSuffix(name, "_test.go")
		switch {
		case !isTest && strings.HasPrefix(name, "examples/"):
			e.Write(name, string(source))
			programs++
		case isTest && !isPrivate(name) && exampleFunction.Match(source):
			// go build would pass over a test file.
			e.Write(stem+".go", string(source))
			functions++
		}
		return err
	})
	require.NoError(t, err)
	require.NotZero(t, programs, "files under examples/")
	require.NotZero(t, functions, "files with Example functions")

	// Today's requirements and sums spare the build any download.
	root := harness.Root(t)
	harness.Copy(t, root+"/go.mod", e.Path("go.mod"))
	harness.Copy(t, root+"/go.sum", e.Path("go.sum"))
	runTool(t, e.Dir, "go", "mod", "edit", "-module=example.com/user",
		"-require="+module+"@v0.0.0", "-replace="+module+"="+root)
	runTool(t, e.Dir, "go", "build", "-buildvcs=false", "./...")
}
