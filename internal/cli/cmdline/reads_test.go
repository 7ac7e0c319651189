package cmdline

import (
	"bytes"
	"encoding/json"
	"go/ast"
	"go/importer"
	goparser "go/parser"
	"go/token"
	"go/types"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/goprte/goprte/test/need"
)

const module = "github.com/goprte/goprte/"

// A product is the packages of the commands, with their types checked.
type product struct {
	files *token.FileSet
	// packages is by path within the module.
	packages map[string]*types.Package
	// readers holds the paths of the packages that read each field and constant.
	readers map[types.Object][]string
	// compiled supplies the packages of other modules.
	compiled types.Importer
}

// A listing is what "go list" says of a package.
type listing struct {
	ImportPath, Dir, Export string
	GoFiles                 []string
}

func loadProduct(t *testing.T) *product {
	const fields = "-json=ImportPath,Dir,Export,GoFiles"
	out, err := exec.Command(need.Program(t, "go"), "list", "-deps", "-export", fields, module+"cmd/...").Output()
	require.NoError(t, err)
	exports := map[string]string{}
	p := newProduct()
	p.compiled = importer.ForCompiler(p.files, "gc", func(path string) (io.ReadCloser, error) {
		return os.Open(exports[path])
	})
	// Each package is listed after those that it imports.
	for listings := json.NewDecoder(bytes.NewReader(out)); listings.More(); {
		var pkg listing
		require.NoError(t, listings.Decode(&pkg))
		exports[pkg.ImportPath] = pkg.Export
		path, ours := strings.CutPrefix(pkg.ImportPath, module)
		if !ours {
			continue
		}
		var files []*ast.File
		for _, name := range pkg.GoFiles {
			files = append(files, p.parse(t, filepath.Join(pkg.Dir, name), nil))
		}
		p.add(t, path, files...)
	}
	return p
}

func newProduct() *product {
	return &product{
		files:    token.NewFileSet(),
		packages: map[string]*types.Package{},
		readers:  map[types.Object][]string{},
	}
}

// Import gives all our packages the same objects for one another's fields.
func (p *product) Import(path string) (*types.Package, error) {
	if path, ours := strings.CutPrefix(path, module); ours {
		return p.packages[path], nil
	}
	return p.compiled.Import(path)
}

func (p *product) parse(t *testing.T, name string, text any) *ast.File {
	file, err := goparser.ParseFile(p.files, name, text, goparser.SkipObjectResolution)
	require.NoError(t, err)
	return file
}

// add checks a package, and notes each X.Name that it does more with than set it.
func (p *product) add(t *testing.T, path string, files ...*ast.File) {
	info := &types.Info{Uses: map[*ast.Ident]types.Object{}}
	pkg, err := (&types.Config{Importer: p}).Check(module+path, p.files, files, info)
	require.NoError(t, err)
	p.packages[path] = pkg
	for _, file := range files {
		written := map[ast.Expr]bool{}
		for node := range ast.Preorder(file) {
			for _, target := range writtenBy(node) {
				written[target] = true
			}
			if selector, ok := node.(*ast.SelectorExpr); ok && !written[selector] {
				object := info.Uses[selector.Sel]
				p.readers[object] = append(p.readers[object], path)
			}
		}
	}
}

func writtenBy(node ast.Node) []ast.Expr {
	switch node := node.(type) {
	case *ast.AssignStmt:
		return node.Lhs
	case *ast.IncDecStmt:
		return []ast.Expr{node.X}
	case *ast.CallExpr: // Setting a parameter is not reading it.
		if method, ok := node.Fun.(*ast.SelectorExpr); ok && method.Sel.Name == "param" {
			return node.Args[:1]
		}
	}
	return nil
}

// unreadFields names the exported fields of a struct that nothing reads, unless in
// the packages whose paths begin with setter.
func (p *product) unreadFields(path, name, setter string) (unread []string) {
	isReader := func(path string) bool { return !strings.HasPrefix(path, setter) }
	for field := range p.packages[path].Scope().Lookup(name).Type().Underlying().(*types.Struct).Fields() {
		if field.Exported() && !slices.ContainsFunc(p.readers[field], isReader) {
			unread = append(unread, field.Name())
		}
	}
	return unread
}

func TestEveryFieldIsRead(t *testing.T) {
	const here = "internal/cli/cmdline"
	p := loadProduct(t)
	for _, group := range []struct{ path, types, setter string }{
		{here, "Command Display Tasks Connect Form", here},
		{"internal/cli/display", "Options", here},
		{"internal/api", "Spec App OutputOptions", here},
		{"internal/controller", "Config Network", "internal/cli"},
	} {
		for name := range strings.FieldsSeq(group.types) {
			assert.Empty(t, p.unreadFields(group.path, name, group.setter), "nothing reads these fields of %s", name)
		}
	}
}

func TestAFieldIsNotReadThroughItsNamesake(t *testing.T) {
	p := newProduct()
	p.add(t, "sample", p.parse(t, "sample.go", `package sample
		type Job struct{ Name, Dir string; Procs int }
		type Node struct{ Name string }
		func _(j Job, n Node) { j.Name = n.Name + j.Dir; j.Procs++ }`))
	assert.Equal(t, []string{"Name", "Procs"}, p.unreadFields("sample", "Job", "other"))
}

func TestEveryParameterIsRead(t *testing.T) {
	p := loadProduct(t)
	scope := p.packages["internal/cli/params"].Scope()
	id := scope.Lookup("ID").Type()
	for _, name := range scope.Names() {
		if parameter, ok := scope.Lookup(name).(*types.Const); ok && parameter.Type() == id {
			assert.NotEmpty(t, p.readers[parameter], "nothing reads params.%s", name)
		}
	}
}
