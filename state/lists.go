package state

import (
	"cmp"
	"maps"
	"slices"
)

// inOrder lists a map's values by key, so that no action depends on map order.
func inOrder[K cmp.Ordered, V any](items map[K]V) []V {
	if len(items) == 0 {
		return nil
	}
	values := make([]V, 0, len(items))
	for _, key := range slices.Sorted(maps.Keys(items)) {
		values = append(values, items[key])
	}
	return values
}

// without returns a copy of list less item, so a loop over list may call it.
func without[T comparable](list []T, item T) []T {
	if i := slices.Index(list, item); i >= 0 {
		return slices.Concat(list[:i], list[i+1:])
	}
	return list
}
