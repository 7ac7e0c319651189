package api

import "fmt"

// A Code is the kind of an Error.
type Code string

// The values of Code.
const (
	CodeInvalid      Code = "invalid"       // the request is malformed
	CodeNotFound     Code = "not_found"     // no such job, node or reservation
	CodeNoPermission Code = "no_permission" // it is not the requester's
	CodeNoRoom       Code = "no_room"       // the nodes cannot hold it, now or ever
	CodeUnsupported  Code = "unsupported"   // this DVM cannot do that
	CodeCannotStart  Code = "cannot_start"  // a rank or daemon did not start
	CodeRankFailed   Code = "rank_failed"   // a rank exited non-zero, died or aborted
	CodeNodeLost     Code = "node_lost"     // a node that it needed has gone
	CodeTimeout      Code = "timeout"       // a time limit has passed
	CodeStopped      Code = "stopped"       // someone ended it
	CodeDVMLost      Code = "dvm_lost"      // the connection to the DVM has ended
	CodeFailed       Code = "failed"        // any other failure of the runtime
)

// Exit statuses that the runtime gives, beside a rank's own and 128 + a signal.
const (
	StatusFailure       = 1   // any failure without a status of its own
	StatusUsage         = 2   // the request is at fault
	StatusTimeout       = 110 // a time limit has passed
	StatusNotExecutable = 126 // the program cannot be run
	StatusNotFound      = 127 // there is no such program
	StatusSignalBase    = 128 // to which the number of a fatal signal is added
)

// An Error is a refusal or a failure in a DVM. Find it with errors.As.
type Error struct {
	// Code says what kind of thing went wrong.
	Code Code `json:"code"`
	// Message names the place and the cause, and the remedy if there is one.
	Message string `json:"message"`
	// Status is the exit status that a command gives for it. It is never 0.
	Status int `json:"status"`
	// Node names the node that it concerns. It is empty if no one node does, or if
	// the DVM is of a version that does not say.
	Node string `json:"node,omitempty" msgpack:",omitempty"`
}

// Error returns the Message.
func (e *Error) Error() string { return e.Message }

// Errorf returns an Error with the exit status that is usual for its code.
func Errorf(code Code, format string, args ...any) *Error {
	status := StatusFailure
	switch code {
	case CodeInvalid:
		status = StatusUsage
	case CodeTimeout:
		status = StatusTimeout
	}
	return &Error{Code: code, Message: fmt.Sprintf(format, args...), Status: status}
}

// WithStatus sets the error's exit status, and returns the error. A status
// that a shell would see as 0 becomes StatusFailure.
func (e *Error) WithStatus(status int) *Error {
	if e.Status = status & 0xff; e.Status == 0 {
		e.Status = StatusFailure
	}
	return e
}

// WithNode sets the node that the error concerns, and returns the error.
func (e *Error) WithNode(node string) *Error {
	e.Node = node
	return e
}
