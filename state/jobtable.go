package state

import (
	"cmp"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/goprte/goprte/internal/api"
	"github.com/goprte/goprte/internal/transport/wire"
	"github.com/goprte/goprte/state/internal/history"
	"github.com/goprte/goprte/state/internal/output"
)

// A jobTable names a DVM's jobs and finds them, live or ended.
type jobTable struct {
	// prefix and a job's id make its name, but job 1 is called first if that is not empty.
	prefix string
	first  string
	lastID wire.JobID
	live   map[wire.JobID]*job
	// recalled has the jobs of earlier DVMs that had other names.
	recalled map[string]wire.JobID
	// attempts has the first and the latest attempt of each job that may yet run again, once
	// they have ended. Tools know the job by those ids, so they must not be forgotten.
	attempts map[wire.JobID]*job
	ended    history.History[*job, *output.Flow[*call]]
}

func newJobTable(dvm, first string) jobTable {
	return jobTable{prefix: dvm + "@", first: first, live: map[wire.JobID]*job{}, attempts: map[wire.JobID]*job{}}
}

// add gives a job its id and name.
func (t *jobTable) add(j *job) {
	t.lastID++
	t.addAs(j, t.lastID)
}

func (t *jobTable) addAs(j *job, id wire.JobID) {
	j.id = id
	j.name = t.prefix + strconv.Itoa(int(j.id))
	if j.id == 1 {
		j.name = cmp.Or(t.first, j.name)
	}
	t.live[j.id] = j
}

// remember keeps what tools may ask about a job that has ended, and drops the rest.
func (t *jobTable) remember(j *job) {
	j.run, j.lineage, j.files = nil, nil, nil
	if j.retries() != nil {
		t.attempts[j.id] = j
	} else {
		t.retire(j)
	}
}

// retire leaves an ended job to the history.
func (t *jobTable) retire(j *job) {
	j.submission = nil
	delete(t.attempts, j.id)
	t.ended.Add(j.id, j)
	if j.group.flow.HasTail() && len(j.group.live) == 0 {
		t.ended.KeepTail(&j.group.flow)
	}
}

// shareOf returns a daemon's share of a job, or nil if it has none that is open.
func (t *jobTable) shareOf(id wire.JobID, d *daemon) *share {
	j := t.live[id]
	if j == nil || j.run == nil {
		return nil
	}
	if s := j.byVpid[d.Vpid]; s != nil && !s.done {
		return s
	}
	return nil
}

// number returns the number of a job that is given by that, or by its name.
func (t *jobTable) number(name string) wire.JobID {
	if name != "" && name == t.first {
		return 1
	}
	if id, recalled := t.recalled[name]; recalled {
		return id
	}
	number, _ := strconv.ParseUint(strings.TrimPrefix(name, t.prefix), 10, 32) // No job is 0.
	return wire.JobID(number)
}

// findLive returns the named job if it has not ended.
func (t *jobTable) findLive(name string) *job { return t.live[t.number(name)] }

// findReader returns the job that takes the input written to the named one, or nil.
func (t *jobTable) findReader(name string) *job {
	if j := t.attempts[t.number(name)]; j != nil {
		return j.latest()
	}
	return t.findLive(name)
}

func (t *jobTable) allLive() []*job { return inOrder(t.live) }

// findLabelled returns the job that its user has given that label: the one that is live,
// or else the latest. It returns nil if there is none.
func (t *jobTable) findLabelled(label string) (latest *job, err *api.Error) {
	var ids []string
	for _, j := range t.live {
		if j.label == label {
			latest = j
			ids = append(ids, j.name)
		}
	}
	if len(ids) > 1 {
		slices.Sort(ids)
		const format = "%d jobs that have not ended are called %s; give an id, such as %s"
		return nil, api.Errorf(api.CodeInvalid, format, len(ids), label, strings.Join(ids[:2], " or "))
	}
	for j := range t.ended.All() {
		if j.label == label && ids == nil && (latest == nil || j.id > latest.id) {
			latest = j
		}
	}
	return latest, nil
}

// find returns a job, live or remembered, given its id, its number or else its label.
func (t *jobTable) find(name string) (*job, *api.Error) {
	id := t.number(name)
	if j := cmp.Or(t.live[id], t.attempts[id], t.ended.Find(id)); j != nil {
		return j, nil
	}
	if name != "" {
		if j, err := t.findLabelled(name); j != nil || err != nil {
			return j, err
		}
	}
	if id != 0 && id <= t.lastID {
		const format = "job %s has ended, and only the last %d that did are remembered"
		return nil, api.Errorf(api.CodeNotFound, format, name, history.JobsKept)
	}
	return nil, api.Errorf(api.CodeNotFound, `job %s not found; "prtectl jobs" lists them`, name)
}

// findControlled finds a job that a tool may signal or stop. A job's tools may do that
// to the job itself and to those that descend from it.
func (t *jobTable) findControlled(by *tool, name string) (*job, *api.Error) {
	j, err := t.find(name)
	if err != nil {
		return nil, err
	}
	j = j.latest()
	if by.User || j.state == api.JobEnded || j.name == by.Name || slices.Contains(j.lineage, by.Name) {
		return j, nil
	}
	return nil, api.Errorf(api.CodeNoPermission, "no permission: job %s did not spawn job %s", by.Name, j.name)
}

// describe lists the jobs, live and remembered, as tools see them.
func (t *jobTable) describe() (infos []api.JobInfo) {
	jobs := slices.AppendSeq(slices.Collect(t.ended.All()), maps.Values(t.live))
	jobs = slices.AppendSeq(jobs, maps.Values(t.attempts))
	slices.SortFunc(jobs, func(a, b *job) int { return cmp.Compare(a.id, b.id) })
	for _, j := range jobs {
		infos = append(infos, j.describe())
	}
	return infos
}

// count fills in the numbers of jobs.
func (t *jobTable) count(s *api.Status) {
	for _, j := range t.live {
		if j.Waiting() {
			s.Waiting++
		}
	}
	s.Running = len(t.live) - s.Waiting
	s.Ended = t.ended.Total() + len(t.attempts)
}
