package runner

import (
	"fmt"
	"slices"
	"strings"

	"github.com/goprte/goprte/internal/api"
	"github.com/goprte/goprte/internal/node/life"
	"github.com/goprte/goprte/internal/proc"
)

// An ending is what has been done to a job's processes, and is done again to any
// that turn up later.
type ending struct {
	terminating bool
	killing     *life.Kill
	// victims are those of which the user is to be told.
	victims []proc.Victim
}

// terminate needs the lock, as do the next three.
func (j *job) terminate(patient bool) {
	if j.family == nil {
		return
	}
	var wrappers []*proc.Process
	for _, r := range j.ranks {
		switch {
		case r.process == nil || r.status != nil || r.process.Ending():
		case patient && j.service.Disconnected(r.number):
			wrappers = append(wrappers, r.process)
		default:
			j.applyLocked(life.RankExcused{Rank: r.number})
		}
	}
	j.terminating = true
	j.family.Terminate(wrappers...)
}

func (j *job) terminateFilters(all bool) {
	if j.family == nil {
		return
	}
	if victims := j.family.TerminateFilters(all); len(victims) > 0 {
		const text = "sent SIGTERM to what was still at work on %s after its input had ended: %s; " +
			"--grace SECONDS gives it longer"
		j.warn(fmt.Sprintf(text, j.node.Node, nameVictims(victims)))
	}
}

func (j *job) kill() {
	if j.family == nil {
		return
	}
	for _, v := range j.family.Kill(j.killing.Filters) {
		if j.killing.Warn && !slices.Contains(j.victims, v) {
			j.victims = append(j.victims, v)
		}
	}
}

func (j *job) warnOfVictims() {
	if len(j.victims) == 0 {
		return
	}
	j.warn(fmt.Sprintf("killed what the ranks on %s left running for over %v: %s; --grace SECONDS gives it longer",
		j.node.Node, api.GracePeriod(j.Spec.Grace), nameVictims(j.victims)))
}

func nameVictims(victims []proc.Victim) string {
	var names []string
	for _, v := range victims {
		names = append(names, fmt.Sprintf("%s (pid %d)", v.Name, v.Pid))
	}
	return someOf(names)
}

// someOf lists the first few of many names.
func someOf(names []string) string {
	const most = 5
	if len(names) <= most {
		return strings.Join(names, ", ")
	}
	return fmt.Sprintf("%s and %d more", strings.Join(names[:most], ", "), len(names)-most)
}

// drain waits for what the ranks have left behind, unless the job gives up on that.
func (j *job) drain() {
	defer j.apply(life.Emptied{})
	if j.family == nil {
		return
	}
	for changed := j.family.Changed(); !j.family.Empty(); changed = j.family.Changed() {
		j.mu.Lock()
		if j.killing != nil {
			j.kill()
		} else if j.terminating {
			j.family.Terminate()
		}
		j.mu.Unlock()
		select {
		case <-changed:
		case <-j.processesOver:
			return // The family stays open, so the keeper will try again.
		}
	}
	j.family.Close()
}
