package api

import "time"

// A Usage is what some ranks used, each with its descendants. The ranks of a node
// that was lost are not in it.
type Usage struct {
	// Ranks counts them, and Cores the cores that they held.
	Ranks, Cores int
	// CPU is their time in user and system mode.
	CPU time.Duration
	// Memory is the sum of their peaks of resident memory, in bytes.
	Memory int64
	// Heaviest had the highest peak, and Slowest ran for longest. The lower rank wins a tie.
	Heaviest, Slowest RankUsage
}

// A RankUsage is what one rank used, with its descendants.
type RankUsage struct {
	Rank int
	Node string
	// Wall runs from its start to its exit, and CPU is its time in user and system mode.
	Wall, CPU time.Duration
	// MaxRSS is the peak of resident memory, in bytes, of the largest of its processes.
	MaxRSS int64
}

// A Load is how busy a node is now, with all that runs there.
type Load struct {
	Node string `json:"node"`
	// Average is the kernel's load average over a minute.
	Average float64 `json:"load"`
	// Memory is what the node has, within its daemon's cgroup, and MemoryUsed how much of
	// that cannot be reclaimed. Both are in bytes.
	Memory     int64 `json:"memory"`
	MemoryUsed int64 `json:"memory_used"`
}

// UsageOf returns the Usage of one rank.
func UsageOf(r RankUsage) Usage {
	return Usage{Ranks: 1, CPU: r.CPU, Memory: r.MaxRSS, Heaviest: r, Slowest: r}
}

// SumUsage returns the Usage of two sets of ranks together.
func SumUsage(a, b Usage) Usage {
	heavier := b.Heaviest.MaxRSS > a.Heaviest.MaxRSS ||
		b.Heaviest.MaxRSS == a.Heaviest.MaxRSS && b.Heaviest.Rank < a.Heaviest.Rank
	if a.Ranks == 0 || b.Ranks > 0 && heavier {
		a.Heaviest = b.Heaviest
	}
	slower := b.Slowest.Wall > a.Slowest.Wall || b.Slowest.Wall == a.Slowest.Wall && b.Slowest.Rank < a.Slowest.Rank
	if a.Ranks == 0 || b.Ranks > 0 && slower {
		a.Slowest = b.Slowest
	}
	a.Ranks += b.Ranks
	a.Cores += b.Cores
	a.CPU += b.CPU
	a.Memory += b.Memory
	return a
}
