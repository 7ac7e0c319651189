package main

import (
	"os"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestTheAliasesAreUpToDate(t *testing.T) {
	want, err := generate("..")
	require.NoError(t, err)
	got, err := os.ReadFile("../../../client/types.go")
	require.NoError(t, err)
	assert.Equal(t, string(want), string(got), `run "make docs"`)
}
