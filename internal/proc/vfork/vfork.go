// Package vfork makes a child that runs a list of system calls, the last of which
// is an exec. The child shares our memory until then, and touches no stack.
//
// It does what syscall.ForkExec cannot: the child sets its own CPUs and limits, so
// forks need no turns and the forking thread does not move. And an exec that hangs
// on a file server holds up only its own goroutine, where ForkExec would stop the
// next garbage collection, and so the heartbeats.
//
// It must import nothing. That has it initialized before package syscall, which
// replaces the limit that OpenFiles records.
package vfork

// OpenFiles is the soft and hard RLIMIT_NOFILE that this process was started with.
var OpenFiles = func() (limit [2]uint64) {
	openFiles(&limit)
	return limit
}()

// A Call is a system call, which fails unless its result is from Least to Most. What
// its arguments point to must be on the heap, and be kept alive.
type Call struct {
	Number      uintptr
	Args        [4]uintptr
	Least, Most int
}

// A Script is what one child does. It must be on the heap.
type Script struct {
	// Clone makes the child, with at least CLONE_VM and CLONE_VFORK.
	Clone Call
	// Calls begin with every signal blocked. They must remove our handlers before
	// they restore Mask, and must end with one that does not return.
	Calls []Call
	// Mask is set to the signals that were blocked before.
	Mask uint64

	// Failed is set to the call that ended the child, and Result to what it returned.
	Failed *Call
	Result int
}

// Run returns when the child has executed or exited. The result is its process id,
// or minus the errno of the clone.
func Run(s *Script) int

//go:noescape
func openFiles(limit *[2]uint64)
