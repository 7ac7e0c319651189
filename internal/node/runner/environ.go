package runner

import (
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/goprte/goprte/internal/api"
	"github.com/goprte/goprte/internal/rank/service"
	"github.com/goprte/goprte/internal/resource/batchvars"
	"github.com/goprte/goprte/internal/resource/place"
	"github.com/goprte/goprte/internal/resource/topo"
	"github.com/goprte/goprte/internal/transport/role"
	"github.com/goprte/goprte/internal/transport/wire"
)

// An environ is a list of NAME=VALUE with each name once.
type environ []string

func nameOf(variable string) string {
	name, _, _ := strings.Cut(variable, "=")
	return name
}

func (e environ) index(name string) int {
	for i, v := range e {
		if len(v) > len(name) && v[len(name)] == '=' && v[:len(name)] == name {
			return i
		}
	}
	return -1
}

func (e environ) get(name string) string {
	if i := e.index(name); i >= 0 {
		return e[i][len(name)+1:]
	}
	return ""
}

func (e *environ) set(variables ...string) {
	for _, v := range variables {
		if i := e.index(nameOf(v)); i >= 0 {
			(*e)[i] = v
		} else {
			*e = append(*e, v)
		}
	}
}

func (e *environ) unset(pattern string) {
	prefix, wild := strings.CutSuffix(pattern, "*")
	if !wild {
		prefix += "="
	}
	*e = slices.DeleteFunc(*e, func(v string) bool { return strings.HasPrefix(v, prefix) })
}

func (e *environ) edit(edit api.EnvEdit) {
	if edit.Op == api.EnvUnset {
		e.unset(edit.Name)
		return
	}
	value, _ := api.Edited(edit, edit.Name, e.get(edit.Name), e.index(edit.Name) >= 0)
	e.set(edit.Name + "=" + value)
}

// ofHost reports whether a variable belongs to a host or a login, so that ranks
// get their daemon's and not their submitter's.
func ofHost(name string) bool {
	switch name {
	case "HOSTNAME", "HOST", "DISPLAY", "XAUTHORITY", "KRB5CCNAME",
		"XDG_RUNTIME_DIR", "XDG_SESSION_ID", "DBUS_SESSION_BUS_ADDRESS":
		return true
	}
	return strings.HasPrefix(name, "SSH_") || batchvars.NodeVariable(name)
}

// A nodeEnv is the daemon's own environment, sorted by what becomes of it.
type nodeEnv struct {
	// all is for a job that brings none. Otherwise ranks get those of the host, and
	// those that a resource manager granted in place of the submitter's.
	all, ofHost, granted environ
}

func (n *Node) readEnv() (e nodeEnv) {
	for _, v := range os.Environ() {
		name := nameOf(v)
		if service.Stale(name) || name == role.SecretVar || batchvars.DescribesPALSTask(name) {
			continue
		}
		e.all = append(e.all, v)
		if ofHost(name) {
			e.ofHost = append(e.ofHost, v)
		} else if n.Starter == wire.ByManager && n.Vpid != 0 && batchvars.GrantVariable(name) {
			e.granted = append(e.granted, v)
		}
	}
	return e
}

// A sortedEnv is a submitter's environment, as sent and as it is on this node.
type sortedEnv struct{ sent, here environ }

// inherited returns the submitter's environment as it is on this node, with room to add to it.
func (j *job) inherited() environ {
	last := j.node.lastEnv.Load()
	if last == nil || !slices.Equal(last.sent, j.Spec.Env) {
		last = &sortedEnv{sent: slices.Clone(j.Spec.Env), here: j.node.env().localize(j.Spec.Env)}
		j.node.lastEnv.Store(last)
	}
	return append(make(environ, 0, len(last.here)+32), last.here...)
}

func (own nodeEnv) localize(sent []string) environ {
	if len(sent) == 0 {
		return own.all
	}
	env := make(environ, 0, len(sent)+len(own.ofHost))
	for _, v := range sent {
		if name := nameOf(v); !ofHost(name) && !service.Stale(name) {
			env = append(env, v)
		}
	}
	env.set(own.granted...)
	return append(env, own.ofHost...)
}

// appEnv returns the variables that an app's ranks share. first is one of them.
func (j *job) appEnv(app *api.App, first *rank) environ {
	env := j.inherited()
	vars := j.service.Env()
	for _, v := range append(vars.Defaults, j.meetingEnv()...) {
		if env.index(nameOf(v)) < 0 {
			env = append(env, v)
		}
	}
	for _, edit := range app.Env {
		env.edit(edit)
	}
	forced := slices.Concat(vars.Forced, []string{
		api.JobVar + "=" + j.Namespace, api.DaemonVar + "=" + strconv.Itoa(int(j.node.Vpid)), api.NodeVar + "=" + j.node.Node,
		api.AttemptVar + "=" + strconv.Itoa(j.Retried+1),
	})
	ofRank := environ(j.service.RankEnv(first.number))
	// Few of a user's variables begin as any of ours does.
	var begins [256]bool
	for _, list := range [...]environ{forced, ofRank} {
		for _, v := range list {
			begins[v[0]] = true
		}
	}
	isOurs := func(v string) bool {
		return v != "" && begins[v[0]] && (environ(forced).index(nameOf(v)) >= 0 || ofRank.index(nameOf(v)) >= 0)
	}
	return append(slices.DeleteFunc(env, isOurs), forced...)
}

func (j *job) rankEnv(p *program, r *rank) []string {
	env := slices.Concat(p.env, j.service.RankEnv(r.number))
	if len(r.binding.Devices) == 0 {
		return env
	}
	all := j.node.Hardware.Devices()
	all = slices.Concat(all, topo.Instances(all, r.binding.Devices))
	var devices []topo.Device
	for _, name := range r.binding.Devices {
		if i := slices.IndexFunc(all, func(d topo.Device) bool { return d.OSName == name }); i >= 0 {
			devices = append(devices, all[i])
		}
	}
	contradictions := place.Contradictions(devices, all)
	env = slices.DeleteFunc(env, func(v string) bool { return slices.Contains(contradictions, nameOf(v)) })
	env.set(place.DeviceEnv(devices, env)...)
	return env
}
