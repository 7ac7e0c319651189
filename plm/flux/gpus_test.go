package flux

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/goprte/goprte/internal/resource/idset"
)

func TestVisibleGPUs(t *testing.T) {
	uneven := gpuGrants{"a": idset.Of(0), "b": idset.Of(0, 1, 2), "c": nil}
	for _, c := range []struct{ host, ours, want string }{
		{"b", "0", "0,1,2"},
		{"b", "-1", "0,1,2"},
		{"c", "0", "-1"},
		{"b", "2,1", "2,1"},
		{"a", "2,1", "0"},
		{"b", "", ""},
	} {
		assert.Equal(t, c.want, uneven.visible(c.host, c.ours), c)
	}
	assert.Equal(t, "3", gpuGrants{"a": nil}.visible("a", "3"), "Flux may know of no GPUs")
}
