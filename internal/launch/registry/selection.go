package registry

import (
	"errors"
	"fmt"
	"slices"
	"strings"
)

// A selection is a parameter that lists components to use or to leave out.
type selection struct {
	names   []string
	exclude bool
}

// parseSelection takes PRRTE's names as well as ours. Excluding a component that
// we do not have does no harm, so only names to use must be known.
func parseSelection(param string, known ...string) (selection, error) {
	list, exclude := strings.CutPrefix(strings.TrimSpace(param), "^")
	s := selection{exclude: exclude}
	for name := range strings.SplitSeq(list, ",") {
		switch name = strings.TrimSpace(name); name {
		case "":
			continue
		case "rsh":
			name = "ssh"
		case "tm", "torque":
			name = "pbs"
		case "gridengine":
			name = "sge"
		}
		if strings.HasPrefix(name, "^") {
			return s, errors.New("^ goes once, before the whole list")
		}
		if !exclude && !slices.Contains(known, name) {
			return s, fmt.Errorf("%q is not one of %s", name, strings.Join(known, ", "))
		}
		s.names = append(s.names, name)
	}
	return s, nil
}

func (s selection) allows(name string) bool {
	return len(s.names) == 0 || slices.Contains(s.names, name) != s.exclude
}
