package place

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/goprte/goprte/internal/resource/cpuset"
	"github.com/goprte/goprte/internal/resource/hostfile"
	"github.com/goprte/goprte/internal/resource/topo"
)

// A rankLine is one "rank R=HOST slot=SPEC".
type rankLine struct {
	rank  int
	host  hostfile.Entry // with the file and line
	slots []slotSpec
}

// A slotSpec is logical indexes of CPUs within each of some packages.
type slotSpec struct {
	packages cpuset.Set // nil if cpus count through the whole node
	cpus     cpuset.Set // nil for all
}

// parseRankfile returns the lines in the order of their ranks, which must run from 0 without a gap.
func parseRankfile(name string, data []byte) ([]rankLine, error) {
	text, err := hostfile.Lines(name, data)
	switch {
	case err != nil:
		return nil, err
	case len(text) == 0:
		return nil, fmt.Errorf("%s: the rankfile places no rank", name)
	case len(text) > MaxRanks:
		return nil, fmt.Errorf("%s: the rankfile has more than %d ranks", name, MaxRanks)
	}
	lines := make([]rankLine, len(text))
	for i, t := range text {
		if lines[i], err = parseRankLine(t.Text); err != nil {
			return nil, fmt.Errorf("%s:%d: %w", name, t.Number, err)
		}
		lines[i].host.File, lines[i].host.Line = name, t.Number
	}
	slices.SortStableFunc(lines, func(a, b rankLine) int { return a.rank - b.rank })
	for i, line := range lines {
		switch {
		case line.rank < i:
			previous := lines[i-1].host.Line
			return nil, fmt.Errorf("%s: rank %d is already placed on line %d", line.host.Where(), line.rank, previous)
		case line.rank > i:
			return nil, fmt.Errorf("%s: rank %d is placed, but no line places rank %d", line.host.Where(), line.rank, i)
		}
	}
	return lines, nil
}

// parseRankLine relies on hostfile.Lines to have removed the spaces around "=".
func parseRankLine(text string) (line rankLine, err error) {
	head, rest, _ := strings.Cut(text, "=")
	number, isRank := strings.CutPrefix(strings.ToLower(head), "rank")
	host, rest, _ := strings.Cut(rest, " ")
	key, spec, _ := strings.Cut(rest, "=")
	if !isRank || !strings.EqualFold(key, "slot") && !strings.EqualFold(key, "slots") {
		return line, fmt.Errorf("%.80q is not of the form: rank 0=host slot=0-3", text)
	}
	number = strings.TrimSpace(number)
	if line.rank, err = strconv.Atoi(number); err != nil || line.rank < 0 {
		return line, fmt.Errorf("%.40q is not a rank number", number)
	}
	if line.host, err = hostfile.ParseName(strings.TrimSuffix(host, ",")); err != nil {
		return line, err
	}
	line.slots, err = parseSlots(spec)
	return line, err
}

// parseSlots reads "3", "1-2,4", "1:0-2" or "0:*", and several of these joined
// by ";". After a comma, "P:" starts on another package, as in "0:1,1:1".
func parseSlots(text string) ([]slotSpec, error) {
	text = strings.NewReplacer(" - ", "-", "- ", "-", " -", "-").Replace(strings.Trim(text, `"';, `))
	if text == "" {
		return nil, errors.New("slot= needs CPUs, such as 0-3 or 1:0-2")
	}
	var specs []slotSpec
	for group := range strings.SplitSeq(text, ";") {
		first := len(specs)
		for item := range strings.SplitSeq(group, ",") {
			var spec slotSpec
			if packages, cpus, ok := strings.Cut(item, ":"); ok {
				if len(specs) > first && specs[first].packages == nil {
					return nil, fmt.Errorf("%.40q mixes CPUs of the node with CPUs of a package; separate them with ;", group)
				}
				list, err := parseIndexes(packages)
				if err != nil {
					return nil, err
				}
				spec.packages = cpuset.Of(list...)
				item = cpus
			} else if len(specs) > first {
				spec.packages = specs[len(specs)-1].packages
			}
			if strings.TrimSpace(item) != "*" {
				list, err := parseIndexes(item)
				if err != nil {
					return nil, err
				}
				spec.cpus = cpuset.Of(list...)
			}
			specs = append(specs, spec)
		}
	}
	return specs, nil
}

// cpusOn returns the CPUs that the line means on a node whose CPUs are objects of level cpu.
func (line rankLine) cpusOn(n *Node, cpu topo.Level) (cpuset.Set, error) {
	var set cpuset.Set
	for _, spec := range line.slots {
		level, within := topo.Package, spec.packages
		if within == nil {
			level, within = topo.Machine, cpuset.Of(0)
		}
		objects := n.Topo.Objects(level)
		for i := range within.All() {
			if i >= len(objects) {
				return nil, noRoom("%s: %s has no package %d; its last is %d", line.host.Where(), n.Name, i, len(objects)-1)
			}
			o := objects[i]
			if spec.cpus == nil {
				set = set.Union(o.CPUs)
			}
			first := n.Topo.IndexOf(cpu, o.CPUs.First())
			last := n.Topo.IndexOf(cpu, n.Topo.Objects(topo.Thread)[o.End-1].ID)
			for c := range spec.cpus.All() {
				if first+c > last {
					where := n.Name
					if level == topo.Package {
						where = fmt.Sprintf("package %d of %s", i, n.Name)
					}
					return nil, noRoom("%s: %s has no %s %d; its last is %d", line.host.Where(), where, cpu, c, last-first)
				}
				set = set.Union(n.Topo.Objects(cpu)[first+c].CPUs)
			}
		}
	}
	return set, nil
}
