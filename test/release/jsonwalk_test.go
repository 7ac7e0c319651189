package release

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// walkJSON visits each value of a series of documents, containers included, with
// a path such as "[0].ranks[2].pid", whose first index is the document's.
func walkJSON(t *testing.T, text string, visit func(path string, value any)) {
	t.Helper()
	require.NotEmpty(t, strings.TrimSpace(text), "no JSON was printed")
	decoder := json.NewDecoder(strings.NewReader(text))
	for i := 0; decoder.More(); i++ {
		var document any
		require.NoError(t, decoder.Decode(&document), text)
		walkValue(fmt.Sprintf("[%d]", i), document, visit)
	}
}

func walkValue(path string, value any, visit func(path string, value any)) {
	visit(path, value)
	switch value := value.(type) {
	case map[string]any:
		for key, inner := range value {
			walkValue(path+"."+key, inner, visit)
		}
	case []any:
		for i, inner := range value {
			walkValue(fmt.Sprintf("%s[%d]", path, i), inner, visit)
		}
	}
}

// assertKeepsValues checks that now says all that old does. Its objects may have
// more keys.
func assertKeepsValues(t *testing.T, what, old, now string) {
	t.Helper()
	want := valuesByPath(t, old)
	got := valuesByPath(t, now)
	for _, path := range slices.Sorted(maps.Keys(want)) {
		assert.Equal(t, want[path], got[path], "%s: %s", what, path)
	}
}

func valuesByPath(t *testing.T, text string) map[string]string {
	t.Helper()
	values := map[string]string{}
	walkJSON(t, text, func(path string, value any) {
		switch value := value.(type) {
		case map[string]any:
			values[path] = "an object"
		case []any:
			values[path] = fmt.Sprintf("an array of %d", len(value))
		default:
			values[path] = fmt.Sprintf("%#v", value)
		}
	})
	return values
}
