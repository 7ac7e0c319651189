package sim

import (
	"flag"
	"fmt"
	"runtime/debug"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

var (
	seeds = flag.Uint64("seeds", 500, "how many histories to run")
	first = flag.Uint64("first", 1, "the seed of the first")
	seed  = flag.Uint64("seed", 0, "run only this history, and trace it")
)

// A history is Chaos or ChaosWithJournal.
type history func(seed uint64, trace func(string)) *World

func TestChaos(t *testing.T) { tell(t, Chaos) }

func TestChaosWithJournal(t *testing.T) { tell(t, ChaosWithJournal) }

func tell(t *testing.T, h history) {
	if *seed != 0 {
		require.Empty(t, h(*seed, func(line string) { fmt.Println(line) }).Violations)
		return
	}
	for s, failures := *first, 0; s < *first+*seeds && failures < 5; s++ {
		if violations := violationsOf(h, s); len(violations) > 0 {
			failures++
			t.Errorf("seed %d: %s\nreplay: %s", s, violations[0], Replay(t.Name(), s))
		}
	}
}

// These histories once broke an invariant.
func TestHistoriesThatFoundFaults(t *testing.T) {
	for _, s := range []uint64{231, 599, 29802, 29985, 79283} {
		require.Empty(t, violationsOf(Chaos, s), Replay("TestChaos", s))
	}
	for _, s := range []uint64{129, 568, 636, 14470, 49916} {
		require.Empty(t, violationsOf(ChaosWithJournal, s), Replay("TestChaosWithJournal", s))
	}
}

func violationsOf(h history, seed uint64) (violations []string) {
	defer func() {
		if r := recover(); r != nil {
			violations = []string{fmt.Sprintf("panic: %v\n%s", r, debug.Stack())}
		}
	}()
	return h(seed, nil).Violations
}

func TestASeedReplaysExactly(t *testing.T) {
	history := func(seed uint64) (times []string) {
		Chaos(seed, func(line string) {
			when, what, _ := strings.Cut(line, ": ")
			kind, _, _ := strings.Cut(what, " ") // The rest holds addresses in memory.
			times = append(times, when+kind)
		})
		return times
	}
	for s := uint64(1); s <= 40; s++ {
		require.Equal(t, history(s), history(s), "seed %d", s)
	}
}
