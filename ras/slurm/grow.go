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

	"github.com/goprte/goprte/internal/launch/batchsys"
	"github.com/goprte/goprte/internal/proc"
	"github.com/goprte/goprte/internal/resource/batchvars"
	"github.com/goprte/goprte/internal/resource/cpuset"
	"github.com/goprte/goprte/internal/resource/hostlist"
	"github.com/goprte/goprte/ras"
)

// NewGrower returns a Grower that asks for whole nodes with the partition,
// account, QOS and remaining time of parent. It runs nothing until it is used.
func NewGrower(parent *ras.Allocation) ras.Grower {
	g := &grower{parent: parent, name: "goprte-" + strings.ToLower(rand.Text()[:10]), held: map[string]*job{}}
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
	// held has the jobs that were granted, by id.
	held map[string]*job
	// watchdog knows the name of every job, granted or not.
	watchdog *batchsys.Watchdog
	asked    int
}

// A job is one that was granted.
type job struct {
	size   int      // the nodes that Slurm counts in it
	wanted []string // those of them that have not been released
}

// environ is ours less the parent job's variables, which would otherwise shape
// the new job, and make scontrol leave scripts in the working directory.
func environ() []string {
	return batchsys.Without(os.Environ(), func(name string) bool {
		return batchvars.ShapesSlurmStep(name) ||
			batchvars.Match(name, "SLURM_JOB*", "SLURM_STEP*", "SINFO_*", "SQUEUE_*", "SCANCEL_*", "SCONTROL_*")
	})
}

// query runs squeue or scontrol, and has it show the jobs of hidden partitions too.
func query(ctx context.Context, command string, args ...string) (string, error) {
	return batchsys.Ask(ctx, environ(), append([]string{command, "--all"}, args...)...)
}

// begin registers a request, and returns the name for its job.
func (g *grower) begin() (string, error) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if err := context.Cause(g.closed); err != nil {
		return "", err
	}
	if g.watchdog == nil {
		var err error
		if g.watchdog, err = batchsys.NewWatchdog(`scancel --name="$thing"`, environ()); err != nil {
			return "", err
		}
	}
	g.asked++
	name := fmt.Sprintf("%s-%d", g.name, g.asked)
	if err := g.watchdog.Register(name); err != nil {
		return "", err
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
		_, undo := batchsys.Ask(context.WithoutCancel(ctx), environ(), "scancel", "--name="+name)
		return nil, errors.Join(fmt.Errorf("cannot get %d more nodes from Slurm: %w", count, err), undo)
	}
	j := &job{size: len(alloc.Nodes)}
	for _, n := range alloc.Nodes {
		j.wanted = append(j.wanted, n.Name)
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	g.held[alloc.ID] = j
	return alloc, nil
}

func (g *grower) submit(ctx context.Context, name string, count int) (*ras.Allocation, error) {
	like, err := g.terms(ctx)
	if err != nil {
		return nil, err
	}
	if err := g.checkRoom(ctx, like.partition, count); err != nil {
		return nil, err
	}
	args := []string{
		"salloc", "--no-shell", "--exclusive", "--no-kill", "--job-name=" + name, "--nodes=" + strconv.Itoa(count),
	}
	inherited := []string{
		"--partition=" + like.partition, "--account=" + like.account, "--qos=" + like.qos, "--time=" + like.left,
	}
	for _, option := range inherited {
		if !strings.HasSuffix(option, "=") {
			args = append(args, option)
		}
	}
	if _, err := proc.Run(ctx, &proc.Command{Args: args, Env: environ()}); err != nil {
		return nil, err
	}
	out, err := query(ctx, "squeue", "--noheader", "--name="+name, "--states=RUNNING", "--format=%A")
	if err != nil {
		return nil, err
	}
	id := strings.TrimSpace(out)
	if id == "" {
		return nil, errors.New("salloc ended, but its job is not running")
	}
	if like.left != "" {
		// Take off the time spent in the queue. Failing that, the DVM's end
		// still ends the job.
		if now, err := g.terms(ctx); err == nil && now.left != "" {
			_, _ = batchsys.Ask(ctx, environ(), "scontrol", "update", "JobId="+id, "TimeLimit="+now.left)
		}
	}
	if out, err = query(ctx, "scontrol", "--details", "show", "job", id); err != nil {
		return nil, err
	}
	nodes, err := grants(out, id, max(1, g.parent.CPUsPerTask))
	return &ras.Allocation{Manager: "slurm", ID: id, Nodes: nodes, CPUsPerTask: g.parent.CPUsPerTask}, err
}

// terms are what a new job takes over from the parent. Each may be empty.
type terms struct{ partition, account, qos, left string }

func (g *grower) terms(ctx context.Context) (terms, error) {
	out, err := query(ctx, "squeue", "--noheader", "--jobs="+g.parent.ID, "--format=%P|%a|%q|%L")
	if err != nil {
		return terms{}, err
	}
	first, _, _ := strings.Cut(strings.TrimSpace(out), "\n")
	fields := strings.Split(strings.ReplaceAll(first, "(null)", ""), "|")
	if len(fields) != 4 {
		return terms{}, fmt.Errorf("squeue does not know job %s, in which this DVM runs", g.parent.ID)
	}
	t := terms{fields[0], fields[1], fields[2], fields[3]}
	switch {
	case !strings.Contains(t.left, ":"): // UNLIMITED and the like
		t.left = ""
	case strings.Trim(t.left, "0:-") == "": // which to salloc means no limit
		return t, fmt.Errorf("job %s has no time left", g.parent.ID)
	}
	return t, nil
}

// checkRoom refuses a request that Slurm would keep waiting for as long as this
// DVM lives. Where sinfo does not say, Slurm is left to judge.
func (g *grower) checkRoom(ctx context.Context, partition string, count int) error {
	out, _ := batchsys.Ask(ctx, environ(), "sinfo", "--noheader", "--Node", "--partition="+partition, "--format=%N")
	others := map[string]bool{}
	for node := range strings.FieldsSeq(out) {
		others[node] = true
	}
	if len(others) == 0 {
		return nil
	}
	for _, n := range g.parent.Nodes {
		delete(others, n.Name)
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	for _, j := range g.held {
		for _, node := range j.wanted {
			delete(others, node)
		}
	}
	if len(others) < count {
		return fmt.Errorf("the partition %s has only %d besides ours", partition, len(others))
	}
	return nil
}

// grants reads the "Nodes=a[1-2] CPU_IDs=0-3" pairs that scontrol shows.
func grants(details, id string, cpusPerTask int) ([]ras.Grant, error) {
	var tally batchsys.Tally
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

// releaseDelay is how long a release waits for others of the same job. Nodes that leave
// together then cost one call, and usually a plain scancel rather than a resize.
const releaseDelay = 250 * time.Millisecond

func (g *grower) Release(ctx context.Context, id string, nodes []string) error {
	g.mu.Lock()
	j := g.held[id]
	if j != nil {
		j.wanted = slices.DeleteFunc(j.wanted, func(node string) bool { return slices.Contains(nodes, node) })
	}
	g.mu.Unlock()
	if j == nil {
		return fmt.Errorf("this DVM holds no Slurm job %s", id)
	}
	select {
	case <-time.After(releaseDelay):
	case <-ctx.Done():
	}

	// The lock is held throughout, since each call names the survivors.
	g.mu.Lock()
	defer g.mu.Unlock()
	if j.size == len(j.wanted) {
		return nil
	}
	args := []string{"scancel", id}
	if len(j.wanted) > 0 {
		args = []string{"scontrol", "update", "JobId=" + id, "NodeList=" + hostlist.Compress(j.wanted)}
	}
	if _, err := batchsys.Ask(ctx, environ(), args...); err != nil {
		return fmt.Errorf("cannot give %s back to Slurm: %w", hostlist.Compress(nodes), err)
	}
	if j.size = len(j.wanted); j.size == 0 {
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
	args := []string{"scancel"}
	for id := range g.held {
		args = append(args, id)
	}
	if len(args) > 1 {
		ctx, cancel := context.WithTimeout(context.Background(), 10*time.Second)
		defer cancel()
		if _, err := batchsys.Ask(ctx, environ(), args...); err != nil {
			g.watchdog.Trigger() // to try once more
			return fmt.Errorf("cannot give nodes back to Slurm; run %q: %w", strings.Join(args, " "), err)
		}
	}
	g.watchdog.Cancel()
	clear(g.held)
	g.watchdog = nil
	return nil
}
