package controller

import (
	"cmp"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/goprte/goprte/internal/api"
	"github.com/goprte/goprte/internal/launch/registry"
	"github.com/goprte/goprte/internal/resource/hostfile"
	"github.com/goprte/goprte/internal/resource/hostlist"
	"github.com/goprte/goprte/internal/resource/idset"
	"github.com/goprte/goprte/internal/resource/localhost"
	"github.com/goprte/goprte/internal/resource/rset"
	"github.com/goprte/goprte/internal/resource/topo"
	"github.com/goprte/goprte/internal/transport/wire"
	"github.com/goprte/goprte/ras"
)

// readPool finds the nodes of the DVM.
func (s *setup) readPool() error {
	s.Hosts = slices.DeleteFunc(slices.Clone(s.Hosts), api.Hosts.Empty)
	nodes, source, err := s.givenPool()
	switch {
	case err != nil:
	case nodes != nil:
		nodes, err = s.selectWithin(s.findLocal(nodes), source)
	case len(s.Hosts) > 0:
		nodes, err = s.namedPool()
		nodes = s.findLocal(nodes)
	default:
		nodes = s.findLocal([]ras.Node{{Host: hostfile.Host{Name: s.host}, Soft: true}})
	}
	if err != nil {
		return usage(err)
	}
	if len(nodes) == 0 {
		return api.Errorf(api.CodeInvalid, "no host is left to run on: each that is named is excluded, or has no slots")
	}
	if s.Singleton {
		nodes = s.seatSingleton(nodes)
	}
	s.state.Nodes = nodes
	s.followManager()
	s.limitDaemons()
	return usage(cmp.Or(s.exclude(), s.assumeTopologies()))
}

// givenPool returns the nodes that the DVM was given, and who gave them, or nil.
func (s *setup) givenPool() (nodes []ras.Node, source string, err error) {
	if s.Resources.Name != "" {
		r, err := rset.Parse(s.Resources.Name, s.Resources.Data)
		if err != nil {
			return nil, "", err
		}
		if err := r.OneToOne(); err != nil {
			return nil, "", fmt.Errorf("%s: %w", s.Resources.Name, err)
		}
		s.state.Resources = r
		s.state.Configured = true
		nodes = make([]ras.Node, len(r.Nodes))
		for i := range r.Nodes {
			promise := &r.Nodes[i]
			nodes[i] = ras.Node{Host: hostfile.Host{Name: promise.Name, Slots: len(promise.Cores)}, Promise: promise}
		}
		return nodes, s.Resources.Name, nil
	}
	if s.KeyFile != "" {
		return nil, "", fmt.Errorf("a key file needs --resources, which says what daemons to expect")
	}
	if nodes = s.inherit(); nodes != nil {
		return nodes, "the enclosing job's share", nil
	}
	if s.allocation, err = registry.Allocation(os.Getenv, s.Allocator); err != nil || s.allocation != nil {
		return s.allocated(), "the allocation", err
	}
	if s.DefaultHosts.Empty() {
		return nil, "", nil
	}
	nodes, err = nodesOf(s.DefaultHosts)
	return nodes, "the default hosts", err
}

func (s *setup) allocated() (nodes []ras.Node) {
	a := s.allocation
	if a == nil {
		return nil
	}
	s.Log.Info(fmt.Sprintf("allocation: %d nodes from %s job %s", len(a.Nodes), a.Manager, a.ID))
	s.state.Closed = true
	s.state.Status.Allocation = a.ID
	for _, grant := range a.Nodes {
		nodes = append(nodes, ras.Node{Host: hostfile.Host{Name: grant.Name, Slots: grant.Slots}, Job: grant.Job})
	}
	if a.R == nil {
		return nodes
	}
	r, err := rset.Parse(a.Manager+"'s R", a.R)
	if err == nil {
		r, err = r.Rerank(a.Names())
	}
	if err != nil {
		s.Log.Info("resources will be discovered: " + err.Error())
		return nodes
	}
	s.state.Resources = r
	for i := range nodes {
		nodes[i].Promise = &r.Nodes[i]
	}
	return nodes
}

// nodesOf returns the nodes that lists and files name. Given both, the lists
// choose among the files' nodes, which keep their counts.
func nodesOf(hosts api.Hosts) ([]ras.Node, error) {
	if _, err := api.SelectHosts(hosts); err != nil {
		return nil, err
	}
	lists, files, err := api.ParseHosts(hosts)
	if err != nil {
		return nil, err
	}
	if files == nil {
		files, lists = lists, nil
	}
	merged, err := hostfile.Merge(files)
	nodes := make([]ras.Node, len(merged))
	for i, h := range merged {
		nodes[i].Host = h
	}
	if err == nil && lists != nil {
		err = choose(nodes, lists, "the hostfile", true)
	}
	return nodes, err
}

// namedPool returns the union of the hosts that the app contexts name.
func (s *setup) namedPool() (union []ras.Node, err error) {
	index := map[string]int{}
	for _, hosts := range s.Hosts {
		nodes, err := nodesOf(hosts)
		if err != nil {
			return nil, err
		}
		for _, n := range nodes {
			i, seen := index[strings.ToLower(n.Name)]
			if !seen {
				index[strings.ToLower(n.Name)] = len(union)
				union = append(union, n)
				continue
			}
			// Each context's --host brings its own slots; a hostfile describes the node.
			union[i].Inactive = union[i].Inactive && n.Inactive
			if len(hosts.Files) == 0 {
				union[i].Slots = addSlots(union[i].Slots, n.Slots)
			} else if union[i].Slots != 0 {
				union[i].Slots = max(union[i].Slots, n.Slots)
			}
		}
	}
	return union, nil
}

// addSlots adds counts, of which 0 stands for all of a node's cores.
func addSlots(a, b int) int {
	if a == 0 || b == 0 {
		return 0
	}
	return a + b
}

// selectWithin leaves inactive the nodes of a given pool that no host option names.
func (s *setup) selectWithin(nodes []ras.Node, source string) ([]ras.Node, error) {
	var all []hostfile.Entry
	for _, hosts := range s.Hosts {
		entries, err := api.SelectHosts(hosts)
		if err != nil {
			return nil, err
		}
		all = append(all, entries...)
	}
	if all == nil {
		return nodes, nil
	}
	return nodes, choose(nodes, all, source, s.Purpose == wire.Persistent)
}

// choose marks as inactive the nodes that entries do not select. With limit, a
// count that is written lowers its node's.
func choose(nodes []ras.Node, entries []hostfile.Entry, source string, limit bool) error {
	var pool ras.Pool[*ras.Node]
	everything := !slices.ContainsFunc(entries, func(e hostfile.Entry) bool { return !e.Exclude }) ||
		slices.ContainsFunc(entries, func(e hostfile.Entry) bool { return e.Relative == hostfile.Empty })
	for i := range nodes {
		nodes[i].Inactive = !everything
		pool.Add(&nodes[i], &nodes[i])
	}
	counts := map[*ras.Node]int{}
	excluded := map[*ras.Node]bool{}
	for _, e := range entries {
		n, found := pool.Find(e.Name)
		if e.Relative == hostfile.Nth && e.Index < len(nodes) {
			n, found = &nodes[e.Index], true
		}
		switch {
		case found && e.Exclude:
			n.Inactive = true
			excluded[n] = true
		case found:
			n.Inactive = excluded[n]
			n.User = cmp.Or(e.User, n.User)
			n.Port = cmp.Or(e.Port, n.Port)
			n.Weight = cmp.Or(e.Weight, n.Weight)
			counts[n] += e.Slots
		case !e.Exclude && e.Relative != hostfile.Empty:
			names := make([]string, len(nodes))
			for i := range nodes {
				names[i] = nodes[i].Name
			}
			return fmt.Errorf("%s: %s is not in %s, which has %s", e.Where(), e, source, hostlist.Compress(names))
		}
	}
	for n, count := range counts {
		if limit && count > 0 && (count < n.Slots || n.Slots == 0) {
			n.Slots = count
		}
	}
	return nil
}

// findLocal marks the controller's own node, and makes one of all its names.
func (s *setup) findLocal(nodes []ras.Node) []ras.Node {
	names := localhost.New(s.host)
	if s.allocation != nil && s.allocation.Self != "" {
		names.List = append(names.List, s.allocation.Self)
	}
	if s.allocation != nil {
		names.Adopt(s.allocation.Names())
	}
	if s.DoNotLaunch {
		names.Whole = true
	} else if s.Purpose == wire.Persistent {
		names.Complete()
	}
	// A site's daemons, and those within a job, are started on every node alike.
	apart := s.KeyFile != "" || s.enclosing != nil
	local := -1
	kept := nodes[:0]
	for _, n := range nodes {
		switch {
		case apart || n.Port != 0 && n.Port != 22 || !names.Has(n.Name):
			kept = append(kept, n)
		case local < 0:
			local = len(kept)
			kept = append(kept, n)
		default:
			kept[local].Slots = addSlots(kept[local].Slots, n.Slots)
			kept[local].Inactive = kept[local].Inactive && n.Inactive
		}
	}
	if !apart {
		s.state.LocalNames = names.List
	}
	if local >= 0 {
		kept[local].Local = true
		kept[local].Aliases = names.List
		if localhost.IsLoopback(kept[local].Name) && len(kept) > 1 && !s.DoNotLaunch {
			kept[local].Name = s.host // Other nodes are told this name.
		}
	}
	return kept
}

// ownName is what the controller's node is called.
func (s *setup) ownName() string {
	if i := slices.IndexFunc(s.state.Nodes, func(n ras.Node) bool { return n.Local }); i >= 0 {
		return s.state.Nodes[i].Name
	}
	return s.host
}

func (s *setup) limitDaemons() {
	active := 0
	for i := range s.state.Nodes {
		if n := &s.state.Nodes[i]; !n.Inactive {
			active++
			n.Inactive = s.MaxDaemons > 0 && active > s.MaxDaemons
		}
	}
}

// exclude applies --exclude, whose numbers are ranks in R as this DVM has it.
func (s *setup) exclude() error {
	if s.Exclude == "" {
		return nil
	}
	nodes := s.state.Nodes
	var pool ras.Pool[*ras.Node]
	byRank := map[int]*ras.Node{}
	for i := range nodes {
		pool.Add(&nodes[i], &nodes[i])
		if nodes[i].Promise != nil {
			byRank[nodes[i].Promise.Rank] = &nodes[i]
		} else {
			byRank[i] = &nodes[i]
		}
	}
	if ranks, err := idset.Parse(s.Exclude); err == nil {
		for _, rank := range ranks {
			if byRank[rank] == nil {
				return fmt.Errorf("--exclude: no node has rank %d", rank)
			}
			byRank[rank].Excluded = true
		}
		return nil
	}
	names, err := hostlist.Expand(s.Exclude)
	if err != nil {
		return fmt.Errorf("--exclude: %w", err)
	}
	for _, name := range names {
		n, found := pool.Find(name)
		if !found {
			return fmt.Errorf("--exclude: %s is not one of the DVM's nodes", name)
		}
		n.Excluded = true
	}
	return nil
}

// assumeTopologies gives nodes the hardware that --topology describes.
func (s *setup) assumeTopologies() error {
	if len(s.Topologies) == 0 {
		return nil
	}
	var pool ras.Pool[*ras.Node]
	for i := range s.state.Nodes {
		pool.Add(&s.state.Nodes[i], &s.state.Nodes[i])
	}
	for name, file := range s.Topologies {
		t, devices, err := topo.ParseXML(file.Name, file.Data, name)
		if err != nil {
			return err
		}
		n, found := pool.Find(name)
		if found {
			n.Assumed, n.AssumedDevices = t, devices
			continue
		} else if name != "" {
			return fmt.Errorf("--topology %s=%s: no such host is named", name, file.Name)
		}
		for _, n := range pool.All() {
			if n.Assumed == nil {
				n.Assumed, n.AssumedDevices = t, topo.OnHost(devices, n.Name)
			}
		}
	}
	return nil
}
