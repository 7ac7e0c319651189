package slurm

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/goprte/goprte/internal/batch"
	"github.com/goprte/goprte/internal/cpuset"
	"github.com/goprte/goprte/internal/hostlist"
	"github.com/goprte/goprte/internal/proc"
	"github.com/goprte/goprte/ras"
)

// NewGrower returns a Grower that asks for whole nodes with the partition,
// account, QOS and remaining time of parent. It runs nothing until it is used.
func NewGrower(parent *ras.Allocation) ras.Grower {
	g := &grower{parent: parent, name: "goprte-" + strings.ToLower(rand.Text()[:10]), held: map[string][]string{}}
	g.closed, g.close = context.WithCancelCause(context.Background())
	return g
}

type grower struct {
	parent *ras.Allocation
	// name begins that of each of its jobs, and of no others.
	name     string
	closed   context.Context
	close    context.CancelCauseFunc
	requests sync.WaitGroup

	mu sync.Mutex
	// held has the nodes of each job that was granted.
	held map[string][]string
	// lifeline is our end of the pipe on which watchdog waits.
	lifeline *os.File
	watchdog *proc.Process
	asked    int
}

// watch is the watchdog's script. It reads the name of each job that is about
// to be submitted. Its input ends if this process dies, however that happens,
// and it then cancels them all, granted or not.
const watch = `trap '' HUP INT TERM
while read -r name; do set -- "$@" "$name"; done
for name do scancel --name="$name"; done`

// environ is ours less the parent job's variables, which would otherwise shape
// the new job, and make scontrol leave scripts in the working directory.
func environ() []string {
	return batch.Without(os.Environ(), func(name string) bool {
		return batch.ShapesSlurmStep(name) || batch.Match(name, "SLURM_JOB*", "SLURM_STEP*", "SQUEUE_*", "SCANCEL_*", "SCONTROL_*")
	})
}

// begin registers a request, and returns the name for its job.
func (g *grower) begin() (string, error) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if err := context.Cause(g.closed); err != nil {
		return "", err
	}
	if g.watchdog == nil {
		r, w, err := os.Pipe()
		if err != nil {
			return "", err
		}
		defer r.Close()
		g.watchdog, err = proc.Start(&proc.Command{
			Path: "/bin/sh", Args: []string{"sh", "-c", watch, "goprte-slurm-watchdog"},
			Env: environ(), Dir: "/", Files: []*os.File{r}, Outlive: true,
		})
		if err != nil {
			w.Close()
			return "", err
		}
		g.lifeline = w
	}
	g.asked++
	name := fmt.Sprintf("%s-%d", g.name, g.asked)
	if _, err := fmt.Fprintln(g.lifeline, name); err != nil {
		return "", fmt.Errorf("the process that would cancel the job after a crash has gone: %w", err)
	}
	g.requests.Add(1)
	return name, nil
}

func (g *grower) Acquire(ctx context.Context, count int) (*ras.Allocation, error) {
	name, err := g.begin()
	if err != nil {
		return nil, err
	}
	defer g.requests.Done()
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	defer context.AfterFunc(g.closed, func() { cancel(context.Cause(g.closed)) })()

	alloc, err := g.submit(ctx, name, count)
	if err != nil {
		// The job may be pending or just granted, and its id unknown.
		_, undo := batch.Ask(context.WithoutCancel(ctx), environ(), "scancel", "--name="+name)
		return nil, errors.Join(fmt.Errorf("cannot get %d more nodes from Slurm: %w", count, err), undo)
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	for _, n := range alloc.Nodes {
		g.held[alloc.ID] = append(g.held[alloc.ID], n.Name)
	}
	return alloc, nil
}

func (g *grower) submit(ctx context.Context, name string, count int) (*ras.Allocation, error) {
	inherited, left, err := g.inherit(ctx)
	if err != nil {
		return nil, err
	}
	args := append([]string{"salloc", "--no-shell", "--exclusive", "--job-name=" + name, "--nodes=" + strconv.Itoa(count)}, inherited...)
	if left != "" {
		args = append(args, "--time="+left)
	}
	if _, err := proc.Run(ctx, &proc.Command{Args: args, Env: environ()}); err != nil {
		return nil, err
	}
	out, err := batch.Ask(ctx, environ(), "squeue", "--noheader", "--name="+name, "--states=RUNNING", "--format=%A")
	if err != nil {
		return nil, err
	}
	id := strings.TrimSpace(out)
	if id == "" {
		return nil, errors.New("salloc ended, but its job is not running")
	}
	if left != "" {
		// Take off the time spent in the queue. Failing that, the DVM's end
		// still ends the job.
		if _, left, err := g.inherit(ctx); err == nil && left != "" {
			_, _ = batch.Ask(ctx, environ(), "scontrol", "update", "JobId="+id, "TimeLimit="+left)
		}
	}
	if out, err = batch.Ask(ctx, environ(), "scontrol", "--details", "show", "job", id); err != nil {
		return nil, err
	}
	nodes, err := grants(out, id, max(1, g.parent.CPUsPerTask))
	return &ras.Allocation{Manager: "slurm", ID: id, Nodes: nodes, CPUsPerTask: g.parent.CPUsPerTask}, err
}

// inherit returns salloc's options for a job like the parent, and the time that
// the parent has left, if it has a limit.
func (g *grower) inherit(ctx context.Context) (options []string, left string, err error) {
	out, err := batch.Ask(ctx, environ(), "squeue", "--noheader", "--jobs="+g.parent.ID, "--format=%P|%a|%q|%L")
	if err != nil {
		return nil, "", err
	}
	first, _, _ := strings.Cut(strings.TrimSpace(out), "\n")
	fields := strings.Split(first, "|")
	if len(fields) != 4 {
		return nil, "", fmt.Errorf("squeue does not know job %s, in which this DVM runs", g.parent.ID)
	}
	for i, option := range []string{"--partition=", "--account=", "--qos="} {
		if fields[i] != "" && fields[i] != "(null)" {
			options = append(options, option+fields[i])
		}
	}
	switch left = fields[3]; {
	case !strings.Contains(left, ":"): // UNLIMITED and the like
		left = ""
	case strings.Trim(left, "0:-") == "": // which to salloc means no limit
		return nil, "", fmt.Errorf("job %s has no time left", g.parent.ID)
	}
	return options, left, nil
}

// grants reads the "Nodes=a[1-2] CPU_IDs=0-3" pairs that scontrol shows.
func grants(details, id string, cpusPerTask int) ([]ras.Grant, error) {
	var tally batch.Tally
	words := strings.Fields(details)
	for i := 1; i < len(words); i++ {
		list, isNodes := strings.CutPrefix(words[i-1], "Nodes=")
		ids, isCPUs := strings.CutPrefix(words[i], "CPU_IDs=")
		if !isNodes || !isCPUs {
			continue
		}
		nodes, err := hostlist.ExpandSlurm(list)
		cpus, err2 := cpuset.Parse(ids)
		if err := errors.Join(err, err2); err != nil {
			return nil, fmt.Errorf("cannot understand what scontrol shows for job %s: %w", id, err)
		}
		for _, node := range nodes {
			tally.Add(ras.Grant{Name: node, Slots: max(1, cpus.Count()/cpusPerTask), Job: id})
		}
	}
	if len(tally.Nodes) == 0 {
		return nil, fmt.Errorf("scontrol shows no nodes for job %s", id)
	}
	return tally.Nodes, nil
}

// Release holds the lock throughout, since each call names the survivors.
func (g *grower) Release(ctx context.Context, id string, nodes []string) error {
	g.mu.Lock()
	defer g.mu.Unlock()
	held, ours := g.held[id]
	if !ours {
		return fmt.Errorf("this DVM did not acquire Slurm job %s", id)
	}
	kept := slices.DeleteFunc(slices.Clone(held), func(node string) bool { return slices.Contains(nodes, node) })
	args := []string{"scancel", id}
	if len(kept) == len(held) {
		return nil
	} else if len(kept) > 0 {
		args = []string{"scontrol", "update", "JobId=" + id, "NodeList=" + hostlist.Compress(kept)}
	}
	if _, err := batch.Ask(ctx, environ(), args...); err != nil {
		return fmt.Errorf("cannot give %s back to Slurm: %w", hostlist.Compress(nodes), err)
	}
	if g.held[id] = kept; len(kept) == 0 {
		delete(g.held, id)
	}
	return nil
}

func (g *grower) Close() error {
	g.mu.Lock()
	g.close(errors.New("the DVM is ending"))
	g.mu.Unlock()
	g.requests.Wait()

	g.mu.Lock()
	defer g.mu.Unlock()
	if g.watchdog == nil {
		return nil
	}
	defer g.lifeline.Close()
	args := []string{"scancel"}
	for id := range g.held {
		args = append(args, id)
	}
	if len(args) > 1 {
		ctx, cancel := context.WithTimeout(context.Background(), 10*time.Second)
		defer cancel()
		if _, err := batch.Ask(ctx, environ(), args...); err != nil {
			// The watchdog is left to try once more.
			return fmt.Errorf("cannot give nodes back to Slurm; run %q: %w", strings.Join(args, " "), err)
		}
	}
	g.watchdog.Stop(0)
	clear(g.held)
	g.watchdog = nil
	return nil
}
