// Package plm describes how daemons are started: a Plan says which, and a
// Launcher starts them. The packages below it hold one launcher each.
//
// There are two kinds of launcher. A login launcher (ssh, local) reaches one
// node at a time and hands back the daemon's standard input and output as its
// link. A batch launcher (the resource managers) starts daemons that dial
// the controller and say which launch and node they belong to.
package plm

import (
	"context"
	"io"
)

// Vpid numbers a daemon within its DVM. The controller is 0.
type Vpid = uint32

// A Target is one daemon to start.
type Target struct {
	// Node is the name as the user or the resource manager wrote it.
	Node string
	Vpid Vpid
	// User and Port override the ssh configuration when set.
	User string
	Port int
	// Allocation is the resource manager's job that holds the node, or empty
	// for the job that the controller runs in.
	Allocation string
}

// A Plan is one launch. It is computed afresh for each launch and never
// changed. Its vpids need not be consecutive.
type Plan struct {
	ID      uint32
	Targets []Target
}

// Count is the number of daemons that the plan starts.
func (p Plan) Count() int { return len(p.Targets) }

// FirstVpid is the vpid of the plan's first daemon, or 0 if it has none.
func (p Plan) FirstVpid() Vpid {
	if len(p.Targets) == 0 {
		return 0
	}
	return p.Targets[0].Vpid
}

// A Launcher starts the daemons of a plan.
type Launcher interface {
	// Launch returns at once, and tells r what becomes of the daemons. It may
	// be called again while earlier launches run. Cancelling ctx abandons
	// whatever has not been handed to r, and ends the launch's commands.
	Launch(ctx context.Context, plan Plan, r Reporter)
	// Close waits, for a bounded time, until the launcher's commands have
	// ended, and kills those that have not. It is called once, after the
	// daemons were told to exit.
	Close()
}

// A Reporter hears what became of a launch. Its methods may be called from any
// goroutine and do not block.
type Reporter interface {
	// Connected hands over the link to a daemon that a login launcher started.
	// The stream begins just after the daemon's greeting. The receiver owns
	// it; closing it unblocks its readers and writers and ends the login.
	Connected(t Target, link io.ReadWriteCloser)
	// Failed says that those of the targets' daemons that have not reported
	// yet never will. The error holds the launcher's own words.
	Failed(targets []Target, err error)
}
