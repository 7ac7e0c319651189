package api

import (
	"fmt"
	"go/types"
	"os"
	"path/filepath"
	"regexp"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/goprte/goprte/test/harness"
)

// outsideModule makes a module of testdata/outside that requires ours, and returns
// its folder. It needs no download, since it has our requirements and their sums.
func outsideModule(t *testing.T) string {
	dir := t.TempDir()
	root := harness.Root(t)
	require.NoError(t, os.CopyFS(dir, os.DirFS(filepath.Join(root, "test/api/testdata/outside"))))
	for _, name := range []string{"go.mod", "go.sum"} {
		data, err := os.ReadFile(filepath.Join(root, name))
		require.NoError(t, err)
		require.NoError(t, os.WriteFile(filepath.Join(dir, name), data, 0o600))
	}
	runGo(t, dir, "mod", "edit", "-module=example.com/outside", "-require="+module+"@v0.0.0", "-replace="+module+"="+root)
	return dir
}

func TestAnotherModuleRunsAJob(t *testing.T) {
	dvm := harness.New(t).StartDVM("--launcher", "local", "--host", "a:1,b:1")
	defer dvm.Stop()
	runGo(t, outsideModule(t), "build", "-buildvcs=false", "-o", dvm.Path("outside"))
	out := dvm.With("GREETING=world").Run(dvm.Path("outside")).OK()
	assert.Equal(t, []string{"a is up", "b is up", "hello world", "hello world", "no_room"}, out.Lines())
}

func TestGoDocShowsEveryFieldMethodAndConstant(t *testing.T) {
	dir := outsideModule(t)
	client, _ := loadPackages(t)
	whole := runGo(t, dir, "doc", "-all", clientPath)
	assert.NotContains(t, whole, "msgpack")
	for _, object := range exported(client) {
		if name, ok := object.(*types.TypeName); !ok || !name.IsAlias() {
			continue
		}
		// An alias's comment is the indented lines that follow it.
		page := regexp.MustCompile(`\ntype ` + object.Name() + ` = .*\n( .*\n|\n)*`).FindString(whole)
		typ := types.Unalias(object.Type()).(*types.Named)
		for method := range typ.Methods() {
			if method.Exported() {
				assert.Contains(t, page, fmt.Sprintf(") %s(", method.Name()))
			}
		}
		if fields, ok := typ.Underlying().(*types.Struct); ok {
			for field := range fields.Fields() {
				if field.Exported() {
					assert.Regexp(t, `(?m)^\s*(\w+, )*`+field.Name()+`[, ]`, page)
				}
			}
		}
		for _, value := range exported(client) {
			if _, ok := value.(*types.Const); ok && types.Identical(value.Type(), typ) {
				assert.Contains(t, page, value.Name())
			}
		}
	}
	assert.Contains(t, runGo(t, dir, "doc", clientPath+".Spec"), "they start in the home folder")
}
