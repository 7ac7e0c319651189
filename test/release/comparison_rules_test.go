package release

import (
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// The comparison is silent for as long as the promise is kept, so only these
// cases show that it can speak.
func TestComparisonRules(t *testing.T) {
	for _, c := range []struct{ name, old, now, fault string }{
		{"a new name", "func F()", "func F(); func G()", ""},
		{"a new field and method", "type T struct{A int}", "type T struct{B, A int}; func (T) M()", ""},
		{"a new tag", "type T struct{A int `a:\"x\"`}", "type T struct{A int `b:\"y\" a:\"x\"`}", ""},
		{"an alias made a definition", "type t struct{A *t}; type T = t", "type T struct{A *T}", ""},
		{"a hidden type renamed", "type t[E any] []E; var V t[int]", "type u[X any] []X; var V u[int]", ""},
		{"a sealed interface grown", "type I interface{m()}", "type I interface{m(); N()}", ""},

		{"a name", "func F()", "", "p.F: is gone"},
		{"a parameter", "func F(int)", "func F(int64)", "p.F: was"},
		{"a variadic parameter", "func F(...int)", "func F([]int)", "p.F: was"},
		{"a type argument", "type t[E any] []E; var V t[int]", "type t[E any] []E; var V t[bool]", "p.V: was"},
		{"a constraint", "func F[E any]() {}", "func F[E comparable]() {}", "p.F: was"},
		{"a value", "const C = 1", "const C = 2", "p.C: was 1, and is 2"},
		{"a constant made a variable", "const C int = 1", "var C int", "p.C: was"},
		{"a hidden type's field", "type t struct{A int}; func F() t", "type t struct{}; func F() t", "p.t.A: is gone"},
		{"a promoted field", "type t struct{A int}; type T struct{t}", "type T struct{}", "p.T.A: is gone"},
		{"a tag", "type T struct{A int `a:\"x\"`}", "type T struct{A int `a:\"y\"`}", "p.T.A: has lost the tag"},
		{"a method", "type T int; func (*T) M()", "type T int", "p.T.M: is gone"},
		{"a receiver", "type T int; func (T) M()", "type T int; func (*T) M()", "p.T.M: is gone"},
		{"an open interface grown", "type I interface{M()}", "type I interface{M(); N()}", "p.I: was"},
		{"one type made two", "type T int; type U = T", "type T int; type U int", "p.U: was"},
		{"equality", "type T struct{}", "type T struct{a []int}", "p.T: can no longer be compared"},
		{
			"a sealed interface's member",
			"type I interface{m()}; type T int; func (T) m()", "type I interface{m()}; type T int",
			"p.T: no longer implements p.I",
		},
	} {
		t.Run(c.name, func(t *testing.T) {
			faults := incompatibilities(declare(t, c.old), declare(t, c.now))
			if c.fault == "" {
				assert.Empty(t, faults)
			} else {
				assert.Contains(t, strings.Join(faults, "\n"), c.fault)
			}
		})
	}
}

// declare makes a module whose one package, p, has these declarations.
func declare(t *testing.T, declarations string) map[string]*types.Package {
	t.Helper()
	positions := token.NewFileSet()
	file, err := parser.ParseFile(positions, "p.go", "package p; "+declarations, 0)
	require.NoError(t, err)
	config := types.Config{IgnoreFuncBodies: true}
	pkg, err := config.Check(module+"/p", positions, []*ast.File{file}, nil)
	require.NoError(t, err)
	return map[string]*types.Package{pkg.Path(): pkg}
}
