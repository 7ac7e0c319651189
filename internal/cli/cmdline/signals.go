package cmdline

import (
	"slices"
	"strconv"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"
)

var defaultSignals = []syscall.Signal{
	syscall.SIGTSTP, syscall.SIGCONT, syscall.SIGUSR1, syscall.SIGUSR2, syscall.SIGALRM, syscall.SIGABRT,
}

// runtimeSignals are those that the launcher gets for reasons of its own. Threads use 32 to 34.
var runtimeSignals = []syscall.Signal{syscall.SIGCHLD, syscall.SIGPIPE, syscall.SIGURG, syscall.SIGPROF, 32, 33, 34}

// ParseSignal reads a signal's number, or its name with or without "SIG".
func ParseSignal(name string) (sig syscall.Signal, ok bool) {
	const last = 64
	if n, err := strconv.Atoi(name); err == nil {
		return syscall.Signal(n), 0 < n && n <= last
	}
	sig = unix.SignalNum("SIG" + strings.TrimPrefix(strings.ToUpper(name), "SIG"))
	return sig, sig != 0
}

func (p *parser) signals(list string) {
	p.cmd.Signals = nil
	if strings.EqualFold(list, "none") {
		return
	}
	for name := range strings.SplitSeq(list, ",") {
		sig, ok := ParseSignal(strings.TrimSpace(name))
		switch {
		case !ok:
			p.failf("%q is not a signal", name)
		case sig == syscall.SIGINT, sig == syscall.SIGTERM, sig == syscall.SIGHUP:
			p.failf("%s cannot be forwarded, since it ends the job; the ranks then get SIGTERM", name)
		case sig == syscall.SIGKILL, sig == syscall.SIGSTOP:
			p.failf("%s cannot be forwarded, since no process can catch it", name)
		case slices.Contains(runtimeSignals, sig):
			p.failf("%s cannot be forwarded, since the launcher gets it for reasons of its own", name)
		}
		p.cmd.Signals = append(p.cmd.Signals, sig)
	}
}
