package prtectl

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strconv"

	"github.com/spf13/cobra"

	"github.com/goprte/goprte/client"
	"github.com/goprte/goprte/internal/api"
	"github.com/goprte/goprte/internal/controller/journal"
	"github.com/goprte/goprte/internal/fact"
)

// A runE is the work of a verb, as cobra calls it.
type runE = func(*cobra.Command, []string) error

// orFromJournal makes a verb that needs no DVM if it is given a journal.
func (t *tool) orFromJournal(dir *string, read func(args []string) error, ask runE) runE {
	return func(verb *cobra.Command, args []string) error {
		if !verb.Flags().Changed("journal") {
			return ask(verb, args)
		}
		return t.local(func(_ context.Context, args []string) error {
			if *dir == "" {
				return api.Errorf(api.CodeInvalid, "--journal: the folder's name is empty")
			}
			return read(args)
		})(verb, args)
	}
}

func (t *tool) eventsOfJournal(dir string) error {
	var unwritten error
	_, err := journal.Recount(dir, func(f fact.Fact) {
		if f.Event != nil && unwritten == nil {
			f.Event.Past = true
			unwritten = t.printEvent(f.Event)
		}
	})
	return cmp.Or(unwritten, err)
}

func (t *tool) jobsOfJournal(dir string, args []string, filter *jobFilter) error {
	if err := filter.check(args); err != nil {
		return err
	}
	jobs := map[uint32]client.JobInfo{}
	events := map[string][]client.Event{}
	ledger, err := journal.Recount(dir, func(f fact.Fact) {
		if f.Ended != nil {
			f.Ended.Info.Nodes = append([]string{}, f.Ended.Info.Nodes...)
			jobs[f.Ended.Number] = f.Ended.Info
		} else if len(args) == 1 {
			events[f.Event.Job] = append(events[f.Event.Job], *f.Event)
		}
	})
	if err != nil {
		return err
	}
	for number, job := range ledger.Live {
		jobs[number] = job.Describe()
	}
	var all []client.JobInfo
	var named *client.JobInfo
	for _, number := range slices.Sorted(maps.Keys(jobs)) {
		job := jobs[number]
		all = append(all, job)
		if slices.Contains(args, job.ID) || slices.Contains(args, strconv.Itoa(int(number))) {
			named = &job
			break
		} else if slices.Contains(args, job.Name) {
			named = &job
		}
	}
	switch {
	case len(args) == 0:
		return list(t, slices.DeleteFunc(all, filter.rejects), jobHeadings, jobRow)
	case named == nil:
		return api.Errorf(api.CodeNotFound, "job %s not found in %s", args[0], dir)
	}
	named.History = events[named.ID]
	return t.printJob(named)
}
