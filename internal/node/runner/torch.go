package runner

import (
	"hash/fnv"
	"net"
	"strconv"

	"github.com/goprte/goprte/internal/transport/wire"
)

// PyTorch's ranks meet at a port that rank 0 opens some seconds after it starts. These are below
// those that Linux hands out, so no connection takes one meanwhile.
const (
	firstMasterPort = 20000
	masterPorts     = 10000
)

// freeMasterPort returns a port that nothing on this node has, and that none of our jobs is about
// to open. It starts looking at a place that depends on the job, to keep off other DVMs' too.
func (n *Node) freeMasterPort(namespace string) int {
	promised := map[int]bool{}
	n.mu.Lock()
	for _, j := range n.jobs {
		promised[j.masterPort] = true
	}
	n.mu.Unlock()
	sum := fnv.New32a()
	sum.Write([]byte(namespace))
	start := int(sum.Sum32() % masterPorts)
	for i := range masterPorts {
		port := firstMasterPort + (start+i)%masterPorts
		if promised[port] {
			continue
		}
		if l, err := net.Listen("tcp", ":"+strconv.Itoa(port)); err == nil {
			l.Close()
			return port
		}
	}
	return firstMasterPort + start // PyTorch will say why it cannot have it.
}

// offerMeeting adds to a report what the controller needs to say where PyTorch's ranks meet.
func (n *Node) offerMeeting(l *wire.Launch, report *wire.Bound) {
	report.Networks = n.Networks()
	if l.Layout.On(n.Vpid) == 0 {
		report.Port = n.freeMasterPort(l.Namespace)
	}
}

// meetingEnv says where PyTorch's ranks meet, if that is what they are.
func (j *job) meetingEnv() []string {
	if j.meeting == nil || !j.ForTorch() {
		return nil
	}
	return []string{"MASTER_ADDR=" + j.meeting.Address, "MASTER_PORT=" + strconv.Itoa(j.meeting.Port)}
}
