package state

import (
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"path/filepath"
	"reflect"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/goprte/goprte/internal/resource/place"
	"github.com/goprte/goprte/internal/transport/wire"
)

// exempt are the types that are not looked into.
var exempt = []reflect.Type{
	// These are held only until Apply returns.
	reflect.TypeFor[Action](),
	reflect.TypeFor[wire.ExchangeMessage](),
	// An error can be written down as its text.
	reflect.TypeFor[error](),
	// Output is kept only in its Shared form, whose Recycle is nil.
	reflect.TypeFor[wire.Output](),
}

func variantsOf(sum reflect.Type) []any {
	return slices.DeleteFunc(variants(),
		func(v any) bool { return sum.NumMethod() == 0 || !reflect.TypeOf(v).Implements(sum) })
}

// notData lists the paths from a type to whatever cannot be written down.
func notData(root reflect.Type) (paths []string) {
	seen := map[reflect.Type]bool{}
	for _, skipped := range exempt {
		seen[skipped] = true
	}
	var walk func(path string, t reflect.Type)
	walk = func(path string, t reflect.Type) {
		if seen[t] {
			return
		}
		switch t.Kind() {
		case reflect.Func, reflect.Chan, reflect.UnsafePointer:
			paths = append(paths, path)
		case reflect.Interface:
			if len(variantsOf(t)) == 0 {
				paths = append(paths, path)
			}
			for _, v := range variantsOf(t) {
				walk(path+".("+reflect.TypeOf(v).String()+")", reflect.TypeOf(v))
			}
		case reflect.Struct:
			seen[t] = true
			for field := range t.Fields() {
				walk(path+"."+field.Name, field.Type)
			}
		case reflect.Map:
			walk(path, t.Key())
			walk(path, t.Elem())
		case reflect.Pointer, reflect.Slice, reflect.Array:
			walk(path, t.Elem())
		}
	}
	walk(root.Name(), root)
	return paths
}

func TestAMachineHoldsOnlyData(t *testing.T) {
	assert.Equal(t, []string{"Machine.Config.SlotsOf"}, notData(reflect.TypeFor[Machine]()))
}

func TestWhatIsNotDataIsFound(t *testing.T) {
	type inner struct{ Then func() }
	type outer struct {
		Pending  map[int][]*inner
		Anything any
		Next     *outer
	}
	assert.Equal(t, []string{"outer.Pending.Then", "outer.Anything"}, notData(reflect.TypeFor[outer]()))
}

// Each of the interfaces has one method, of its own name but for Pinning's.
func TestEveryVariantIsListed(t *testing.T) {
	files, err := filepath.Glob("*.go")
	require.NoError(t, err)
	pinnings, err := filepath.Glob("../internal/resource/place/pin*.go")
	require.NoError(t, err)
	files = append(files, pinnings...)
	receivers := map[string][]string{}
	for _, name := range files {
		file, err := parser.ParseFile(token.NewFileSet(), name, nil, parser.SkipObjectResolution)
		require.NoError(t, err)
		for _, decl := range file.Decls {
			if f, ok := decl.(*ast.FuncDecl); ok && f.Recv != nil {
				receivers[f.Name.Name] = append(receivers[f.Name.Name], types.ExprString(f.Recv.List[0].Type))
			}
		}
	}
	receivers["Pinning"] = receivers["pin"]
	for _, sum := range []reflect.Type{
		reflect.TypeFor[timeout](), reflect.TypeFor[deferred](), reflect.TypeFor[purpose](), reflect.TypeFor[requester](),
		reflect.TypeFor[place.Pinning](),
	} {
		var names []string
		for _, v := range variantsOf(sum) {
			if variant := reflect.TypeOf(v); variant.Kind() == reflect.Pointer {
				names = append(names, "*"+variant.Elem().Name())
			} else {
				names = append(names, variant.Name())
			}
		}
		assert.ElementsMatch(t, receivers[sum.Name()], names, sum.Name())
	}
}
