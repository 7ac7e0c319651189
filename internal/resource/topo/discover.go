package topo

import (
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/goprte/goprte/internal/resource/cpuset"
)

// Allowed returns the CPUs that this process's affinity and cgroup let it use,
// or nil if the kernel does not say.
func Allowed() cpuset.Set {
	var mask [MaxCPUs / 64]uint64 // unix.CPUSet stops at 1024
	_, _, errno := unix.RawSyscall(unix.SYS_SCHED_GETAFFINITY,
		uintptr(os.Getpid()), unsafe.Sizeof(mask), uintptr(unsafe.Pointer(&mask)))
	if errno != 0 {
		return nil
	}
	return cpuset.FromMask(mask[:])
}

// Discover reads the CPUs under root/sys, keeping those that are online and in
// allowed. An empty root is "/", and an empty allowed is no restriction.
//
// It is on the path of every launch, so it reads each fact from only one of
// the CPUs that share it: about two files a core.
func Discover(root string, allowed cpuset.Set) (*Topology, error) {
	system := filepath.Join(rootDir(root), "sys/devices/system")
	r := cpuReader{dir: system + "/cpu/cpu"}
	r.all = r.cpus(system + "/cpu/online")
	if r.all.Empty() && rootDir(root) != "/" {
		r.all = r.listed(system+"/cpu", "cpu")
	}
	switch {
	case r.err != nil:
		return nil, r.err
	case r.all.Empty() && (allowed.Empty() || rootDir(root) != "/"):
		return nil, fmt.Errorf("%s/cpu/online is missing or names no CPU", system)
	case r.all.Empty(): // a container without sysfs
		r.all = allowed
	case !allowed.Empty() && !allowed.Intersects(r.all):
		return nil, fmt.Errorf("%s/cpu/online names CPUs %s, but we may use only %s", system, r.all, allowed)
	case !allowed.Empty():
		r.all = r.all.Intersect(allowed)
	}

	r.objects[Core] = r.groups("/topology/thread_siblings_list", "/topology/core_cpus_list")
	r.objects[Package] = r.groups("/topology/core_siblings_list", "/topology/package_cpus_list")
	r.numberPackages()
	r.lenient = true // Firmware and hypervisors get caches wrong, and a node can do without one.
	r.readCaches()
	r.lenient = false
	r.readNUMA(system + "/node")
	if r.err != nil {
		return nil, r.err
	}
	t, err := r.build(r.all)
	if err != nil {
		return nil, fmt.Errorf("%s/cpu: %w", system, err)
	}
	return t, nil
}

func rootDir(root string) string {
	if root == "" {
		return "/"
	}
	return filepath.Clean(root)
}

type cpuReader struct {
	sysfs
	draft
	dir string // a CPU's folder, less its number
	all cpuset.Set
}

func (r *cpuReader) path(cpu int, file string) string { return r.dir + strconv.Itoa(cpu) + file }

// listed returns the numbers N of a folder's entries that are named prefixN.
func (r *cpuReader) listed(dir, prefix string) cpuset.Set {
	var numbers []int
	for _, name := range names(dir) {
		if len(name) > len(prefix) && name[:len(prefix)] == prefix {
			if n, err := strconv.ParseUint(name[len(prefix):], 10, 16); err == nil {
				numbers = append(numbers, int(n))
			}
		}
	}
	return cpuset.Of(numbers...)
}

// groups divides the CPUs by a file, under any of its names, that lists a CPU's siblings.
func (r *cpuReader) groups(files ...string) []Object {
	var objects []Object
	for rest := r.all; !rest.Empty() && r.err == nil; {
		cpu := rest.First()
		var siblings cpuset.Set
		for _, file := range files {
			if siblings = r.cpus(r.path(cpu, file)); siblings.Empty() {
				continue
			}
			if !siblings.Has(cpu) {
				r.fail(r.path(cpu, file), fmt.Errorf("the list %s leaves out CPU %d itself", siblings, cpu))
				siblings = nil
				break
			}
			objects = append(objects, Object{CPUs: siblings.Intersect(rest)})
			break
		}
		rest = rest.Without(siblings.Union(cpuset.Of(cpu)))
	}
	return objects
}

// numberPackages reads the packages' ids, and groups CPUs by them where no file lists siblings.
func (r *cpuReader) numberPackages() {
	const file = "/topology/physical_package_id"
	for i := range r.objects[Package] {
		p := &r.objects[Package][i]
		p.ID = i
		if id, ok := r.number(r.path(p.CPUs.First(), file), maxID); ok {
			p.ID = int(id)
		}
	}
	if len(r.objects[Package]) > 0 {
		return
	}
	members := map[uint64][]int{}
	for cpu := range r.all.All() {
		if id, ok := r.number(r.path(cpu, file), maxID); ok {
			members[id] = append(members[id], cpu)
		}
	}
	for id, cpus := range members {
		r.objects[Package] = append(r.objects[Package], Object{CPUs: cpuset.Of(cpus...), ID: int(id)})
	}
}

// readCaches learns from the first CPU which index is which data cache. The
// kernel numbers them alike on all CPUs, though a small core may lack the last.
func (r *cpuReader) readCaches() {
	first := r.all.First()
	for index := 0; len(r.objects[L3]) == 0; index++ {
		dir := "/cache/index" + strconv.Itoa(index)
		depth, ok := r.number(r.path(first, dir+"/level"), 9)
		if !ok {
			return
		}
		l := L1 + 1 - Level(depth)
		if depth < 1 || depth > 3 || len(r.objects[l]) > 0 || l == L1 && r.text(r.path(first, dir+"/type")) == "Instruction" {
			continue
		}
		if r.lineSize == 0 {
			n, _ := r.number(r.path(first, dir+"/coherency_line_size"), maxLineSize)
			r.lineSize = int(n)
		}
		r.readCache(l, dir)
	}
}

func (r *cpuReader) readCache(l Level, dir string) {
	cores := r.objects[Core]
	list := dir + "/shared_cpu_list"
	if l == L1 && len(cores) > 0 && r.cpus(r.path(cores[0].CPUs.First(), list)).Intersect(r.all).Equal(cores[0].CPUs) {
		r.objects[l] = append(r.objects[l], cores...) // no processor mixes private and shared L1 caches
	} else {
		r.objects[l] = r.groups(list)
	}
	// Sizes decide nothing, so one is read for each run of inner caches that are shared alike.
	caches := r.objects[l]
	for i := range caches {
		if l != L3 && i > 0 && caches[i].CPUs.Count() == caches[i-1].CPUs.Count() {
			caches[i].Size = caches[i-1].Size
		} else {
			caches[i].Size, _ = r.number(r.path(caches[i].CPUs.First(), dir+"/size"), 1<<50)
		}
	}
}

// readNUMA leaves out how much memory each node has, which differs between like machines.
func (r *cpuReader) readNUMA(dir string) {
	online := r.cpus(dir + "/online")
	if online.Empty() {
		online = r.listed(dir, "node")
	}
	rest := r.all
	for id := range online.All() {
		cpus := r.cpus(dir + "/node" + strconv.Itoa(id) + "/cpulist")
		r.objects[NUMA] = append(r.objects[NUMA], Object{CPUs: cpus, ID: id})
		if rest = rest.Without(cpus); rest.Empty() {
			return // the others are memory without CPUs
		}
	}
}

// names lists a folder in order, or nothing if it cannot be read.
func names(dir string) []string {
	entries, _ := os.ReadDir(dir)
	list := make([]string, len(entries))
	for i, e := range entries {
		list[i] = e.Name()
	}
	return list
}
