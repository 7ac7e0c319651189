package pmix

import (
	"cmp"
	"errors"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/goprte/goprte/internal/api"
	"github.com/goprte/goprte/internal/rank/pmix/pack"
	"github.com/goprte/goprte/internal/rank/spawn"
)

// A translation turns a spawn request into a Spec.
type translation struct {
	*spawn.Request
	forTool bool
}

var errUnknownKey = errors.New("unknown key")

func (c *conn) translate(infos pack.Infos, apps []pack.App) (*spawn.Request, error) {
	t := translation{Request: &spawn.Request{}, forTool: c.job == nil}
	if t.forTool {
		t.Spec.Stdin = api.StdinOne
	} else {
		t.Request = spawn.Child(c.job.Launch, c.peer.Rank)
	}
	for i, from := range apps {
		command := []string{from.Command}
		if len(from.Argv) > 0 {
			command = append([]string{cmp.Or(from.Command, from.Argv[0])}, from.Argv[1:]...)
		}
		app := t.Add(command, from.Procs)
		// A directory that the caller did not name is only where it happens to
		// be, and need not exist on every node.
		if i == 0 && from.Dir != "" {
			t.Spec.Dir = from.Dir
		} else if from.Dir != t.Spec.Dir {
			app.Dir = from.Dir
		}
		for _, variable := range from.Env {
			if name, value, ok := strings.Cut(variable, "="); ok {
				app.Env = append(app.Env, api.EnvEdit{Op: api.EnvSet, Name: name, Value: value})
			}
		}
		// What is said of the job holds for each app that does not say otherwise.
		if err := t.apply(app, slices.Concat(infos, from.Infos)); err != nil {
			return nil, err
		}
		infos = perApp(infos)
	}
	return t.Request, nil
}

// apply carries out directives on an app and its job.
func (t *translation) apply(app *api.App, infos pack.Infos) error {
	for _, info := range infos {
		err := t.appInfo(app, info)
		if errors.Is(err, errUnknownKey) {
			err = t.jobInfo(info)
		}
		if errors.Is(err, errUnknownKey) {
			err = t.debugInfo(app, info)
		}
		if errors.Is(err, errUnknownKey) && info.Required {
			return api.Errorf(api.CodeUnsupported, "the required directive %s is not supported", info.Key)
		} else if err != nil && !errors.Is(err, errUnknownKey) {
			return err
		}
	}
	return nil
}

// perApp drops the directives that add to the whole job, once they have been applied.
func perApp(infos pack.Infos) (rest pack.Infos) {
	for _, info := range infos {
		switch info.Key {
		case "pmix.addhost", "pmix.addhostfile", "pmix.spwn.tgt", "pmix.preloadfiles":
		default:
			rest = append(rest, info)
		}
	}
	return rest
}

func (t *translation) appInfo(app *api.App, info pack.Info) error {
	text := info.Value.Text()
	edit := func(op api.EnvOp) error {
		name, value, separator := info.Value.Envar()
		e := api.EnvEdit{Op: op, Name: cmp.Or(name, text), Value: value}
		if op == api.EnvPrepend || op == api.EnvAppend {
			e.Separator = string(rune(separator))
		}
		app.Env = append(app.Env, e)
		return nil
	}
	switch key := strings.TrimPrefix(info.Key, "pmix."); key {
	case "host", "hostfile", "wdir", "path":
		return t.Hint(app, key, text)
	case "addhost", "addhostfile":
		return t.Hint(app, "add_"+key[len("add"):], text)
	case "mapby", "rankby":
		return t.Hint(app, strings.TrimSuffix(key, "by")+"_by", text)
	case "bindto":
		return t.Hint(app, "bind_to", text)
	case "ppr":
		return t.Hint(app, "map_by", "ppr:"+text)
	case "pset.nm":
		app.Pset = text
	case "envar.set":
		return edit(api.EnvSet)
	case "envar.add":
		return edit(api.EnvDefault)
	case "envar.unset":
		return edit(api.EnvUnset)
	case "envar.prepnd", "envar.first":
		return edit(api.EnvPrepend)
	case "envar.appnd":
		return edit(api.EnvAppend)
	case "preloadbin":
		if info.Value.Bool() {
			return t.Preload(app.Command[0], true)
		}
	default:
		return errUnknownKey
	}
	return nil
}

func (t *translation) jobInfo(info pack.Info) error {
	spec := &t.Spec
	on := info.Value.Bool()
	text := info.Value.Text()
	number, _ := info.Value.Int()
	switch strings.TrimPrefix(info.Key, "pmix.") {
	case "spwn.tgt":
		for _, id := range info.Value.Texts() {
			spec.Targets = append(spec.Targets, api.Target{ID: id, Default: id == ""})
		}
	case "alloc.id":
		spec.Targets = []api.Target{{ID: text}}
	case "alloc.reqid":
		spec.Targets = []api.Target{{Label: text}}
	case "session.id":
		spec.Targets = []api.Target{{Number: uint32(number)}}
	case "timeout", "job.time":
		spec.Timeout = time.Duration(number) * time.Second
	case "sp.time":
		spec.SpawnTimeout = time.Duration(number) * time.Second
	case "tim.stack":
		spec.ReportStacks = on
	case "tim.state":
		spec.ReportState = on
	case "recover":
		spec.Recover = on
	case "maxrestarts":
		spec.MaxRestarts = int(number)
	case "abnz":
		spec.IgnoreExitStatus = !on
	case "dnl":
		spec.DoNotLaunch = on
	case "rptchildsep":
		spec.SeparateChildren = on
	case "nohup":
		spec.Detach = on
	case "ssncwd":
		spec.SessionDir = on
	case "pers":
		spec.Personality = text
	case "exec.agnt":
		spec.ExecAgent = strings.Fields(text)
	case "stdin":
		t.stdin(info.Value)
	case "iof.mrg":
		spec.Output.Merge = on
	case "iof.raw":
		spec.Output.Raw = on
	case "iof.file":
		spec.Output.File = text
	case "iof.dir":
		spec.Output.Dir = text
	case "iof.fonly":
		spec.Output.NoCopy = on
	case "preloadfiles":
		return t.preload(strings.Split(text, ",")...)
	case "notecomp", "note.jev", "fwd.stdin", "fwd.stdout", "fwd.stderr", "fwd.stddiag",
		"iof.tag", "iof.tagdet", "iof.tagfull", "iof.rank", "iof.ts", "iof.xml": // see startFollowing
	default:
		return errUnknownKey
	}
	return nil
}

// stdin takes a process, a rank, or the value of a launcher's --stdin.
func (t *translation) stdin(v pack.Value) {
	rank, ok := v.Int()
	if procs := v.Procs(); len(procs) == 1 {
		rank, ok = int64(procs[0].Rank), true
	} else if n, err := strconv.Atoi(v.Text()); err == nil {
		rank, ok = int64(n), true
	}
	switch {
	case !t.forTool: // the job would wait for input that nobody sends
	case v.Text() == "all" || rank == int64(pack.RankWildcard):
		t.Spec.Stdin = api.StdinAll
	case ok && rank <= int64(pack.MaxRank):
		t.Spec.Stdin, t.Spec.StdinRank = api.StdinOne, int(rank)
	default:
		t.Spec.Stdin = api.StdinNone
	}
}

func (t *translation) preload(names ...string) error {
	for _, name := range names {
		if err := t.Preload(name, false); err != nil {
			return err
		}
	}
	return nil
}
