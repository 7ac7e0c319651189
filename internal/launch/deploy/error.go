package deploy

import (
	"strings"
)

// A Stage is a step on the way to a running daemon.
type Stage string

// The stages, in order.
const (
	Reach        Stage = "reach"
	HostKey      Stage = "host key"
	Login        Stage = "login"
	Directory    Stage = "directory"
	Architecture Stage = "architecture"
	Cache        Stage = "cache"
	Start        Stage = "start"
)

// An Error says why a daemon did not start.
type Error struct {
	Stage  Stage
	Reason string // with the output of ssh, the shell or the daemon
	Remedy string // may be empty
	// Penalised means that sshd may hold the failure against this host's address.
	Penalised bool

	// suspect means that an executable we had not verified was to blame.
	suspect bool
	// noInput means that what we wrote did not reach the script.
	noInput bool
}

func (e *Error) Error() string {
	if e.Remedy == "" {
		return e.Reason
	}
	return e.Reason + "\n" + e.Remedy
}

// loginError classifies a failed login by its output, which is all that ssh gives.
func loginError(output string) *Error {
	mentions := func(phrases ...string) bool {
		for _, phrase := range phrases {
			if strings.Contains(strings.ToLower(output), phrase) {
				return true
			}
		}
		return false
	}
	e := &Error{Stage: Login, Reason: output, Remedy: "Check that \"ssh HOST true\" works and asks nothing."}
	switch {
	case mentions("host key verification failed"):
		e.Stage = HostKey
		e.Remedy = "Log in once with ssh to check and record the host's key, or correct known_hosts."
	case mentions("could not resolve", "no such host"):
		e.Stage = Reach
		e.Remedy = "Check the name's spelling, or give its address as HostName in ~/.ssh/config."
	case mentions("permission denied", "unable to authenticate"):
		e.Remedy = "Logins must need no prompt: install your key with ssh-copy-id, and unlock it with ssh-add."
	case mentions("refused", "timed out", "no route", "unreachable"):
		e.Stage = Reach
		e.Remedy = "Check that the host is up and runs sshd; --wait-for-hosts SECONDS waits for one that is starting."
	case mentions("not allowed at this time", "kex_exchange_identification", "connection closed by",
		"connection reset", "handshake failed: eof"):
		e.Remedy = "sshd hung up. After failed logins it may shut this host out for up to ten minutes " +
			"(PerSourcePenalties); it also does so when busy (MaxStartups). Try \"ssh HOST true\" later."
	}
	// A server that hangs up before it has named itself has seen no login, but its jump host may have.
	e.Penalised = e.Stage == Login && (mentions("permission denied") || !mentions("kex_exchange_identification"))
	return e
}
