package searchpath

import (
	"errors"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestFindTellsMissingFromForbidden(t *testing.T) {
	dir := t.TempDir()
	require.NoError(t, os.WriteFile(filepath.Join(dir, "text"), nil, 0o600))
	require.NoError(t, os.Mkdir(filepath.Join(dir, "folder"), 0o700))
	for name, want := range map[string]error{
		"absent":   os.ErrNotExist,
		"text":     os.ErrPermission,
		"folder":   os.ErrNotExist,
		"./folder": os.ErrPermission,
	} {
		_, err := Find(name, "/nowhere:.", dir)
		require.True(t, errors.Is(err, want), "%s: %v", name, err)
	}
}
