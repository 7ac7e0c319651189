package pmix

import (
	"errors"
	"slices"

	"github.com/goprte/goprte/internal/rank/pmix/pack"
	"github.com/goprte/goprte/internal/rank/store"
)

const (
	keyPsetName    = "pmix.pset.nm"
	keyPsetMembers = "pmix.pset.mems"
	// The standard makes this one an array, but programs expect the text that OpenPMIx's server gives.
	keyPsetNames = "pmix.pset.nms"
)

// psetsOf returns the names of a job's process sets, each once.
func psetsOf(j *store.Job) (names []string) {
	for _, app := range j.Spec.Apps {
		if app.Pset != "" && !slices.Contains(names, app.Pset) {
			names = append(names, app.Pset)
		}
	}
	return names
}

// psetMembers returns the ranks of a job's apps that are in a process set.
func psetMembers(j *store.Job, name string) (procs []pack.Proc) {
	first := 0
	for _, app := range j.Spec.Apps {
		if app.Pset != "" && app.Pset == name {
			for rank := first; rank < first+app.Procs; rank++ {
				procs = append(procs, pack.Proc{Namespace: j.Namespace, Rank: uint32(rank)})
			}
		}
		first += app.Procs
	}
	return procs
}

// psetKeys is what the description of an app says of its process set.
func psetKeys(j *store.Job, name string) pack.Infos {
	keys := pack.Infos{pack.KV(keyPsetName, pack.Text(name))}
	if j.Layout.Size <= maxRanksUpFront {
		keys = append(keys, pack.KV(keyPsetMembers, pack.ProcArray(psetMembers(j, name))))
	}
	return keys
}

// announcePsets tells a rank of its job's process sets. Their members grow with the
// job, so this waits until the rank has registered for the event.
func (c *conn) announcePsets() {
	for _, name := range psetsOf(c.job) {
		c.sendEvent(event{code: eventPsetDefined, source: procOf(c.self()), infos: pack.Infos{
			pack.KV(keyNonDefault, pack.Bool(true)),
			pack.KV(keyPsetName, pack.Text(name)),
			pack.KV(keyPsetMembers, pack.ProcArray(psetMembers(c.job, name))),
		}})
	}
}

// psetJobs returns the jobs whose process sets the peer sees: a rank its own
// job's, and a tool every job's.
func (c *conn) psetJobs() ([]*store.Job, error) {
	if c.job != nil {
		return []*store.Job{c.job}, nil
	}
	names, err := c.namespaces()
	described := make(chan *store.Job, len(names))
	var jobs []*store.Job
	for _, name := range names {
		c.node.Describe(name, func(j *store.Job) { described <- j })
		select {
		case j := <-described:
			if j != nil {
				jobs = append(jobs, j)
			}
		case <-c.ctx.Done():
			return nil, errors.Join(err, c.ctx.Err())
		}
	}
	return jobs, err
}

func (c *conn) psetNames() (names []string, err error) {
	jobs, err := c.psetJobs()
	for _, j := range jobs {
		for _, name := range psetsOf(j) {
			if !slices.Contains(names, name) {
				names = append(names, name)
			}
		}
	}
	return names, err
}

func askPsetMembers(c *conn, qualifiers pack.Infos) (pack.Value, error) {
	jobs, err := c.psetJobs()
	var procs []pack.Proc
	for _, j := range jobs {
		procs = append(procs, psetMembers(j, qualifiers.Text(keyPsetName))...)
	}
	if err == nil && len(procs) == 0 {
		err = errNoAnswer
	}
	return pack.ProcArray(procs), err
}
