package pmix

import (
	"cmp"
	"slices"

	"github.com/goprte/goprte/internal/api"
	"github.com/goprte/goprte/internal/rank/pmix/pack"
	"github.com/goprte/goprte/internal/rank/store"
	"github.com/goprte/goprte/internal/transport/wire"
)

const (
	keyStopOnExec = "pmix.dbg.exec"
	keyStopInInit = "pmix.dbg.init"
	keyStopInApp  = "pmix.dbg.notify"
	keyTarget     = "pmix.dbg.tgt"
	keyTargetJob  = "pmix.dbg.job" // what keyTarget was before PMIx 4

	// breakpointVar names to a rank the one place at which it is to stop.
	breakpointVar = "PMIX_BREAKPOINT"
)

// debugInfo applies a spawn's directives on holding ranks, and on running beside others.
func (t *translation) debugInfo(app *api.App, info pack.Info) error {
	number, _ := info.Value.Int()
	switch info.Key {
	case keyStopOnExec:
		t.hold(api.HoldAtExec, info.Value)
	case keyStopInInit:
		t.hold(api.HoldInInit, info.Value)
	case keyStopInApp:
		t.hold(api.HoldInApp, info.Value)
		setBreakpoint(app, info.Value.Text())
	case "pmix.brkpnt":
		setBreakpoint(app, info.Value.Text())
	case "pmix.debugger", "pmix.spwn.tool":
		app.Debugger = info.Value.Bool()
	case keyTarget, keyTargetJob, "pmix.colproc":
		procs := info.Value.Procs()
		if job := info.Value.Text(); job != "" {
			procs = []pack.Proc{wholeJob(job)}
		}
		t.colocation().Ranks = jobRanks(procs)
	case "pmix.dbg.dpnd":
		app.Debugger = true
		fallthrough
	case "pmix.colnum.node":
		t.colocation().PerNode = int(number)
	case "pmix.dbg.dpproc":
		app.Debugger = true
		fallthrough
	case "pmix.colnum.proc":
		t.colocation().PerRank = int(number)
	case "pmix.cospawn", "pmix.req.tool": // The rest of the request says as much.
	default:
		return errUnknownKey
	}
	return nil
}

// hold takes a boolean, or from older tools the ranks to hold, which are then all.
func (t *translation) hold(where api.Hold, v pack.Value) {
	if v.Type != pack.TypeBool || v.Bool() {
		t.Spec.Hold = where
	}
}

func setBreakpoint(app *api.App, name string) {
	if name != "" {
		app.Env = append(app.Env, api.EnvEdit{Name: breakpointVar, Value: name})
	}
}

func (t *translation) colocation() *api.Colocation {
	t.Spec.Beside = cmp.Or(t.Spec.Beside, &api.Colocation{})
	return t.Spec.Beside
}

// jobRanks gathers processes by job, in the order of the jobs' first mention.
func jobRanks(procs []pack.Proc) (list []api.JobRanks) {
	for _, p := range procs {
		i := slices.IndexFunc(list, func(r api.JobRanks) bool { return r.Job == p.Namespace })
		if i < 0 {
			i = len(list)
			list = append(list, api.JobRanks{Job: p.Namespace})
		} else if list[i].Ranks == nil {
			continue
		}
		if p.Rank > pack.MaxRank {
			list[i].Ranks = nil
		} else {
			list[i].Ranks = append(list[i].Ranks, int(p.Rank))
		}
	}
	return list
}

// debugged returns the ranks whose debugger's daemons a job is, if any.
func debugged(j *store.Job) []api.JobRanks {
	if j == nil || j.Spec.Beside == nil || !j.Spec.Apps[0].Debugger {
		return nil
	}
	return j.Spec.Beside.Ranks
}

// debugKeys tells ranks to stop, and daemons what they debug. The other ways to stop are
// kept from the library, which would wait by itself as well.
func debugKeys(j *store.Job) (keys pack.Infos) {
	if j.Spec.Hold == api.HoldInApp {
		keys = append(keys, pack.KV(keyStopInApp, pack.Bool(true)))
	}
	if targets := debugged(j); targets != nil {
		target := wholeJob(targets[0].Job)
		if len(targets[0].Ranks) == 1 {
			target.Rank = uint32(targets[0].Ranks[0])
		}
		keys = append(keys, pack.KV(keyTarget, pack.ProcValue(target)), pack.KV(keyTargetJob, pack.Text(target.Namespace)))
	}
	return keys
}

// readyInfos completes the event that a job is held. Some debuggers wait for it to be about
// the job, and others about the server. Libraries match by the last of the keys that say.
func (c *conn) readyInfos(job string) pack.Infos {
	return pack.Infos{
		pack.KV("pmix.nspace", pack.Text(job)),
		pack.KV(keyAllAffected, pack.ProcArray([]pack.Proc{wholeJob(job), procOf(c.self())})),
	}
}

// forgetHeldJobs drops the news of jobs that were held before the tool spawned its own,
// which it would take for news of that.
func (c *conn) forgetHeldJobs() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.events.kept = slices.DeleteFunc(c.events.kept, func(ev event) bool {
		return ev.code == wire.NotifyReadyForDebug && c.forwarder.jobs[ev.source.Namespace] == nil
	})
}
