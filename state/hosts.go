package state

import (
	"slices"
	"strings"

	"github.com/goprte/goprte/internal/api"
	"github.com/goprte/goprte/internal/resource/hostfile"
)

func invalid(err error) *api.Error { return api.Errorf(api.CodeInvalid, "%v", err) }

// entries reads a request's lists and files as one series.
func entries(hosts api.Hosts) ([]hostfile.Entry, *api.Error) {
	lists, files, err := api.ParseHosts(hosts)
	if err != nil {
		return nil, invalid(err)
	}
	return append(files, lists...), nil
}

// named returns the nodes of the pool that a request names, each once.
func (p *nodePool) named(hosts api.Hosts) ([]*node, *api.Error) {
	list, err := entries(hosts)
	if err != nil {
		return nil, err
	}
	if len(list) == 0 {
		return nil, api.Errorf(api.CodeInvalid, "no host is named")
	}
	var nodes []*node
	skip := map[*node]bool{}
	for _, e := range list {
		if n, found := p.Find(e.Name); found && e.Exclude {
			skip[n] = true
		}
	}
	for _, e := range list {
		n, found := p.Find(e.Name)
		if e.Relative == hostfile.Nth && e.Index < len(p.All()) {
			n = p.All()[e.Index]
			found = true
		}
		if !found && !e.Exclude {
			return nil, errNoNode(e.String())
		}
		if found && !skip[n] {
			nodes = append(nodes, n)
			skip[n] = true
		}
	}
	return nodes, nil
}

// additions reads the hosts that a request would bring in or adjust. Whether a Bare one
// is new is settled only when its turn comes, since other changes may go ahead.
func (p *nodePool) additions(change api.Change) ([]hostfile.Host, *api.Error) {
	list, refusal := entries(change.Hosts)
	if refusal != nil {
		return nil, refusal
	}
	counted := map[string]bool{}
	for _, e := range list {
		counted[strings.ToLower(e.Name)] = counted[strings.ToLower(e.Name)] || e.Count != hostfile.Unstated
	}
	hosts, err := hostfile.MergeChanges(list)
	if err != nil {
		return nil, invalid(err)
	}
	for i := range hosts {
		hosts[i].Bare = !counted[strings.ToLower(hosts[i].Name)]
		if refusal := p.vetAddition(hosts[i]); refusal != nil {
			return nil, refusal
		}
	}
	activated, refusal := p.activations(change.Activate)
	for _, n := range activated {
		hosts = append(hosts, hostfile.Host{Name: n.Name})
	}
	return hosts, refusal
}

func (p *nodePool) vetAddition(h hostfile.Host) *api.Error {
	n, known := p.Find(h.Name)
	if h.Bare {
		h.Slots = 0
	}
	switch {
	case !known && p.config.Closed:
		return api.Errorf(api.CodeNoPermission, "node %s is outside the allocation, and only its scheduler can add to that; "+
			`use --activate for its idle nodes, or "prtectl grow --nodes N"`, h.Name)
	case p.config.Mode == BySite && (!known || n.phase != up):
		const format = "the site starts this DVM's daemons: start prted on %s, which must be in the resource file"
		return api.Errorf(api.CodeUnsupported, format, h.Name)
	case !known && h.Adjust != 0:
		return api.Errorf(api.CodeNotFound, "node %s is not in this DVM, so it has no slots to adjust", h.Name)
	case known && p.config.Closed && (h.Adjust > 0 || h.Slots > n.slots()):
		const format = "the scheduler gave %s %d slots, and only it can give more"
		return api.Errorf(api.CodeNoPermission, format, n.Name, n.slots())
	case known && h.Adjust < 0 && max(h.Slots, n.slots())+h.Adjust < 1:
		const format = `node %s has %d slots and cannot lose %d; "prtectl shrink" removes a node`
		return api.Errorf(api.CodeInvalid, format, n.Name, n.slots(), -h.Adjust)
	}
	return nil
}

// activations returns the nodes that --activate names.
func (p *nodePool) activations(hosts api.Hosts) ([]*node, *api.Error) {
	if slices.Contains(hosts.Lists, "+all") {
		return slices.DeleteFunc(slices.Clone(p.All()), func(n *node) bool { return n.phase != inactive }), nil
	}
	if hosts.Empty() {
		return nil, nil
	}
	list, err := entries(api.Hosts{Lists: hosts.Lists})
	if err != nil {
		return nil, err
	}
	for _, e := range list {
		if e.Relative == hostfile.Empty {
			const format = "--activate cannot take %s: an empty node has a daemon already; use +all or +nK"
			return nil, api.Errorf(api.CodeInvalid, format, e)
		}
		if e.Count != hostfile.Unstated {
			return nil, api.Errorf(api.CodeInvalid, "--activate takes no slot count for %s: the allocation gives it", e)
		}
	}
	return p.named(hosts)
}
