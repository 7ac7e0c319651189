package main

import (
	"encoding/json"
	"maps"
	"slices"

	"github.com/goprte/goprte/client"
	"github.com/goprte/goprte/internal/idset"
	"github.com/goprte/goprte/internal/rset"
)

// An inventory is the scheduler's picture of the DVM, by rank in R. A scheduler
// outside this module reads R and idsets with a library of its own.
type inventory map[int]*node

type node struct {
	name string
	up   bool
}

// apply takes in one update. New nodes are down until an update says otherwise.
func (inv inventory) apply(u *client.ResourceUpdate) error {
	for _, document := range []json.RawMessage{u.Resources, u.Grow} {
		if len(document) == 0 {
			continue
		}
		r, err := rset.Parse("R", document)
		if err != nil {
			return err
		}
		for _, n := range r.Nodes {
			inv[n.Rank] = &node{name: n.Name}
		}
	}
	if u.Up != nil {
		if err := inv.each(*u.Up, func(rank int) { inv[rank].up = true }); err != nil {
			return err
		}
	}
	if err := inv.each(u.Down, func(rank int) { inv[rank].up = false }); err != nil {
		return err
	}
	return inv.each(u.Shrink, func(rank int) { delete(inv, rank) })
}

// each calls f for the known ranks of an idset.
func (inv inventory) each(ids string, f func(rank int)) error {
	ranks, err := idset.Parse(ids)
	for _, rank := range ranks {
		if inv[rank] != nil {
			f(rank)
		}
	}
	return err
}

// up names the nodes that can take a job, in order of rank.
func (inv inventory) up() []string {
	var names []string
	for _, rank := range slices.Sorted(maps.Keys(inv)) {
		if inv[rank].up {
			names = append(names, inv[rank].name)
		}
	}
	return names
}
