package main

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/goprte/goprte/client"
)

// An inventory is the scheduler's picture of the DVM, by rank in R.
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
		if err := inv.add(document); err != nil {
			return err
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

// add reads an R document, whose nodelist names its ranks in ascending order.
func (inv inventory) add(document []byte) error {
	var r struct {
		Execution struct {
			Entries  []struct{ Rank string } `json:"R_lite"`
			Nodelist []string
		}
	}
	if err := json.Unmarshal(document, &r); err != nil {
		return err
	}
	var ranks []int
	for _, entry := range r.Execution.Entries {
		more, err := expandIDs(entry.Rank)
		if err != nil {
			return err
		}
		ranks = append(ranks, more...)
	}
	names, err := expandHosts(strings.Join(r.Execution.Nodelist, ","))
	if err != nil {
		return err
	}
	if len(names) != len(ranks) {
		return fmt.Errorf("the inventory has %d names for %d ranks", len(names), len(ranks))
	}
	for i, rank := range slices.Sorted(slices.Values(ranks)) {
		inv[rank] = &node{name: names[i]}
	}
	return nil
}

// each calls f for the known ranks of an idset.
func (inv inventory) each(ids string, f func(rank int)) error {
	ranks, err := expandIDs(ids)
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
