package state

import (
	"cmp"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/goprte/goprte/internal/api"
	"github.com/goprte/goprte/internal/resource/features"
	"github.com/goprte/goprte/internal/resource/hostfile"
	"github.com/goprte/goprte/internal/resource/place"
	"github.com/goprte/goprte/internal/transport/wire"
)

// spawn vets a job, names it, and commits it: to its nodes, to the queue, or to
// the growth that it asks for.
func (m *Machine) spawn(c *call, spec *api.Spec) *api.Error {
	if err := vetSpec(spec); err != nil {
		return err
	}
	parent := m.live(c.tool.Name)
	if parent == nil && !c.tool.User {
		return api.Errorf(api.CodeNoPermission, "no permission: this tool belongs to job %s, which is not running", c.tool.Name)
	}
	if (spec.Joined || spec.Within) && (parent == nil || parent.run == nil || parent.state == api.JobStopping) {
		return api.Errorf(api.CodeInvalid, "only a running job can spawn a job that joins it or runs within it")
	}
	j := &job{state: api.JobWaiting, wish: &wish{spec: spec, accepted: m.now}}
	if spec.Within {
		j.host = parent
	}
	if j.request.Default = m.Policy; spec.Joined {
		j.request.Default = parent.request.Apps[0].Policy.ForChildren(parent.request.Default)
	}
	vet := func() *api.Error { return cmp.Or(m.vetPlacement(j), m.vetTargets(j, c.tool, parent)) }
	if err := harmless(vet); err != nil {
		return err
	}
	hosts, err := m.additions(api.Change{Hosts: spec.AddHosts, Activate: spec.Activate})
	if err != nil {
		return err
	}
	var v verdict
	if len(hosts) == 0 {
		if v = m.considerNew(j); v.refusal != nil {
			return v.refusal
		}
	}

	m.accept(j, c, parent)
	if len(hosts) == 0 {
		m.act(j, v)
		return nil
	}
	m.wait(j, "the nodes that it adds")
	into := j.targets
	m.bringIn(hosts, "", func(brought []*node, err *api.Error) {
		if m.announce(err); err == nil && len(into) > 0 {
			err = m.enlist(into[0], nil, brought)
		}
		if err != nil {
			m.fail(j, err)
		} else if j.state == api.JobWaiting {
			m.enqueue(j)
			m.roomChanged = true
		}
	})
	return nil
}

// vetSpec checks what does not depend on the DVM.
func vetSpec(spec *api.Spec) *api.Error {
	if spec == nil || len(spec.Apps) == 0 {
		return api.Errorf(api.CodeInvalid, "the job has no program to run")
	}
	hasNUL := func(s string) bool { return strings.Contains(s, "\x00") }
	for _, app := range spec.Apps {
		switch {
		case len(app.Command) == 0 || app.Command[0] == "":
			return api.Errorf(api.CodeInvalid, "the job has no program to run")
		case app.Procs < 0 || app.PerNode < 0:
			return api.Errorf(api.CodeInvalid, "%s: the number of ranks cannot be negative", app.Command[0])
		case slices.ContainsFunc(app.Command, hasNUL):
			return api.Errorf(api.CodeInvalid, "%q: an argument cannot hold a NUL byte", app.Command[0])
		}
	}
	for _, file := range spec.Preload {
		if file.Name == "" || file.Name == "." || file.Name == ".." {
			return api.Errorf(api.CodeInvalid, "%q is no name for a preloaded file", file.Name)
		}
		if file.Path != "" && !filepath.IsLocal(file.Path) {
			return api.Errorf(api.CodeInvalid, "the path %q of a preloaded file leaves the working directory", file.Path)
		}
	}
	switch {
	case spec.Timeout < 0 || spec.SpawnTimeout < 0 || spec.MaxRestarts < 0 || spec.StdinRank < 0:
		return api.Errorf(api.CodeInvalid, "a timeout, a rank or a number of restarts cannot be negative")
	case spec.Output.File != "" && spec.Output.Dir != "":
		return api.Errorf(api.CodeInvalid, "output can go to files or to a folder, but not to both")
	}
	return nil
}

func (m *Machine) vetPlacement(j *job) *api.Error {
	j.request.Exclusive = j.spec.Queue
	for _, app := range j.spec.Apps {
		policy, err := place.ParsePolicy(app.MapBy, app.RankBy, app.BindTo, app.MapFile.Name, app.MapFile.Data)
		if err != nil {
			return invalid(err)
		}
		hosts, err := api.SelectHosts(app.Hosts)
		if err != nil {
			return invalid(err)
		}
		j.request.Apps = append(j.request.Apps, place.App{Procs: app.Procs, Hosts: hosts, Policy: policy, PerNode: app.PerNode})
		j.byDevice = j.byDevice || policy.NeedsDevices()
		j.chosePlacement = j.chosePlacement || app.MapBy != "" || app.BindTo != "" || app.PerNode != 0
	}
	if j.spec.Constraint != "" {
		var err error
		if j.constraint, err = features.Compile(j.spec.Constraint, m.Settings.Features, m.User); err != nil {
			return invalid(err)
		}
	}
	return nil
}

// vetTargets finds the reservations that a job runs in: all that it names or,
// if it names none, those of the job that spawns it.
func (m *Machine) vetTargets(j *job, by *tool, parent *job) *api.Error {
	if len(j.spec.Targets) == 0 {
		if parent != nil {
			j.targets = slices.DeleteFunc(slices.Clone(parent.targets), m.hasEnded)
		}
		j.inPool = len(j.targets) == 0 || parent.inPool
		return nil
	}
	for _, target := range j.spec.Targets {
		if target.Default {
			j.inPool = true
			continue
		}
		r, err := m.book.Find(by.Requester, target)
		if err != nil {
			return err
		}
		if !slices.Contains(j.targets, r) {
			j.targets = append(j.targets, r)
		}
	}
	return nil
}

// accept names a job, and only then grants it what it targets.
func (m *Machine) accept(j *job, c *call, parent *job) {
	m.lastJob++
	j.id, j.name = m.lastJob, m.Status.Name+"@"+strconv.Itoa(int(m.lastJob))
	j.label, j.command = j.spec.Name, j.spec.Apps[0].Command
	for _, app := range j.spec.Apps {
		j.size += app.Procs
	}
	m.jobs[j.id] = j

	j.family = &family{head: j, separate: j.spec.SeparateChildren}
	if parent == nil {
		j.files = c.tool.files.join()
	} else {
		j.parent, j.lineage, j.files = parent.name, parent.lineage, parent.files.join()
		if j.spec.Joined {
			j.family = parent.family
		}
		if j.spec.Within {
			parent.helpers = append(parent.helpers, j)
		}
	}
	j.family.live = append(j.family.live, j)
	j.lineage = m.book.JobStarted(j.name, c.tool.Requester, j.lineage, j.targets)

	m.notify(c, &wire.Accepted{Job: j.name})
	detached := j.spec.Detach || j.spec.Joined
	m.addFollower(c, j, !detached, !detached)
	if limit := j.spec.SpawnTimeout; limit > 0 {
		j.spawnTimeout = m.after(limit, func() {
			m.fail(j, api.Errorf(api.CodeTimeout, "the job did not start within %v; it waited for %s", limit, j.launchWaitsFor()))
		})
	}
}

// launchWaitsFor says what keeps a job from being launched.
func (j *job) launchWaitsFor() string {
	if j.run != nil {
		for _, s := range j.shares {
			if !s.started {
				return "its ranks on " + s.node.Name
			}
		}
	}
	return j.waitsFor
}

// selection returns an app's hosts as placement is to see them: under names
// that it knows, and less those that a job passes over without complaint.
// It fails if a host is one that the job cannot have now.
func (m *Machine) selection(j *job, hosts []hostfile.Entry, reach *reach) ([]hostfile.Entry, *api.Error) {
	var kept []hostfile.Entry
	wanted, left := false, false
	for _, e := range hosts {
		wanted = wanted || !e.Exclude
		if all := m.pool.All(); e.Relative == hostfile.Nth && e.Index < len(all) && len(j.targets) == 0 {
			e.Relative, e.Name = hostfile.Named, all[e.Index].Name // It counts nodes that are not offered too.
		}
		if n, found := m.pool.Find(e.Name); found && e.Relative == hostfile.Named {
			if !slices.Contains(n.Aliases, e.Name) {
				e.Name = n.Name
			}
			if !reach.offers(n) {
				if e.Exclude || n.Excluded || reach.withinScope(n) {
					continue
				}
				return nil, m.whyNot(j, n)
			}
		} else if e.Relative == hostfile.Named && !e.Exclude && m.Settings.Purpose == wire.Persistent && !m.Closed {
			return nil, api.Errorf(api.CodeNotFound, "%s: node %s is not in this DVM; --add-host %[2]s brings it in", e.Where(), e.Name)
		}
		kept, left = append(kept, e), left || !e.Exclude
	}
	if wanted && !left {
		return nil, api.Errorf(api.CodeNoRoom, "every host that the job names is excluded or lacks its features")
	}
	return kept, nil
}

// whyNot says why a job cannot have a node that it names.
func (m *Machine) whyNot(j *job, n *node) *api.Error {
	state, reason := n.state()
	switch holder := m.book.Holder(n.Name); {
	case !m.inScope(j, n) && holder != nil:
		return api.Errorf(api.CodeNoPermission, "no permission: node %s is in reservation %s, which the job does not target; see --alloc-id", n.Name, holder.ID)
	case !m.inScope(j, n):
		return api.Errorf(api.CodeNoRoom, "node %s is not in the reservation that the job targets", n.Name)
	case state == api.NodeInactive && reason == "":
		return api.Errorf(api.CodeNoRoom, "node %s has no daemon; start one with --activate %[1]s", n.Name)
	case state == api.NodeUp:
		return api.Errorf(api.CodeNoRoom, "node %s is held for a job that is changing its features", n.Name)
	}
	return api.Errorf(api.CodeNoRoom, "node %s is %s: %s", n.Name, state, reason)
}
