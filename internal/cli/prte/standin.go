package prte

import (
	"fmt"
	"io"
	"net"
	"os"
	"time"

	"github.com/goprte/goprte/internal/api"
	"github.com/goprte/goprte/internal/cli/command"
	"github.com/goprte/goprte/internal/proc"
	"github.com/goprte/goprte/internal/rank/pmi"
	"github.com/goprte/goprte/internal/rank/pmix"
	"github.com/goprte/goprte/internal/transport/role"
)

// greetingTimeout bounds the wait for a singleton, which has nothing else to do than answer.
const greetingTimeout = 30 * time.Second

// standIn is the rank that lasts as long as a singleton does. See role.StandIn.
func standIn(argv []string) int {
	pid := role.StoodFor(argv)
	port := argv[3]
	program := proc.FindAncestor(pid)
	if program == nil { // It has ended already.
		return 0
	}
	if port == "0" {
		<-program.Done()
		return 0
	}
	conn, err := dialSingleton(port)
	if err != nil {
		const text = "cannot serve %s (pid %d), which should wait on port %s: %w; start it with mpiexec -n 1"
		return command.NewConsole("mpiexec").Exit(fmt.Errorf(text, program.Name, pid, port, err))
	}
	relayPMI(program, conn, os.NewFile(uintptr(proc.AsideFd()), "PMI"))
	return 0
}

// dialSingleton returns a connection on which a rank's requests come next.
func dialSingleton(port string) (*net.TCPConn, error) {
	dialled, err := net.DialTimeout("tcp4", net.JoinHostPort("127.0.0.1", port), greetingTimeout)
	if err != nil {
		return nil, err
	}
	conn := dialled.(*net.TCPConn)
	if err := conn.SetDeadline(time.Now().Add(greetingTimeout)); err != nil {
		return nil, err
	}
	if err := pmi.GreetSingleton(conn); err != nil {
		return nil, err
	}
	// Whoever is at the other end can start programs as this user.
	if err := pmix.CheckOwner(conn); err != nil {
		return nil, err
	}
	if err := pmi.WelcomeSingleton(conn, os.Getenv(api.JobVar)); err != nil {
		return nil, err
	}
	return conn, conn.SetDeadline(time.Time{})
}

// relayPMI returns when the program has ended, and the daemon has all that it sent. A side
// that fails has gone, and that is for the daemon to judge. The goroutines end with our process.
func relayPMI(program *proc.Ancestor, conn *net.TCPConn, daemon *os.File) {
	go func() { _, _ = io.Copy(conn, daemon) }()
	go func() {
		<-program.Done()
		_ = conn.CloseRead() // A child of the program may hold its end open.
	}()
	_, _ = io.Copy(daemon, conn)
	<-program.Done()
}
