package wire

import (
	"fmt"
	"hash/fnv"
	"io"
	"maps"
	"reflect"
	"slices"
	"sync"

	"github.com/goprte/goprte/internal/build"
)

// Source identifies the source that this program was built from, so that prted
// and prte, which are different executables, can tell that they belong together.
// It has the shape of every message in it, since a build from a changed or
// unversioned tree does not say so in its version.
var Source = sync.OnceValue(func() string {
	sum := fnv.New64a()
	seen := map[reflect.Type]bool{}
	for _, name := range slices.Sorted(maps.Keys(kinds().types)) {
		fmt.Fprint(sum, name)
		describe(sum, kinds().types[name], seen)
	}
	fmt.Fprint(sum, build.Version())
	return fmt.Sprintf("s%016x", sum.Sum64())
})

func describe(w io.Writer, t reflect.Type, seen map[reflect.Type]bool) {
	fmt.Fprint(w, t.Kind())
	if seen[t] {
		return
	}
	seen[t] = true
	switch t.Kind() {
	case reflect.Pointer, reflect.Slice, reflect.Array, reflect.Map:
		describe(w, t.Elem(), seen)
	case reflect.Struct:
		for field := range t.Fields() {
			if field.IsExported() {
				fmt.Fprint(w, field.Name)
				describe(w, field.Type, seen)
			}
		}
	}
}
