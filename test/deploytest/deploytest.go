// Package deploytest tests login launchers with the test binary as their daemon.
package deploytest

import (
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/goprte/goprte/internal/build"
	"github.com/goprte/goprte/internal/transport/role"
	"github.com/goprte/goprte/plm"
)

const (
	// DieVar holds words for the daemon to die with before its greeting.
	DieVar = "BOOTTEST_DIE"
	// Stderr is what a daemon writes on standard error in the course of its life.
	Stderr = "starting\nleaving\n"
)

// Facts is what a daemon says about itself.
type Facts struct {
	Pid                          int
	Executable, Dir, LibraryPath string
}

// Main runs the tests, or plays a daemon that tells its Facts and then echoes.
func Main(m *testing.M) {
	if len(os.Args) < 2 || os.Args[1] != role.Flag {
		os.Exit(m.Run())
	}
	if words := os.Getenv(DieVar); words != "" {
		fmt.Fprintln(os.Stderr, words)
		os.Exit(1)
	}
	facts := Facts{Pid: os.Getpid(), LibraryPath: os.Getenv("LD_LIBRARY_PATH")}
	facts.Executable, _ = os.Executable()
	facts.Dir, _ = os.Getwd()
	line, _ := json.Marshal(facts)
	fmt.Fprintln(os.Stderr, "starting")
	fmt.Printf("%s%s\n", role.Greeting, line)
	_, _ = io.Copy(os.Stdout, bufio.NewReader(os.Stdin))
	fmt.Fprint(os.Stderr, "leaving")
	os.Exit(0)
}

// Daemon describes the test binary.
func Daemon(t testing.TB) plm.Daemon {
	self, err := os.Executable()
	require.NoError(t, err)
	return plm.Daemon{Executable: self, Args: []string{role.Flag, "login", build.ID()}}
}

// Targets returns n targets.
func Targets(n int) (targets []plm.Target) {
	for i := range n {
		targets = append(targets, plm.Target{Node: fmt.Sprint("n", i+1), Vpid: plm.Vpid(i + 1)})
	}
	return targets
}

// An Outcome is what became of one target.
type Outcome struct {
	Facts Facts
	Err   error
}

type reporter chan Outcome

func (r reporter) Failed(_ []plm.Target, err error) { r <- Outcome{Err: err} }

func (r reporter) Connected(_ plm.Target, link io.ReadWriteCloser) {
	go func() {
		var got Outcome
		var echo string
		decoder := json.NewDecoder(link)
		_, err := fmt.Fprintln(link, `"ping"`)
		got.Err = errors.Join(err, decoder.Decode(&got.Facts), decoder.Decode(&echo), link.Close())
		if got.Err == nil && echo != "ping" {
			got.Err = fmt.Errorf("the daemon echoed %q", echo)
		}
		r <- got
	}()
}

// Launch starts the targets, tries each link both ways, and closes the launcher.
func Launch(t testing.TB, l plm.Launcher, targets ...plm.Target) (outcomes []Outcome) {
	defer l.Close()
	r := make(reporter, len(targets))
	l.Launch(t.Context(), plm.Plan{ID: 1, Targets: targets}, r)
	for range targets {
		select {
		case got := <-r:
			outcomes = append(outcomes, got)
		case <-time.After(time.Minute):
			t.Fatal("the launcher never reported a target")
		}
	}
	return outcomes
}
