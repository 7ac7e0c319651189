// Package state is the controller's state machine. Events go in and actions
// come out; it does no I/O, starts no goroutine and reads no clock, and the same
// events always give the same actions. Package controller runs it on the real
// world, and the simulator on a virtual one.
//
// A request is vetted completely, then named, then committed, so a refused one
// leaves no trace. Each gets exactly one answer, and none can end the DVM. The
// life cycles of nodes, jobs and daemons are the tables in node.go, job.go and
// internal/daemontree/daemon.go.
//
// # Parts
//
// A Machine's methods are the handlers that lead from one part to another. No part
// calls the Machine. Those under internal/ return what to do: queue, daemontree,
// changes, output, history, fileclaims and timers, as do session.Book and
// collective.Board. Those that work on this package's nodes and jobs are nodePool,
// placer, inventory and jobTable; what they have to say goes into the outbox.
//
// Whatever is pending is data, never a function, so that the state can be written
// down: a timeout, deferred work, a change's purpose, a requester of nodes, a ticket,
// a question, and what a call has to undo. Each is acted on by one switch.
//
// No event looks at every node or waiting job unless it concerns them all. So whatever changes a
// node says so: by nodePool.touch, holdsChanged or node.useChanged, as roster.go explains.
//
// # What may re-enter a handler
//
// Apply is never re-entered: actions are carried out after it has returned. Within it,
// whatever starts jobs from the queue, resumes deferred work or ends the DVM waits for
// followUp; handlers only set roomChanged, nodePool.changed or closing.
//
// Endings do nest, because they cause one another:
//
//	fail, stop, halt, done   may end a job
//	end                      may fail other jobs, end reservations, and depart nodes
//	depart, dismiss, lose    may take nodes away, fail their jobs, and progress changes
//	progress, attempt        may start or end a change, and so do any of the above
//	cancel, toolGone         may halt a job, withdraw a ticket, or end reservations
//
// So after a call to any of them, any job may have ended and lost its submission and
// run, and any node or daemon may have gone. A handler copies a list before it loops
// over it with such a call, or relies on without, which never changes a list in place.
// fail, stop, depart, lose and cancel do nothing to what has already ended, and a reply
// to a call that has ended is dropped. Calls to the parts never nest.
package state
