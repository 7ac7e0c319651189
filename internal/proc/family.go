package proc

import (
	"os"
	"path/filepath"
	"strconv"
	"sync"

	"golang.org/x/sys/unix"
)

// A Family is some children and all their descendants, however those detach
// themselves. A job's ranks on one node are a Family.
//
// As this process is a subreaper, every member is a child that we started, an orphan
// that we adopted, or descends from one of those. So all that must be found out is
// whose an orphan is.
type Family struct {
	keeper *Keeper
	id     mark
	// variable is in the environment that its children are started with.
	variable string
	// cgroup is the folder of a cgroup of its own, if one could be made, and cgroupFd
	// is then open on that.
	cgroup   string
	cgroupFd int

	mu sync.Mutex
	// started has the children that were started, by pid, which is also their group.
	started map[int]*Process
	// inputs has the inodes of the pipes that those were given as standard input.
	inputs map[uint64]bool
	// asked has the process groups that were sent SIGTERM, and passedOver the filters
	// in ranks' groups that were left out, with whether each had a writer then.
	asked      map[int]bool
	passedOver map[int]bool

	// usageMu is apart from mu, since the reaper must not wait for a search of /proc.
	usageMu     sync.Mutex
	orphanUsage map[int]Usage
}

// NewFamily returns a Family that the keeper answers for, until it is closed. Its
// children are to be started with variable, a NAME=VALUE that no others have.
func (k *Keeper) NewFamily(variable string) *Family {
	f := &Family{
		keeper: k, id: k.id | mark(k.lastFamily.Add(1)), variable: variable,
		started: map[int]*Process{}, inputs: map[uint64]bool{}, asked: map[int]bool{}, passedOver: map[int]bool{},
	}
	k.openFamilies.Add(1)
	families.Store(f.id, f)
	k.ledger.add(entry{variableEntry, variable})
	if k.cgroup != "" {
		f.makeCgroup()
	}
	return f
}

// makeCgroup leaves the family without one if it fails: the other evidence remains.
func (f *Family) makeCgroup() {
	dir := filepath.Join(f.keeper.cgroup, "job-"+strconv.FormatUint(uint64(f.id), 16))
	if os.Mkdir(dir, 0o755) != nil {
		return
	}
	fd, err := unix.Open(dir, unix.O_PATH|unix.O_CLOEXEC, 0)
	if err != nil {
		_ = os.Remove(dir)
		return
	}
	f.cgroup = dir
	f.cgroupFd = fd
	f.keeper.ledger.add(entry{cgroupEntry, dir})
}

// add records a child that was started with the descriptor stdin.
func (f *Family) add(p *Process, stdin uintptr) {
	f.keeper.ledger.add(entry{groupEntry, strconv.Itoa(p.Pid)})
	null, _ := Null() // If it cannot be opened, it is not stdin.
	var input unix.Stat_t
	piped := stdin != null && unix.Fstat(int(stdin), &input) == nil
	f.mu.Lock()
	defer f.mu.Unlock()
	f.started[p.Pid] = p
	if piped {
		f.inputs[input.Ino] = true
	}
}

// Close forgets a family that has no members left, and starts no more.
func (f *Family) Close() {
	f.mu.Lock()
	defer f.mu.Unlock()
	done := []entry{{variableEntry, f.variable}}
	for pid := range f.started {
		done = append(done, entry{groupEntry, strconv.Itoa(pid)})
	}
	if f.cgroup != "" {
		_ = unix.Close(f.cgroupFd) // Nothing was written through it.
		_ = os.RemoveAll(f.cgroup) // If a nested DVM's keeper is still in it, it goes with ours.
		done = append(done, entry{cgroupEntry, f.cgroup})
	}
	f.keeper.ledger.drop(done...)
	f.keeper.openFamilies.Add(-1)
	families.Delete(f.id)
}

// Changed returns a channel that is closed when the family may next have lost a
// member or gained an orphan. Call it before looking at the family.
func (f *Family) Changed() <-chan struct{} { return children.nextReap() }

// Empty reports whether nothing is left of a family whose children have been reaped.
func (f *Family) Empty() bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	return len(f.orphans()) == 0
}

// maxPasses bounds the chase after processes that keep forking and exiting.
const maxPasses = 1000

// orphans lists the members that we have adopted, including any that are yet to be
// reaped. It needs the lock.
func (f *Family) orphans() (found []int) {
	for range maxPasses {
		// One that went while we looked may have been a member and left a child, and
		// the kernel's list may skip the entry after it.
		conclusive := true
		for _, pid := range adopted() {
			ours, exists := f.owns(pid)
			if ours {
				found = append(found, pid)
			}
			conclusive = conclusive && exists
		}
		if conclusive || len(found) > 0 {
			break
		}
	}
	return found
}

// owns reports whether a child of this process is an orphan of the family. The
// evidence is weighed in order of strength. It needs the lock.
func (f *Family) owns(pid int) (ours, exists bool) {
	m, exists := markOf(pid)
	if !exists || m != unmarked && m != f.id {
		return false, exists
	}
	started, forking := children.knows(pid)
	if started || m == f.id {
		return !started, true
	}
	s, err := readStat(pid)
	switch {
	case err != nil || s.dead: // The dead show no variables, and are about to be reaped.
		return false, false
	case f.cgroup != "" && membershipOf(pid).within(f.cgroup):
	case f.started[s.group] != nil:
	case hasVariable(pid, f.variable):
	case !f.keeper.adoptsOnlyOurs || f.keeper.openFamilies.Load() > 1:
		return false, unix.Kill(pid, 0) != unix.ESRCH //nolint:errorlint // Kill gives a bare errno.
	case forking: // It may be a child that is not marked yet: look again.
		return false, false
	}
	// With no evidence, it is the last family's to deal with.
	return true, true
}
