package state

import (
	"cmp"
	"path/filepath"
	"slices"
	"strings"

	"github.com/goprte/goprte/internal/api"
	"github.com/goprte/goprte/internal/resource/features"
	"github.com/goprte/goprte/internal/resource/place"
)

// vet checks what a tool asks for, and returns it as a job that has no name yet. parent
// is the live job that the tool belongs to, or nil.
func (p *placer) vet(spec *api.Spec, by *tool, parent *job) (*job, *api.Error) {
	if err := vetSpec(spec); err != nil {
		return nil, err
	}
	if parent == nil && !by.User {
		const format = "no permission: this tool belongs to job %s, which is not running"
		return nil, api.Errorf(api.CodeNoPermission, format, by.Name)
	}
	if (spec.Joined || spec.Within) && (parent == nil || parent.run == nil || parent.state == api.JobStopping) {
		return nil, api.Errorf(api.CodeInvalid, "only a running job can spawn a job that joins it or runs within it")
	}
	if spec.OnController && !by.User {
		return nil, api.Errorf(api.CodeNoPermission, "no permission: job %s may run only on the nodes", by.Name)
	}
	j := &job{state: api.JobWaiting, submission: &submission{spec: spec}, priority: spec.Priority}
	if spec.Within {
		j.outer = parent
	} else if !spec.Joined {
		j.startedBy = parent
	}
	j.request.Default = p.config.Policy
	if spec.Joined {
		j.request.Default = parent.request.Apps[0].Policy.ForChildren(parent.request.Default)
	}
	return j, contained(func() *api.Error { return cmp.Or(p.vetPlacement(j), j.vetDeal(), p.vetTargets(j, by, parent)) })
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
	if err := api.CheckPreloadSize(api.PreloadSize(spec.Preload)); err != nil {
		return err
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
	case spec.StallTimeout < 0 || spec.Retries < 0 || spec.MemPerRank < 0:
		return api.Errorf(api.CodeInvalid, "a timeout, a size or a number of retries cannot be negative")
	case (spec.Joined || spec.Within) && (spec.Retries > 0 || len(spec.After) > 0):
		return api.Errorf(api.CodeInvalid, "a job that is part of another cannot be retried, or come after others")
	case len(spec.After) > 0 && (!spec.AddHosts.Empty() || !spec.Activate.Empty()):
		return api.Errorf(api.CodeInvalid, "a job that comes --after others cannot add nodes; use prtectl grow")
	case spec.OnController && len(spec.Apps) > 1:
		return api.Errorf(api.CodeInvalid, "a job on the controller's host has one program")
	case spec.Output.File != "" && spec.Output.Dir != "":
		return api.Errorf(api.CodeInvalid, "output can go to files or to a folder, but not to both")
	}
	return nil
}

func (p *placer) vetPlacement(j *job) *api.Error {
	j.request.Exclusive = j.spec.Queue
	for _, app := range j.spec.Apps {
		policy, err := place.ParsePolicy(app.MapBy, app.RankBy, app.BindTo, app.MapFile.Name, app.MapFile.Data)
		if err != nil {
			return invalid(err)
		}
		if j.spec.PlaceAsORTE {
			policy = policy.AsORTE()
		}
		hosts, err := api.SelectHosts(app.Hosts)
		if err != nil {
			return invalid(err)
		}
		vetted := place.App{Procs: app.Procs, Hosts: hosts, Policy: policy, PerNode: app.PerNode}
		j.request.Apps = append(j.request.Apps, vetted)
		j.byDevice = j.byDevice || policy.NeedsDevices()
		j.chosePlacement = j.chosePlacement || policy.Shapes() || app.BindTo != "" || app.PerNode != 0
	}
	if j.spec.Constraint != "" {
		var err error
		if j.constraint, err = features.Compile(j.spec.Constraint, p.config.Settings.Features, p.config.User); err != nil {
			return invalid(err)
		}
	}
	return nil
}

// vetTargets finds the reservations that a job runs in: all that it names or,
// if it names none, those of the job that spawns it.
func (p *placer) vetTargets(j *job, by *tool, parent *job) *api.Error {
	if len(j.spec.Targets) == 0 {
		if parent != nil {
			j.targets = slices.DeleteFunc(slices.Clone(parent.targets), p.hasEnded)
		}
		j.inPool = len(j.targets) == 0 || parent.inPool
		return nil
	}
	for _, target := range j.spec.Targets {
		if target.Default {
			j.inPool = true
			continue
		}
		r, err := p.book.Find(by.Requester, target)
		if err != nil {
			return err
		}
		if !slices.Contains(j.targets, r) {
			j.targets = append(j.targets, r)
		}
	}
	return nil
}
