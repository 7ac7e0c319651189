package calltree

import (
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/goprte/goprte/internal/api"
)

func drawn(stacks ...api.Stack) string { return "\n" + strings.Join(Draw(stacks), "\n") }

func TestTheOddOneOutIsPlain(t *testing.T) {
	assert.Equal(t, `
main                 0-1023
├─ exchange_halo     0-510,512-1023
│  └─ PMPI_Waitall
└─ write_checkpoint  511 on node16
   └─ fsync
      └─ (uninterruptible sleep in nfs_wait)
ranks 1024-1055 on node33: no answer from the node`, drawn(
		api.Stack{Ranks: "0-510,512-1023", Nodes: "node[1-32]", Frames: []string{"main", "exchange_halo", "PMPI_Waitall"}},
		api.Stack{
			Ranks: "511", Nodes: "node16", Frames: []string{"main", "write_checkpoint", "fsync"},
			Note: "uninterruptible sleep in nfs_wait",
		},
		api.Stack{Ranks: "1024-1055", Nodes: "node33", Note: "no answer from the node"},
	))
}

func TestCallsFromDifferentLinesAreKeptApart(t *testing.T) {
	assert.Equal(t, `
main          0-2 on a
├─ PMPI_Recv  0 on a    called at a.c:7
├─ PMPI_Recv  1 on a    called at a.c:9
└─ spin?[2J   2 on a    at a.c:2, called at a.c:11`, drawn(
		api.Stack{Ranks: "0", Nodes: "a", Frames: []string{"main", "PMPI_Recv"}, Lines: []string{"a.c:7", ""}},
		api.Stack{Ranks: "1", Nodes: "a", Frames: []string{"main", "PMPI_Recv"}, Lines: []string{"a.c:9", ""}},
		api.Stack{Ranks: "2", Nodes: "a", Frames: []string{"main", "spin\x1b[2J"}, Lines: []string{"a.c:11", "a.c:2"}},
	))
}

func TestListsOfRanksAreJoinedAndKeptShort(t *testing.T) {
	var even []string
	for rank := 0; rank < 1000; rank += 2 {
		even = append(even, strconv.Itoa(rank))
	}
	assert.Equal(t, "0,2,4,6,8,10,12,14,16,... (500 ranks)", rankList(&api.Stack{Ranks: strings.Join(even, ",")}))
	assert.Equal(t, "0-4194303", rankList(&api.Stack{Ranks: "0-9,11-4194303"}, &api.Stack{Ranks: "3,10"}))
}
