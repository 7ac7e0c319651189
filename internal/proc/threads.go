package proc

import (
	"os"
	"path/filepath"
	"runtime"
	"sync"
	"time"

	"golang.org/x/sys/unix"
)

// Go ends a process that is refused a thread. Ranks share our limit on processes, so
// ranks that use it up would end their daemon, and with it everybody's jobs.
const (
	// A limit above reachableLimit is left alone, and one up to tightLimit can be
	// reached within milliseconds.
	reachableLimit = 32768
	tightLimit     = 1024
	// blockingThreads is how many of ours may be in system calls at once.
	blockingThreads = 12
)

// reserveThreads sets aside the threads that this process and its keeper may need.
// It returns the RLIMIT_NPROC that ranks are to get, or nil to leave them ours.
func reserveThreads(m membership) (forRanks *[2]uint64) {
	var user unix.Rlimit
	if unix.Getrlimit(unix.RLIMIT_NPROC, &user) != nil || os.Getuid() == 0 { // It does not bind root.
		user.Cur = unix.RLIM_INFINITY
	}
	mount := cgroupRoot
	group, version1 := m.group("pids")
	if version1 {
		mount += "/pids"
	}
	groupLimit, group := tightest(mount, group, "pids.max")
	limit := min(user.Cur, groupLimit)
	if limit > reachableLimit {
		return nil
	}

	most := 16
	if limit <= tightLimit {
		most = 4
	}
	if runtime.GOMAXPROCS(0) > most {
		runtime.GOMAXPROCS(most)
	}
	wanted := uint64(runtime.GOMAXPROCS(0) + blockingThreads)

	// A cgroup has one limit for all, so under it the only reserve is to start the
	// threads now. Most of the room that is left stays the ranks'.
	start := func() {
		room := groupLimit - min(groupLimit, cgroupNumber(filepath.Join(mount, group), "pids.current", ""))
		if user.Cur <= tightLimit {
			room = min(room, user.Cur-min(user.Cur, userThreads()))
		}
		startThreads(int(min(wanted, room/3)))
	}
	if limit <= tightLimit {
		start()
	} else if groupLimit <= reachableLimit {
		time.AfterFunc(20*time.Millisecond, start) // A short job does not wait for it.
	}
	if user.Cur > reachableLimit {
		return nil
	}
	return &[2]uint64{user.Cur - min(wanted, user.Cur/4), user.Max}
}

// userThreads counts what RLIMIT_NPROC does.
func userThreads() (n uint64) {
	for _, s := range allProcesses() {
		var dir unix.Stat_t
		if unix.Stat(procPath(s.pid, ""), &dir) == nil && int(dir.Uid) == os.Getuid() {
			n += uint64(s.threads)
		}
	}
	return n
}

// startThreads has Go hold n threads at once. It never ends one that falls idle.
func startThreads(n int) {
	var held, done sync.WaitGroup
	held.Add(n)
	for range n {
		done.Go(func() {
			runtime.LockOSThread()
			defer runtime.UnlockOSThread()
			held.Done()
			held.Wait()
		})
	}
	done.Wait()
}
