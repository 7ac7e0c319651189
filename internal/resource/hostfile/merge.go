package hostfile

import (
	"cmp"
	"fmt"
	"strings"
)

// A Host is a node and all that its entries say about it.
type Host struct {
	Name     string // as first written
	User     string
	Port     int
	Slots    int // 0 is as many as it has cores
	MaxSlots int // 0 is no limit
	Weight   int
	Adjust   int // the sum of its +N and -N; only MergeChanges gives one
	// Bare says that no count was written, so Slots is only for a node that is new.
	Bare bool
}

// Merge returns one Host for each node, in the order first named. Names that
// differ only in case are one node. Excluded nodes are left out, and so are
// those given zero slots. Relative names and changes of slots are errors,
// because there is no allocation yet for them to refer to.
func Merge(entries []Entry) ([]Host, error) {
	for _, e := range entries {
		if e.Count == Adjusted {
			return nil, fmt.Errorf("%s: %+d is not a slot count for %s; only --add-host and --add-hostfile take a change",
				e.Where(), e.Slots, e)
		}
	}
	return MergeChanges(entries)
}

// MergeChanges is Merge for growing a DVM, where "name:+N" and "name:-N" are allowed.
func MergeChanges(entries []Entry) ([]Host, error) {
	var nodes []tally
	index := make(map[string]int, len(entries))
	for i := range entries {
		e := &entries[i]
		if e.Relative != Named {
			return nil, fmt.Errorf("%s: the relative name %s needs an allocation to choose from, "+
				"such as a scheduler's, a running DVM or --default-hostfile", e.Where(), e)
		}
		key := strings.ToLower(e.Name)
		n, ok := index[key]
		if !ok {
			n = len(nodes)
			index[key] = len(nodes)
			nodes = append(nodes, tally{Host: Host{Name: e.Name}})
		}
		if err := nodes[n].add(e); err != nil {
			return nil, fmt.Errorf("%s: %w", e.Where(), err)
		}
	}
	hosts := make([]Host, 0, len(nodes))
	for _, n := range nodes {
		switch {
		case n.excluded:
			continue
		case n.first == nil: // only changes were given
			if n.Adjust == 0 {
				continue
			}
		case n.last == n.first && n.first.Count == Unstated && n.first.Line > 0:
			n.Slots = n.MaxSlots
		case n.first.Count == AllCores:
		case n.Slots == 0:
			continue
		case n.MaxSlots > 0 && n.Slots > n.MaxSlots:
			return nil, fmt.Errorf("%s: %s now has %d slots, above its max_slots=%d",
				n.last.Where(), n.Name, n.Slots, n.MaxSlots)
		}
		hosts = append(hosts, n.Host)
	}
	return hosts, nil
}

// A tally is a Host being added up.
type tally struct {
	Host
	first, last *Entry // of those that count slots
	excluded    bool
}

func (n *tally) add(e *Entry) error {
	switch {
	case e.Exclude:
		n.excluded = true
		return nil
	case n.User != "" && e.User != "" && n.User != e.User:
		return fmt.Errorf("%s is already listed with the user %s", e.Name, n.User)
	case n.Port != 0 && e.Port != 0 && n.Port != e.Port:
		return fmt.Errorf("%s is already listed with port %d; "+
			"for two nodes behind one address, give each an alias in ssh's configuration", e.Name, n.Port)
	}
	n.User = cmp.Or(n.User, e.User)
	n.Port = cmp.Or(n.Port, e.Port)
	n.MaxSlots = cmp.Or(e.MaxSlots, n.MaxSlots)
	n.Weight = cmp.Or(e.Weight, n.Weight)
	switch {
	case e.Count == Adjusted:
		n.Adjust += e.Slots
		return nil
	case n.first == nil:
		n.first = e
	case e.Count == Stated || e.Count == AllCores || n.first.Count == AllCores:
		return fmt.Errorf("%s is already listed (%s); give its slots once", e.Name, n.first.Where())
	}
	n.last = e
	if e.Count == Unstated {
		n.Slots++
	}
	n.Slots += e.Slots
	if n.Slots > MaxCount {
		return fmt.Errorf("%s has more than %d slots", e.Name, MaxCount)
	}
	return nil
}
