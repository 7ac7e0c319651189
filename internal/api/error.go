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
	CodeTimeout      Code = "timeout"
	CodeStopped      Code = "stopped" // someone ended it
	CodeDVMLost      Code = "dvm_lost"
	CodeFailed       Code = "failed" // any other failure of the runtime
)

// Exit statuses that the runtime gives, beside a rank's own and 128 + a signal.
const (
	StatusFailure       = 1
	StatusUsage         = 2
	StatusTimeout       = 110
	StatusNotExecutable = 126
	StatusNotFound      = 127
	StatusSignalBase    = 128
)

// An Error is a refusal or a failure in a DVM.
type Error struct {
	Code Code `json:"code"`
	// Message names the place and the cause, and the remedy if there is one.
	Message string `json:"message"`
	// Status is the exit status that a command gives for it. It is never 0.
	Status int `json:"status"`
}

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
