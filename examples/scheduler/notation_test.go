package main

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/goprte/goprte/internal/resource/hostlist"
)

func TestEveryListThatADVMWritesIsRead(t *testing.T) {
	for _, names := range [][]string{
		nil, {"login"}, {"a", "n08", "n09", "n10", "b.example"}, {"n10", "n9", "n1", "n2", "7", "8"},
	} {
		got, err := expandHosts(hostlist.Compress(names))
		require.NoError(t, err)
		require.Equal(t, names, got)
	}
}
