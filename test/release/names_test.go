package release

import (
	"go/importer"
	"go/token"
	"go/types"
	"io"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/goprte/goprte/test/harness"
)

func exportedNamesRemain(t *testing.T, r release) {
	released := publicPackages(t, r.tree, trimPath)
	require.NotEmpty(t, released)
	for _, fault := range incompatibilities(released, publicPackages(t, harness.Root(t))) {
		t.Error(fault)
	}
}

// publicPackages returns the packages that a tree offers to programs, by import path.
func publicPackages(t *testing.T, tree string, buildFlags ...string) map[string]*types.Package {
	t.Helper()
	public := slices.DeleteFunc(strings.Fields(runTool(t, tree, "go", "list", "-buildvcs=false", "./...")), isPrivate)
	list := []string{"list", "-buildvcs=false", "-export", "-deps", "-f", "{{.ImportPath}} {{.Export}}"}
	exportFiles := map[string]string{}
	for line := range strings.Lines(runTool(t, tree, "go", slices.Concat(list, buildFlags, public)...)) {
		path, file, _ := strings.Cut(strings.TrimSpace(line), " ")
		exportFiles[path] = file
	}
	compiled := importer.ForCompiler(token.NewFileSet(), "gc", func(path string) (io.ReadCloser, error) {
		return os.Open(exportFiles[path])
	})
	packages := map[string]*types.Package{}
	for _, path := range public {
		pkg, err := compiled.Import(path)
		require.NoError(t, err)
		packages[path] = pkg
	}
	return packages
}

func isPrivate(importPath string) bool {
	folders := strings.Split(strings.TrimPrefix(importPath, module+"/"), "/")
	return slices.Contains(folders, "internal") ||
		slices.Contains([]string{"cmd", "test", "contrib", "examples"}, folders[0])
}
