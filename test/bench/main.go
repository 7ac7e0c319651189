// Bench compares goprte with Hydra, PRRTE and a floor, and writes a table and a
// chart. Run it from the top of the module, on a quiet machine:
//
//	go run ./test/bench -peers DIR [-only REGEXP] [-write docs]
//
// DIR holds the installations mpich5 and openmpi5, as .ci/run makes them. A peer
// that is absent is left out, and so is the ssh row without root.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"syscall"
	"time"
)

// A run counts as hung after the longest limit or, once the contender has finished
// one, after five times its median, but never before the shortest.
const (
	shortestLimit = 2 * time.Second
	longestLimit  = 30 * time.Second
)

// A contender is one of those that are compared.
type contender int

const (
	ours contender = iota
	hydra
	prrte
	xargs
	parallel
	floor
	contenders
)

var contenderNames = [contenders]string{"goprte", "Hydra", "PRRTE", "xargs", "parallel", "floor"}

// A benchmark is one row of the comparison.
type benchmark struct {
	name string
	runs int
	// commands has one for each contender that takes part. One run is repeat of
	// them in turn, or one if that is 0.
	commands [contenders][]string
	repeat   int
	// The goal is to take at most limit times as long as the baseline. With no limit
	// the row is only for reference.
	baseline contender
	limit    float64
	// setUp, if set, prepares the row and returns what undoes that.
	setUp func() (func(), error)

	times        [contenders][]time.Duration
	hung, failed [contenders]int
}

func main() {
	log.SetFlags(0)
	peers := flag.String("peers", os.Getenv("GOPRTE_TEST_PEERS"), "the `folder` of the peers' installations")
	only := flag.String("only", "", "run only the rows whose names match this `regexp`")
	write := flag.String("write", "", "put the rows in performance.md, and the chart beside it, in this `folder`")
	flag.Parse()
	if err := compare(*peers, *only, *write); err != nil {
		log.Fatal(err)
	}
}

func compare(peers, only, write string) error {
	wanted, err := regexp.Compile(only)
	if err != nil {
		return err
	}
	dir, err := os.MkdirTemp("", "bench")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	build := exec.Command("go", "build", "-o", dir, "./cmd/...", "./test/bench/sshfloor")
	build.Env = append(os.Environ(), "CGO_ENABLED=0")
	build.Stderr = os.Stderr
	if err := build.Run(); err != nil {
		return err
	}
	err = do([]string{"cc", "-O2", "-pthread", "-o", filepath.Join(dir, "floor"), "test/bench/testdata/floor.c"})
	for _, name := range []string{"PRTE", "OMPI"} {
		err = errors.Join(err, os.Setenv(name+"_ALLOW_RUN_AS_ROOT", "1"), os.Setenv(name+"_ALLOW_RUN_AS_ROOT_CONFIRM", "1"))
	}
	if err != nil {
		return err
	}

	fmt.Print(tableHead)
	for _, w := range (&bench{dir: dir, peers: peers}).benchmarks() {
		if !wanted.MatchString(w.name) {
			continue
		}
		if err := w.measure(); err != nil {
			log.Printf("%s: left out: %v", w.name, err)
			continue
		}
		fmt.Println(w.row())
		if write != "" {
			if err := publish(write, w.row()); err != nil {
				return err
			}
		}
	}
	return nil
}

// measure interleaves the contenders' runs, after one each to warm the caches. Who
// goes first rotates, since each run leaves the kernel some work.
func (w *benchmark) measure() error {
	if w.setUp != nil {
		undo, err := w.setUp()
		if err != nil {
			return err
		}
		defer undo()
	}
	for round := range w.runs + 1 {
		for turn := range contenders {
			who := (turn + contender(round)) % contenders
			if w.commands[who] == nil {
				continue
			}
			limit := longestLimit
			if usual := w.median(who); usual > 0 {
				limit = min(limit, max(shortestLimit, time.Duration(5*usual)*time.Millisecond))
			}
			took, err := run(w.commands[who], w.repeat, limit)
			switch {
			case errors.Is(err, context.DeadlineExceeded):
				w.hung[who]++
			case err != nil:
				w.failed[who]++
			case round > 0:
				w.times[who] = append(w.times[who], took)
			}
		}
	}
	return nil
}

func run(args []string, repeat int, limit time.Duration) (time.Duration, error) {
	ctx, cancel := context.WithTimeout(context.Background(), limit)
	defer cancel()
	time.Sleep(10 * time.Millisecond) // The last run's processes are still being torn down.
	start := time.Now()
	for range max(1, repeat) {
		cmd := exec.CommandContext(ctx, args[0], args[1:]...)
		cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
		cmd.WaitDelay = time.Second
		cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGTERM) }
		// Hydra can die of SIGPIPE if its input ends before it has started.
		stdin, err := cmd.StdinPipe()
		if err != nil {
			return 0, err
		}
		if err = errors.Join(cmd.Run(), ctx.Err()); err != nil {
			return 0, err
		}
		stdin.Close()
	}
	return time.Since(start), nil
}

// median returns a contender's time in milliseconds, or 0 if it has none.
func (w *benchmark) median(who contender) float64 {
	times := slices.Sorted(slices.Values(w.times[who]))
	if len(times) == 0 {
		return 0
	}
	return float64(times[(len(times)-1)/2]+times[len(times)/2]) / 2 / float64(time.Millisecond)
}
