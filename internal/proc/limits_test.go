package proc

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestAKillForLackOfMemoryNamesTheTightestLimit(t *testing.T) {
	root := t.TempDir()
	for name, text := range map[string]string{
		"job/memory.max":                   "67108864\n",
		"job/step/memory.max":              "max\n",
		"job/step/memory.events":           "oom 3\noom_kill 2\noom_group_kill 0\n",
		"job/calm/memory.events":           "oom 0\noom_kill 0\n",
		"free/memory.events":               "oom_kill 1\n",
		"memory/memory.limit_in_bytes":     "9223372036854771712\n",
		"memory/old/memory.limit_in_bytes": "1073741824\n",
		"memory/old/memory.oom_control":    "oom_kill_disable 0\nunder_oom 0\noom_kill 1\n",
	} {
		require.NoError(t, os.MkdirAll(filepath.Dir(filepath.Join(root, name)), 0o755))
		require.NoError(t, os.WriteFile(filepath.Join(root, name), []byte(text), 0o644))
	}
	assert.Equal(t, "the kernel has killed 2 of its cgroup's processes for lack of memory; "+
		"raise the memory.max of /job, which is 64 MiB",
		memoryKills(root, "0::/job/step\n"))
	assert.Contains(t, memoryKills(root, "4:memory:/old\n0::/job/step\n"),
		"the memory.limit_in_bytes of /old, which is 1024 MiB")
	assert.Contains(t, memoryKills(root, "0::/free\n"), "the node has too little")
	assert.Empty(t, memoryKills(root, "0::/job/calm\n"))
	assert.Empty(t, memoryKills(root, ""))
}
