package state

import (
	"cmp"
	"slices"
	"strings"

	"github.com/goprte/goprte/internal/api"
	"github.com/goprte/goprte/internal/calltree"
	"github.com/goprte/goprte/internal/resource/hostlist"
	"github.com/goprte/goprte/internal/resource/idset"
	"github.com/goprte/goprte/internal/transport/wire"
	"github.com/goprte/goprte/state/internal/timers"
)

// A stackPoll asks the tree where a job's ranks are. It gets one answer, already merged.
type stackPoll struct {
	id  uint64
	job *job
	// shares has all of the job's, in the order of their ranks' positions. The first
	// asked of those positions were asked about, and the rest had ended.
	shares      []*wire.Share
	asked, size int
	timer       *timers.Timer
	// call is the request to answer. It is nil if the job is to fail, for reason.
	call   *call
	reason string
}

// stacksTimeout ends a poll that even the controller's own daemon has not answered.
type stacksTimeout struct{ poll *stackPoll }

func (stacksTimeout) timeout() {}

func (m *Machine) showStacks(c *call, r *wire.ShowStacks) *api.Error {
	j, err := m.jobs.findOrOnly(r.Job)
	switch {
	case err != nil:
		return err
	case j.state == api.JobEnded:
		return api.Errorf(api.CodeNotFound, "job %s has ended, so it has no stacks", j.name)
	case j.run == nil:
		return api.Errorf(api.CodeNotFound, "job %s has no stacks yet: it is waiting for %s", j.name, j.waitsFor)
	}
	m.pollStacks(&stackPoll{job: j, call: c}, r.Options)
	return nil
}

// findOrOnly takes no name to mean the only job that has ranks. That saves the tool a question,
// for which a daemon among hundreds of spinning ranks would wait its turn.
func (t *jobTable) findOrOnly(name string) (*job, *api.Error) {
	if name != "" {
		return t.find(name)
	}
	var launched []*job
	for _, j := range t.live {
		if j.run != nil {
			launched = append(launched, j)
		}
	}
	if len(launched) != 1 {
		return nil, api.Errorf(api.CodeInvalid, "%d jobs are running, so one must be named", len(launched))
	}
	return launched[0], nil
}

// failWithStacks ends a launched job that has hung. It gathers the ranks' stacks, and then
// fails the job as having timed out, with a message of the reason and the stacks.
func (m *Machine) failWithStacks(j *job, reason string) {
	for _, p := range m.stackPolls {
		if p.job == j && p.call == nil {
			return
		}
	}
	j.err = cmp.Or(j.err, api.Errorf(api.CodeTimeout, "%s", reason))
	if j.state == api.JobStopping { // Its ranks are no longer where they hung.
		hurry(&m.out, j.affected())
		return
	}
	m.pollStacks(&stackPoll{job: j, reason: reason}, api.StackOptions{})
}

func (m *Machine) pollStacks(p *stackPoll, options api.StackOptions) {
	p.id = m.next()
	subtree := p.appendSubtree(nil, m.tree.Root())
	p.asked = p.size
	for _, s := range p.job.shares {
		if s.done {
			p.add(s)
		}
	}
	m.stackPolls[p.id] = p
	p.timer = m.after(wire.StacksTimeout(subtree[0].Height+1), stacksTimeout{p})
	m.out.send(0, &wire.AskStacks{Question: p.id, Job: p.job.id, Options: options, Subtree: subtree})
}

// add gives a share's ranks the next positions.
func (p *stackPoll) add(s *share) {
	p.shares = append(p.shares, s.Share)
	p.size += s.Count()
}

// appendSubtree lists a daemon, and those below it that lead to the job's ranks.
func (p *stackPoll) appendSubtree(list []wire.Asked, d *daemon) []wire.Asked {
	top := len(list)
	list = append(list, wire.Asked{Vpid: d.Vpid, First: p.size})
	if s := p.job.byVpid[d.Vpid]; s != nil && !s.done {
		list[top].Count = s.Count()
		p.add(s)
	}
	for _, child := range d.Children() {
		next, before := len(list), p.size
		list = p.appendSubtree(list, child)
		if p.size == before {
			list = list[:next]
		} else {
			list[top].Height = max(list[top].Height, 1+list[next].Height)
		}
	}
	list[top].Below = len(list) - top - 1
	return list
}

// closeStackPoll acts on a poll's answer. p is nil if that comes too late.
func (m *Machine) closeStackPoll(p *stackPoll, classes []wire.StackClass) {
	if p == nil {
		return
	}
	m.timers.Stop(p.timer)
	delete(m.stackPolls, p.id)
	j := p.job
	if p.call != nil {
		m.out.finish(p.call, &wire.Facts{Stacks: p.describe(classes)})
		return
	}
	if j.state == api.JobEnded {
		return
	}
	if !strings.HasPrefix(j.err.Message, p.reason) { // It has outlived a failure, whose status it keeps.
		j.explain(p.reason)
	}
	j.explain(calltree.Draw(p.describe(classes))...)
	m.stopHung(j)
}

// describe turns positions back into ranks and nodes, and accounts for those that are in
// no class. The result is in the order of the lowest ranks.
func (p *stackPoll) describe(classes []wire.StackClass) []api.Stack {
	type place struct{ rank, share int }
	places := make([]place, 0, p.size)
	for i, s := range p.shares {
		for _, rank := range s.Ranks() {
			places = append(places, place{rank, i})
		}
	}
	type ranked struct {
		api.Stack
		lowest int
	}
	var all []ranked
	for _, c := range wire.MergeStacks(slices.Concat(classes, p.missingFrom(classes))) {
		var ranks []int
		var nodes []string
		for position := range c.Each() {
			at := places[position]
			ranks = append(ranks, at.rank)
			if node := p.shares[at.share].Node; len(nodes) == 0 || nodes[len(nodes)-1] != node {
				nodes = append(nodes, node)
			}
		}
		slices.SortFunc(nodes, func(a, b string) int { return cmp.Or(len(a)-len(b), strings.Compare(a, b)) })
		set := idset.Of(ranks...)
		all = append(all, ranked{lowest: set[0], Stack: api.Stack{
			Ranks: set.String(), Frames: append([]string{}, c.Frames...), Lines: c.Lines,
			Nodes: hostlist.Compress(nodes), Note: c.Note,
		}})
	}
	slices.SortStableFunc(all, func(a, b ranked) int { return cmp.Compare(a.lowest, b.lowest) })
	stacks := make([]api.Stack, len(all))
	for i := range all {
		stacks[i] = all[i].Stack
	}
	return stacks
}

// missingFrom returns the classes of the ranks whose nodes were silent, or were not asked.
func (p *stackPoll) missingFrom(classes []wire.StackClass) []wire.StackClass {
	answered := make([]bool, p.asked)
	for _, c := range classes {
		for position := range c.Each() {
			answered[position] = true
		}
	}
	silent := wire.StackClass{Note: "no answer from the node"}
	for position := range answered {
		if !answered[position] {
			silent.Add(position)
		}
	}
	ended := wire.StackClass{Note: wire.NoteEnded}
	for position := p.asked; position < p.size; position++ {
		ended.Add(position)
	}
	return []wire.StackClass{silent, ended}
}
