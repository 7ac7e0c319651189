package fileclaims

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// fresh has a writer claim files and empty them at once, and returns those that it did.
func fresh(t *testing.T, table *Table[string], g *Group, names ...uint64) []uint64 {
	t.Helper()
	emptied, granted := table.Claim("writer", g, names)
	require.True(t, granted)
	table.Emptied("writer")
	return emptied
}

func TestAFileIsEmptiedAgainOnlyOnceAllItsGroupsHaveEnded(t *testing.T) {
	var table Table[string]
	first := new(Group).Join().Join()
	second := new(Group).Join()
	assert.Equal(t, []uint64{1, 2}, fresh(t, &table, first, 1, 2))
	table.Leave(first)
	assert.Empty(t, fresh(t, &table, first, 1))
	assert.Equal(t, []uint64{3}, fresh(t, &table, second, 2, 3))

	table.Leave(first)
	assert.Equal(t, []uint64{1}, fresh(t, &table, second, 1, 2))
	table.Leave(second)
	assert.Empty(t, table.files)
	assert.Empty(t, table.emptying)
}

func TestAClaimWaitsWholeWhileOneOfItsFilesIsBeingEmptied(t *testing.T) {
	var table Table[string]
	g := new(Group).Join()
	table.Claim("early", g, []uint64{1})
	_, granted := table.Claim("late", g, []uint64{1, 2})
	assert.False(t, granted)
	assert.Empty(t, table.Emptied("bystander"))
	assert.Equal(t, []Request[string]{{"late", []uint64{1, 2}}}, table.Emptied("early"))
	assert.Equal(t, []uint64{2}, fresh(t, &table, g, 1, 2))
}
