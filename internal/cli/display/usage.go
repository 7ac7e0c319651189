package display

import (
	"fmt"
	"strings"

	"github.com/goprte/goprte/internal/api"
)

// Usage says in a few indented lines what a job cost.
func Usage(r *api.Result) string {
	u := r.Usage
	if u.Ranks == 0 {
		return "  no rank was seen to end\n"
	}
	var text strings.Builder
	line := func(name, format string, args ...any) {
		fmt.Fprintf(&text, "  %-10s%s\n", name, fmt.Sprintf(format, args...))
	}
	line("wall", "%s, %s on %s", Duration(r.Elapsed), Count(u.Ranks, "rank"), Count(len(r.Nodes), "node"))
	line("CPU", "%s, %.0f%% of %s", Duration(u.CPU), 100*efficiency(r), Count(u.Cores, "core"))
	line("memory", "%s at the ranks' peaks, %s a rank", Bytes(u.Memory), Bytes(u.Memory/int64(u.Ranks)))
	line("heaviest", "rank %d on %s, %s", u.Heaviest.Rank, u.Heaviest.Node, Bytes(u.Heaviest.MaxRSS))
	line("slowest", "rank %d on %s, %s, with %s of CPU",
		u.Slowest.Rank, u.Slowest.Node, Duration(u.Slowest.Wall), Duration(u.Slowest.CPU))
	return text.String()
}

// efficiency is the share of its cores' time that a job used.
func efficiency(r *api.Result) float64 {
	return r.Usage.CPU.Seconds() / max(r.Elapsed.Seconds()*float64(r.Usage.Cores), 1e-9)
}

// A UsageRecord is Usage for scripts. Memory is in bytes.
type UsageRecord struct {
	WallSeconds float64    `json:"wall_seconds"`
	CPUSeconds  float64    `json:"cpu_seconds"`
	Ranks       int        `json:"ranks"`
	Cores       int        `json:"cores"`
	Efficiency  float64    `json:"efficiency"`
	Memory      int64      `json:"memory"`
	MaxRSS      int64      `json:"max_rss"`
	Heaviest    rankRecord `json:"heaviest"`
	Slowest     rankRecord `json:"slowest"`
}

type rankRecord struct {
	Rank        int     `json:"rank"`
	Node        string  `json:"node"`
	WallSeconds float64 `json:"wall_seconds"`
	CPUSeconds  float64 `json:"cpu_seconds"`
	MaxRSS      int64   `json:"max_rss"`
}

// NewUsageRecord returns what a job cost.
func NewUsageRecord(r *api.Result) UsageRecord {
	u := r.Usage
	ofRank := func(r api.RankUsage) rankRecord {
		return rankRecord{r.Rank, r.Node, r.Wall.Seconds(), r.CPU.Seconds(), r.MaxRSS}
	}
	return UsageRecord{
		WallSeconds: r.Elapsed.Seconds(), CPUSeconds: u.CPU.Seconds(), Ranks: u.Ranks, Cores: u.Cores,
		Efficiency: efficiency(r), Memory: u.Memory, MaxRSS: u.Heaviest.MaxRSS,
		Heaviest: ofRank(u.Heaviest), Slowest: ofRank(u.Slowest),
	}
}
