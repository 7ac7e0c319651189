package proc

import (
	"maps"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"time"

	"golang.org/x/sys/unix"
)

// A Usage is what processes have used.
type Usage struct {
	// CPU is their time in user and system mode.
	CPU time.Duration
	// RSS is resident memory in bytes: for those that have ended, the peak of the largest.
	// The kernel counts a child's life before its exec, so that is never below our own.
	RSS int64
}

// Plus returns the usage of two sets of processes that have ended.
func (u Usage) Plus(other Usage) Usage { return Usage{u.CPU + other.CPU, max(u.RSS, other.RSS)} }

func usageOf(r *unix.Rusage) Usage {
	return Usage{CPU: time.Duration(r.Utime.Nano() + r.Stime.Nano()), RSS: r.Maxrss << 10}
}

// families has those that are open, by their marks.
var families sync.Map

// creditOrphan adds the usage of an adopted process, which has ended and is not yet
// reaped, to its family. Nobody else has waited for it, so it is in no other's.
func creditOrphan(pid int, usage Usage) {
	m, _ := markOf(pid)
	found, _ := families.Load(m)
	f, isOurs := found.(*Family)
	if !isOurs {
		return
	}
	group, _ := unix.Getpgid(pid) // It stays until we reap it.
	f.usageMu.Lock()
	defer f.usageMu.Unlock()
	if f.orphanUsage == nil {
		f.orphanUsage = map[int]Usage{}
	}
	if _, known := f.orphanUsage[group]; !known && len(f.orphanUsage) >= maxOrphanGroups {
		group = 0
	}
	f.orphanUsage[group] = f.orphanUsage[group].Plus(usage)
}

// maxOrphanGroups bounds what a job that keeps detaching processes costs us.
const maxOrphanGroups = 4096

// OrphanUsage returns, by process group, what the members used that outlived their parents
// and have ended.
func (f *Family) OrphanUsage() map[int]Usage {
	f.usageMu.Lock()
	defer f.usageMu.Unlock()
	return maps.Clone(f.orphanUsage)
}

// clockTick is the unit of times in /proc, on every architecture that we run on.
const clockTick = 10 * time.Millisecond

// Usage returns the CPU time so far, and the memory now, of a live child and of those that
// descend from it.
func (p *Process) Usage() (sum Usage) {
	for pids := []int{p.Pid}; len(pids) > 0; pids = pids[1:] {
		if s, err := readStat(pids[0]); err == nil {
			sum.CPU += time.Duration(s.ticks) * clockTick
			sum.RSS += int64(s.pages) * int64(os.Getpagesize())
			pids = append(pids, childrenOf(s.pid)...)
		}
	}
	return sum
}

// LoadAverage returns the kernel's, over a minute.
func LoadAverage() float64 {
	text, _ := os.ReadFile("/proc/loadavg") // A node that does not say has none.
	first, _, _ := strings.Cut(string(text), " ")
	average, _ := strconv.ParseFloat(first, 64)
	return average
}

// Memory returns the bytes that this node has within our cgroup, and how many of them are
// in use and cannot be reclaimed.
func Memory() (total, used int64) { return memory("/proc", cgroupRoot, membershipOf(self)) }

func memory(proc, mount string, m membership) (total, used int64) {
	total = int64(cgroupNumber(proc, "meminfo", "MemTotal:")) << 10
	used = total - int64(cgroupNumber(proc, "meminfo", "MemAvailable:"))<<10

	limitFile, usageFile, cacheKey := "memory.max", "memory.current", "\ninactive_file "
	group, version1 := m.group("memory")
	if version1 {
		mount += "/memory"
		limitFile, usageFile, cacheKey = "memory.limit_in_bytes", "memory.usage_in_bytes", "\ntotal_inactive_file "
	}
	limit, where := tightest(mount, group, limitFile)
	if where == "" || int64(limit) >= total {
		return total, used
	}
	dir := filepath.Join(mount, where)
	return int64(limit), max(0, int64(cgroupNumber(dir, usageFile, ""))-int64(cgroupNumber(dir, "memory.stat", cacheKey)))
}
