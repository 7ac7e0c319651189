package place

import (
	"github.com/goprte/goprte/internal/resource/cpuset"
)

// A Load counts the use of one node's CPUs and devices by running ranks. The
// zero Load is idle.
type Load struct {
	cpus    []cpuLoad // by CPU number
	devices map[string]int
	ranks   int
}

type cpuLoad struct {
	held  int32 // ranks counted against the CPU
	bound int32 // ranks that may run on it
}

// Add counts a rank that was placed on the node.
func (l *Load) Add(r Rank) { l.count(r, 1) }

// Remove undoes one Add of the same rank.
func (l *Load) Remove(r Rank) { l.count(r, -1) }

func (l *Load) count(r Rank, n int32) {
	l.ranks += int(n)
	if short := r.CPUs.Last() + 1 - len(l.cpus); short > 0 {
		l.cpus = append(l.cpus, make([]cpuLoad, short)...)
	}
	for c := range r.CPUs.All() {
		l.cpus[c].bound += n
		if r.Held.Has(c) {
			l.cpus[c].held += n
		}
	}
	for i := range r.Devices {
		if l.devices == nil {
			l.devices = map[string]int{}
		}
		l.devices[r.Devices[i].OSName] += int(n)
	}
}

func (l *Load) idle() bool { return l == nil || l.ranks == 0 }

// on returns the load of the busiest of cpus.
func (l *Load) on(cpus cpuset.Set) (most cpuLoad) {
	for c := range cpus.All() {
		if c < len(l.cpus) {
			most = cpuLoad{max(most.held, l.cpus[c].held), max(most.bound, l.cpus[c].bound)}
		}
	}
	return most
}
