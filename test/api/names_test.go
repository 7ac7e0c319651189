// Package api tests package client as a program in another module meets it.
package api

import (
	"go/constant"
	"go/importer"
	"go/token"
	"go/types"
	"io"
	"maps"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/goprte/goprte/test/harness"
	"github.com/goprte/goprte/test/need"
)

const (
	module     = "github.com/goprte/goprte"
	clientPath = module + "/client"
	apiPath    = module + "/internal/api"
)

func TestMain(m *testing.M) { harness.Main(m) }

// runGo runs the go command in a folder, and returns its output.
func runGo(t *testing.T, dir string, args ...string) string {
	t.Helper()
	var complaints strings.Builder
	cmd := exec.Command(need.Program(t, "go"), args...)
	cmd.Dir = dir
	cmd.Stderr = &complaints
	out, err := cmd.Output()
	require.NoError(t, err, "go %v: %s", args, &complaints)
	return string(out)
}

// loadPackages returns the types of package client, and of package api behind it.
func loadPackages(t *testing.T) (client, api *types.Package) {
	compiled := importer.ForCompiler(token.NewFileSet(), "gc", func(path string) (io.ReadCloser, error) {
		return os.Open(strings.TrimSpace(runGo(t, harness.Root(t), "list", "-export", "-f", "{{.Export}}", path)))
	})
	api, err := compiled.Import(apiPath)
	require.NoError(t, err)
	client, err = compiled.Import(clientPath)
	require.NoError(t, err)
	return client, api
}

func exported(pkg *types.Package) (objects []types.Object) {
	for _, name := range pkg.Scope().Names() {
		if token.IsExported(name) {
			objects = append(objects, pkg.Scope().Lookup(name))
		}
	}
	return objects
}

// A typeSet holds named types of this module.
type typeSet map[*types.TypeName]bool

// add adds every type that a program can come by from a value of this one.
func (s typeSet) add(typ types.Type) {
	switch typ := types.Unalias(typ).(type) {
	case *types.Named:
		s.addNamed(typ)
	case *types.Struct:
		for field := range typ.Fields() {
			if field.Exported() || field.Embedded() {
				s.add(field.Type())
			}
		}
	case *types.Interface:
		for method := range typ.Methods() {
			s.add(method.Type())
		}
	case *types.Signature:
		s.add(typ.Params())
		s.add(typ.Results())
	case *types.Tuple:
		for variable := range typ.Variables() {
			s.add(variable.Type())
		}
	case *types.Map:
		s.add(typ.Key())
		s.add(typ.Elem())
	case interface{ Elem() types.Type }: // a pointer, slice, array or channel
		s.add(typ.Elem())
	}
}

func (s typeSet) addNamed(typ *types.Named) {
	for argument := range typ.TypeArgs().Types() {
		s.add(argument)
	}
	name := typ.Obj()
	if s[name] || name.Pkg() == nil || !strings.HasPrefix(name.Pkg().Path(), module) {
		return
	}
	s[name] = true
	s.add(typ.Underlying())
	for method := range typ.Methods() {
		if method.Exported() {
			s.add(method.Type())
		}
	}
}

func (s typeSet) names() (names []string) {
	for name := range maps.Keys(s) {
		names = append(names, name.Pkg().Name()+"."+name.Name())
	}
	return slices.Sorted(slices.Values(names))
}

// A name is a promise for good, so there are no more than are needed either.
func TestClientNamesExactlyTheTypesThatItHandsOut(t *testing.T) {
	client, _ := loadPackages(t)
	named := typeSet{}
	handedOut := typeSet{}
	for _, object := range exported(client) {
		name, isType := object.(*types.TypeName)
		if isType {
			named[types.Unalias(name.Type()).(*types.Named).Obj()] = true
		}
		// New takes a connection that only goprte's own commands can have.
		if object.Name() != "New" && (!isType || !name.IsAlias()) {
			handedOut.add(object.Type())
		}
	}
	assert.Equal(t, handedOut.names(), named.names())
}

func TestClientNamesEveryValueOfThoseTypes(t *testing.T) {
	client, api := loadPackages(t)
	for _, object := range exported(api) {
		want, ok := object.(*types.Const)
		if !ok || strings.HasSuffix(want.Name(), "Var") { // Those name variables of the environment.
			continue
		}
		got, ok := client.Scope().Lookup(want.Name()).(*types.Const)
		if assert.True(t, ok, "client lacks %s", want.Name()) {
			assert.True(t, types.Identical(want.Type(), got.Type()), "%v is not %v", got, want)
			assert.True(t, constant.Compare(want.Val(), token.EQL, got.Val()), "%v differs in value", got)
		}
	}
}
