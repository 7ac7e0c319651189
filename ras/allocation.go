// Package ras holds a DVM's pool of nodes, and the allocation that a resource
// manager may have granted it. The packages below it read one manager's
// allocation each. The pool itself does no I/O.
package ras

import "context"

// An Allocation is the nodes that a resource manager granted one of its jobs.
type Allocation struct {
	// Manager is "slurm", "lsf", "pbs", "sge" or "flux".
	Manager string
	// ID is the manager's name for the job.
	ID    string
	Nodes []Grant
	// Self is the manager's name for the node that this process runs on, if it
	// says. It need not be the host name.
	Self string
	// CPUsPerTask, above 1, is how many CPUs a rank is bound to unless the user
	// chose a placement.
	CPUsPerTask int
	// ThreadsPerCore, if positive, is how many of those CPUs lie on each core.
	ThreadsPerCore int
	// UnevenTasks says that tasks differ in their CPUs, so that ranks are not bound
	// unless the user chose a placement.
	UnevenTasks bool
	// Affinity, if the manager pins ranks, has an entry for each in rank order.
	// It rules unless the user chose a placement.
	Affinity []Pin
	// R is the allocation as an R version 1 document, if the manager has one.
	R []byte
}

// Names returns those of its nodes.
func (a *Allocation) Names() []string {
	names := make([]string, len(a.Nodes))
	for i, grant := range a.Nodes {
		names[i] = grant.Name
	}
	return names
}

// A Grant is one node of an Allocation.
type Grant struct {
	Name  string
	Slots int
	// Job is the manager's job that holds the node if that is not the
	// allocation's own, as in a heterogeneous job. Launchers get it back as
	// plm.Target.Allocation.
	Job string
}

// A Pin is where a resource manager wants one rank.
type Pin struct {
	Node string
	// CPUs are OS numbers.
	CPUs []int
}

// A Grower gets more nodes from a resource manager, as jobs of their own. Its
// methods block, and may be called from several goroutines.
type Grower interface {
	// Acquire waits until count more nodes are granted. Cancelling ctx
	// withdraws the request.
	Acquire(ctx context.Context, count int) (*Allocation, error)
	// Release gives back the named nodes of an acquired allocation, and ends
	// its job when none are left.
	Release(ctx context.Context, id string, nodes []string) error
	// Close gives back whatever is still held, within a bounded time.
	Close() error
}
