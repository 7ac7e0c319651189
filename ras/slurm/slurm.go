// Package slurm reads a Slurm job's allocation from its variables, and gets
// more nodes as further jobs.
package slurm

import (
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/goprte/goprte/internal/launch/batchsys"
	"github.com/goprte/goprte/internal/resource/batchvars"
	"github.com/goprte/goprte/internal/resource/hostlist"
	"github.com/goprte/goprte/ras"
)

// Read returns the allocation of the enclosing job, or nil outside one. A node
// has a slot for each task that Slurm planned there. The nodes of a
// heterogeneous job have "LEADER+COMPONENT" as their Job, as squeue writes it.
func Read(getenv func(string) string) (*ras.Allocation, error) {
	job := component{getenv: getenv}
	id := batchvars.JobID(getenv, "slurm")
	if id == "" {
		return nil, nil
	}
	components := []component{job}
	if name, value := job.variable("SLURM_HET_SIZE", "SLURM_PACK_SIZE"); value != "" {
		size, err := batchsys.Count(value)
		if err != nil {
			return nil, batchsys.Malformed(name, value, err)
		}
		components = nil
		for i := range size {
			suffix := strings.TrimSuffix(name[len("SLURM"):], "SIZE") + "GROUP_" + strconv.Itoa(i)
			components = append(components, component{getenv, suffix, fmt.Sprintf("%s+%d", id, i)})
		}
	}

	alloc := &ras.Allocation{Manager: "slurm", ID: id, Self: getenv("SLURMD_NODENAME")}
	var tally batchsys.Tally
	for i, c := range components {
		cpus, err := c.cpusPerTask()
		if err != nil {
			return nil, err
		}
		if err := c.addNodes(&tally, cpus); err != nil {
			return nil, err
		}
		threads, err := c.threadsPerCore()
		if err != nil {
			return nil, err
		}
		if cpus == 1 {
			cpus = 0
			threads = 0
		}
		if i == 0 {
			alloc.CPUsPerTask = cpus
			alloc.ThreadsPerCore = threads
		}
		alloc.UnevenTasks = alloc.UnevenTasks || cpus != alloc.CPUsPerTask || threads != alloc.ThreadsPerCore
	}
	if alloc.UnevenTasks {
		alloc.CPUsPerTask = 0
		alloc.ThreadsPerCore = 0
	}
	alloc.Nodes = tally.Nodes
	return alloc, nil
}

// A component is an ordinary job, or one part of a heterogeneous one.
type component struct {
	getenv      func(string) string
	suffix, job string
}

// variable returns the first of the names that is set, else the first.
func (c component) variable(names ...string) (name, value string) {
	for _, name := range names {
		if value := c.getenv(name + c.suffix); value != "" {
			return name + c.suffix, value
		}
	}
	return names[0] + c.suffix, ""
}

func (c component) cpusPerTask() (int, error) { return c.count("SLURM_CPUS_PER_TASK", 1) }

// threadsPerCore is 0 if the job may use them all. srun would also follow a hint that
// the job's script has exported.
func (c component) threadsPerCore() (int, error) {
	otherwise := 0
	hint := c.getenv("SLURM_HINT")
	if hint == "nomultithread" || hint == "compute_bound" || hint == "memory_bound" {
		otherwise = 1
	}
	return c.count("SLURM_THREADS_PER_CORE", otherwise)
}

func (c component) count(variable string, otherwise int) (int, error) {
	name, value := c.variable(variable)
	if value == "" {
		return otherwise, nil
	}
	n, err := batchsys.Count(value)
	if err != nil {
		return 0, batchsys.Malformed(name, value, err)
	}
	return n, nil
}

func (c component) addNodes(tally *batchsys.Tally, cpusPerTask int) error {
	listName, list := c.variable("SLURM_JOB_NODELIST", "SLURM_NODELIST")
	if list == "" {
		return fmt.Errorf("this looks like a Slurm job, but the variable %s is not set; "+
			"to ignore Slurm, give --prtemca ras ^slurm", listName)
	}
	nodes, err := hostlist.ExpandSlurm(list)
	if err == nil && len(nodes) == 0 {
		err = errors.New("it names no node")
	}
	if err != nil {
		return batchsys.Malformed(listName, list, err)
	}

	// Inside a step the task counts are the step's. If that leaves out nodes,
	// the job's CPUs are all that is left to go by.
	name, value := c.variable("SLURM_TASKS_PER_NODE")
	_, stepList := c.variable("SLURM_STEP_NODELIST")
	counts, err := perNode(value)
	each := 1
	if value == "" || err == nil && stepList != "" && len(counts) != len(nodes) {
		if cpusName, cpus := c.variable("SLURM_JOB_CPUS_PER_NODE"); cpus != "" {
			name, value, each = cpusName, cpus, cpusPerTask
			counts, err = perNode(value)
		}
	}
	if value == "" {
		return fmt.Errorf("the variable %s is not set, so the slots of the Slurm job's nodes are unknown", name)
	}
	if err == nil && len(counts) != len(nodes) {
		err = fmt.Errorf("it has counts for %d nodes, but %s has %d", len(counts), listName, len(nodes))
	}
	if err != nil {
		return batchsys.Malformed(name, value, err)
	}
	for i, node := range nodes {
		tally.Add(ras.Grant{Name: node, Slots: max(1, counts[i]/each), Job: c.job})
	}
	return nil
}

// perNode expands counts such as "2(x3),1".
func perNode(text string) ([]int, error) {
	var counts []int
	for item := range strings.SplitSeq(text, ",") {
		number, times, repeats := strings.Cut(item, "(x")
		times, closed := strings.CutSuffix(times, ")")
		if !repeats {
			times = "1"
		}
		count, err := batchsys.Count(number)
		n, err2 := batchsys.Count(times)
		if err != nil || err2 != nil || repeats != closed {
			return nil, fmt.Errorf("%.40q is not a count such as 4 or 2(x3)", item)
		}
		if len(counts)+n > hostlist.MaxHosts {
			return nil, fmt.Errorf("it has counts for more than %d nodes", hostlist.MaxHosts)
		}
		for range n {
			counts = append(counts, count)
		}
	}
	return counts, nil
}
