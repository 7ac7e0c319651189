package pmi

import (
	"fmt"
	"hash/fnv"
	"strconv"
	"strings"
)

// claimSharedMemory sees to the segments that MPICH 5 leaves behind when it is killed.
// PMI cannot say so, but their names follow from the job's and the node's. After 5.0
// they also follow from how often the program has initialized, of which this is told.
func (c *session) claimSharedMemory() {
	c.inits++
	c.claiming.Lock()
	defer c.claiming.Unlock()
	if c.inits <= c.claimedInits {
		return
	}
	c.claimedInits = c.inits
	if c.inits == 1 {
		c.claimWorld(c.job.Namespace)
	}
	c.claimWorld(c.job.Namespace + "-" + strconv.Itoa(c.inits))
}

func (s *Server) claimWorld(name string) {
	world := fnv.New32a()
	world.Write([]byte(name))
	for _, kind := range []string{"shm", "vci"} {
		s.host.Cleanup(fmt.Sprintf("/dev/shm/mpich_%s_%x_%d", kind, world.Sum32(), s.job.Here))
	}
}

// deadProcesses lists the ranks that the job has outlived, earliest first, as far as
// one value has room.
func (s *Server) deadProcesses() string {
	var list []byte
	for _, rank := range s.job.Failed() {
		longer := strconv.AppendInt(append(list, ','), int64(rank), 10)
		if len(longer) > maxMapping {
			break
		}
		list = longer
	}
	return strings.TrimPrefix(string(list), ",")
}
