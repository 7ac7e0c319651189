package proc

import (
	"unsafe"

	"golang.org/x/sys/unix"
)

// A MemoryPolicy is what set_mempolicy(2) takes.
type MemoryPolicy struct {
	// Mode is one of unix.MPOL_*.
	Mode int
	// Nodes has a bit for each NUMA node, as Command.CPUs has for each CPU.
	Nodes []uint64
}

func (p *MemoryPolicy) set(s *script) {
	// The kernel reads one bit fewer than it is told of.
	nodes := append(p.Nodes[:len(p.Nodes):len(p.Nodes)], 0)
	s.call(unix.SYS_SET_MEMPOLICY, uintptr(p.Mode), s.hold(unsafe.Pointer(&nodes[0])), uintptr(64*len(nodes)))
}
