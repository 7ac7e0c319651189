package contain

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func TestAPanicBecomesAnErrorThatSaysWhere(t *testing.T) {
	require.NoError(t, Run(func() {}))
	var table map[int]int
	err := Run(func() { table[0]++ }) //nolint:staticcheck // That is the bug.
	require.ErrorContains(t, err, "nil map")
	require.ErrorContains(t, err, "contain_test.go:")
}
