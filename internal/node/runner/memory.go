package runner

import (
	"golang.org/x/sys/unix"

	"github.com/goprte/goprte/internal/api"
	"github.com/goprte/goprte/internal/proc"
	"github.com/goprte/goprte/internal/resource/cpuset"
)

// memoryPolicy returns the kernel's form of a binding, or nil for the daemon's own.
func memoryPolicy(b api.MemoryBinding) *proc.MemoryPolicy {
	nodes := cpuset.Of(b.Nodes...)
	switch b.Mode {
	case api.MemoryLocal:
		return &proc.MemoryPolicy{Mode: unix.MPOL_LOCAL}
	case api.MemoryBound:
		return &proc.MemoryPolicy{Mode: unix.MPOL_BIND, Nodes: nodes}
	case api.MemoryInterleaved:
		return &proc.MemoryPolicy{Mode: unix.MPOL_INTERLEAVE, Nodes: nodes}
	}
	return nil
}
