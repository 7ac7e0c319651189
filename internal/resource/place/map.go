package place

import (
	"cmp"
	"fmt"
	"iter"
	"slices"

	"github.com/goprte/goprte/internal/resource/hostfile"
)

// An app is the placing of one App.
type app struct {
	*job
	Policy
	spec  App
	index int
	first int    // its first rank
	picks []pick // nil for all nodes
	keys  []key  // of its ranks, in the order placed

	sees sight
	// slotsInAll is the most ranks that an app of no stated size gets.
	slotsInAll int

	excess bool // the free slots and CPUs of all nodes are used up

	// The reason that a node with a slot to spare last turned a rank away.
	obstacle func() string
	// An error that ends the attempt. Once it is set, no rank is taken.
	err error
}

func (a *app) place() (err error) {
	a.advanceFrontier()
	switch {
	case a.by == bySeq:
		return a.mapSequence()
	case len(a.spec.Hosts) > 0:
		if a.picks, err = a.selectNodes(a.spec.Hosts); err != nil {
			return err
		}
	}
	if a.orte {
		a.settleAsORTE()
	}
	a.keys = make([]key, 0, a.spec.Procs)
	switch {
	case a.by == byRankfile:
		return a.mapRankfile()
	case a.ppr > 0 || a.perNode > 0 && !a.orte:
		a.mapPattern()
	case a.spec.PerNode > 0:
		a.mapBlocks()
	default:
		if a.orte {
			a.mapAsORTE()
		}
		a.mapSlots(false)
		if a.shared && a.spec.Procs > 0 {
			a.mapSlots(true)
		}
		a.mapExcess()
	}
	switch {
	case a.err != nil:
		return a.err
	case a.placed() < max(a.spec.Procs, 1):
		return a.shortage()
	}
	a.number()
	return nil
}

func (a *app) placed() int { return len(a.Ranks) - a.first }

// wanted returns how many more ranks the app would take.
func (a *app) wanted() int {
	switch {
	case a.err != nil:
		return 0
	case a.spec.Procs == 0 && a.slotsInAll == unlimited:
		return unlimited
	case a.spec.Procs == 0:
		return a.slotsInAll - a.placed()
	}
	return a.spec.Procs - a.placed()
}

// candidates yields the app's nodes in order, each with its place in that order.
func (a *app) candidates() iter.Seq2[int, pick] { return a.candidatesFrom(0, false) }

// candidatesFrom is candidates, except that it may leave out the nodes before first and, with
// onlyOpen, those that are Full.
func (a *app) candidatesFrom(first int, onlyOpen bool) iter.Seq2[int, pick] {
	return func(yield func(int, pick) bool) {
		goesOn := func(order int, p pick) bool { return a.noLocal == yes && a.nodes.At(p.node).Local || yield(order, p) }
		for i, p := range a.picks {
			if !goesOn(i, p) {
				return
			}
		}
		for i := first; a.picks == nil; i++ {
			if onlyOpen {
				i = a.nodes.NextOpen(i, a.CountsThreads())
			}
			if i == a.nodes.Len() || !goesOn(i, whole(i)) {
				return
			}
		}
	}
}

// visit returns a node's state, ready for this app.
func (a *app) visit(order int, p pick) *nodeState {
	s := a.states[p.node]
	if s == nil {
		s = &nodeState{Node: a.nodes.At(p.node), index: p.node}
		a.states[p.node] = s
	}
	if s.app != a {
		s.appState = appState{app: a, order: order, slots: slotsOf(&s.Node, a.cpu()), cap: p.cap, most: p.most}
		a.err = cmp.Or(a.err, a.prepare(s))
	}
	return s
}

// room returns the slots that the app may still use at s.
func (s *nodeState) room() int { return max(0, min(s.slots-s.Used-s.ranks, s.cap-s.count)) }

// mayExceed reports whether the app may put more ranks on a node than it has slots.
func (a *app) mayExceed(n *Node) bool {
	return a.oversubscribe == yes || a.oversubscribe == open && n.Soft && (!a.req.Exclusive || n.Used == 0)
}

// mapSlots uses the free slots: node after node, or one on each node in turn.
// With again, a device that has a rank may get more.
func (a *app) mapSlots(again bool) {
	inTurn := a.by == byNode || a.span || again
	takes := func(s *nodeState) bool {
		if a.wanted() == 0 || s.room() == 0 {
			return false
		}
		took := a.take(s, again)
		if !took && a.err == nil && a.mustFill(s) {
			a.err = noRoom("without -n, each of the %d slots of %s gets a rank, but %s", s.count+s.room(), s.Name, a.obstacle())
		}
		return took
	}
	var active []*nodeState
	for order, p := range a.candidatesFrom(a.frontier.index, true) {
		if a.wanted() == 0 {
			return
		}
		if n := a.nodes.At(p.node); n.Full(a.CountsThreads()) {
			continue
		}
		s := a.visit(order, p)
		for takes(s) {
			if inTurn {
				active = append(active, s)
				break
			}
		}
	}
	for len(active) > 0 && a.wanted() > 0 {
		active = keep(active, takes)
	}
}

// mustFill reports whether it is an error that s turns a rank away. Without -n
// the slots that a user counted out are the job's size, unless the mapping has a count of its own.
func (a *app) mustFill(s *nodeState) bool {
	counted := s.Slots > 0 && !s.Soft || s.cap < unlimited
	return a.spec.Procs == 0 && counted && s.Load.idle() && a.by != byDevice && a.peList == nil
}

// keep calls ok on each node in order, and returns those for which it held.
func keep(states []*nodeState, ok func(*nodeState) bool) []*nodeState {
	kept := states[:0]
	for _, s := range states {
		if ok(s) {
			kept = append(kept, s)
		}
	}
	return kept
}

// mapExcess shares what the slots could not hold, levelling the nodes' excess.
func (a *app) mapExcess() {
	if a.spec.Procs == 0 || a.wanted() == 0 {
		return
	}
	a.excess = true
	var active []*nodeState
	onlyUnused := a.oversubscribe == no || a.oversubscribe == open && a.req.Exclusive
	for order, p := range a.candidatesFrom(0, onlyUnused) {
		if n := a.nodes.At(p.node); a.mayExceed(&n) {
			active = append(active, a.visit(order, p))
		}
	}
	excess := func(s *nodeState) int { return max(0, s.Used+s.ranks-s.slots, s.count-s.cap) }
	for len(active) > 0 && a.wanted() > 0 {
		least := excess(slices.MinFunc(active, func(s, t *nodeState) int { return excess(s) - excess(t) }))
		active = keep(active, func(s *nodeState) bool { return excess(s) > least || a.wanted() > 0 && a.take(s, a.shared) })
	}
}

// mapBlocks is Hydra's -ppn. A block's size stands in for a node's slots, and
// the mapping goes round again if ranks are left.
func (a *app) mapBlocks() {
	size := a.spec.PerNode
	strict := a.oversubscribe == no
	takes := func(s *nodeState) bool {
		for range min(size, a.wanted()) {
			if strict && s.room() == 0 || !a.take(s, a.shared) {
				return false
			}
		}
		return true
	}
	var active []*nodeState
	passedOver := false
	for order, p := range a.candidates() {
		if a.wanted() == 0 {
			return
		}
		s := a.visit(order, p)
		if !strict && !s.Soft {
			s.slots = max(s.slots, size)
			s.cap = max(s.cap, size)
		}
		if s.Used > 0 && s.room() < min(size, a.wanted()) && !a.mayExceed(&s.Node) {
			passedOver = true
		} else if takes(s) {
			active = append(active, s)
		}
	}
	// The blocks that were due to a busy node must wait for it.
	for a.spec.Procs > 0 && !passedOver && len(active) > 0 && a.wanted() > 0 {
		active = keep(active, takes)
	}
}

// countAt returns the ranks that -npernode or -npersocket beside a mapping gives a node.
func (a *app) countAt(s *nodeState) int { return a.perNode * s.objects(a.perLevel) }

// patternAt returns a node's share of a pattern, and the objects that ppr fills there.
func (a *app) patternAt(s *nodeState) (share int, objects []int) {
	if a.ppr == 0 {
		return a.countAt(s), nil
	}
	objects = a.patternObjects(s)
	share = a.ppr * len(objects)
	switch {
	case a.perNode == 0 || share == a.countAt(s):
	case a.orte:
		a.note("as in Open MPI 4, ppr overrules the count of ranks for each %s", a.perLevel)
	default:
		share = min(share, a.countAt(s))
	}
	return share, objects
}

// mapPattern is ppr, or -npernode beside a mapping. A node takes its whole share or the
// job fails, except that a job of a given size passes over a node that others keep busy.
func (a *app) mapPattern() {
	for order, p := range a.candidates() {
		if a.wanted() == 0 {
			return
		}
		s := a.visit(order, p)
		share, objects := a.patternAt(s)
		share = min(share, a.wanted())
		fits := share <= s.room() || a.mayExceed(&s.Node)
		for fits && s.count < share {
			if a.ppr > 0 {
				fits = a.takeOn(s, objects[s.count/a.ppr])
			} else {
				fits = a.take(s, a.shared)
			}
		}
		switch {
		case fits || a.err != nil:
		case a.spec.Procs > 0 && (s.Used > 0 || !s.Load.idle()):
			a.removeRanks(s)
		case share > s.count+s.room() && !a.mayExceed(&s.Node):
			a.err = noRoom("the mapping puts %s on %s, which has %s; raise its slots or add --oversubscribe",
				plural(share, "rank"), s.Name, plural(s.room(), "free slot"))
		default:
			a.err = noRoom("the mapping puts %s on %s, but %s", plural(share, "rank"), s.Name, a.obstacle())
		}
	}
	if a.wanted() > 0 && a.obstacle == nil && a.placed() < a.spec.Procs {
		a.err = noRoom("-n asks for %s, but the pattern yields %d on the nodes that have room; "+
			"lower -n, raise the pattern's count or name more hosts",
			plural(a.spec.Procs, "rank"), a.placed())
	}
}

// mapSequence puts one rank on the node of each line. Apps that share a file continue through it.
func (a *app) mapSequence() error {
	entries := a.seq
	if len(entries) == 0 {
		entries = a.spec.Hosts
	}
	if len(entries) == 0 {
		entries = a.req.Apps[0].Hosts
	}
	if len(entries) == 0 {
		return invalid("--map-by seq needs a list of nodes; give --hostfile, or --map-by seq:file=FILE")
	}
	all, err := a.resolveSequence(entries)
	if err != nil {
		return err
	}
	if a.seqUsed == nil {
		a.seqUsed = map[string]int{}
	}
	source := entries[0].Where() + " " + entries[0].String()
	if entries[0].Line > 0 {
		all = all[min(a.seqUsed[source], len(all)):]
	}
	var lines []hostRef
	for i := 0; i < len(all) && len(lines) < a.wanted(); i++ {
		if a.noLocal != yes || !a.nodes.At(all[i].node).Local {
			lines = append(lines, all[i])
		}
	}
	if len(lines) < max(a.spec.Procs, 1) {
		return invalid("--map-by seq places one rank for each line, and %s has %s left for %s",
			cmp.Or(entries[0].File, "--host"), plural(len(lines), "line"), plural(max(a.spec.Procs, 1), "rank"))
	}
	for _, line := range lines {
		if err := a.takeAt(line, func(s *nodeState) bool { return a.takeInSequence(s, line.entry) }); err != nil {
			return err
		}
		a.seqUsed[source]++
	}
	return nil
}

// resolveSequence is resolve, done once for all the apps that share the entries.
func (j *job) resolveSequence(entries []hostEntry) ([]hostRef, error) {
	if lines, known := j.seqLines[&entries[0]]; known {
		return lines, nil
	}
	lines, _, err := j.resolve(entries)
	dependsOnUse := slices.ContainsFunc(entries, func(e hostEntry) bool { return e.Relative == hostfile.Empty })
	if err == nil && !dependsOnUse {
		j.seqLines = map[*hostEntry][]hostRef{&entries[0]: lines}
	}
	return lines, err
}

// rankLines returns the app's part of its rankfile. Ranks are numbered through the job,
// unless a file that no earlier app has is too short for that.
func (a *app) rankLines() []rankLine {
	lines := a.rankfile[min(a.first, len(a.rankfile)):]
	switch {
	case a.first == 0 || slices.ContainsFunc(a.policies[:a.index], func(p Policy) bool { return p.file == a.file }):
	case len(lines) < max(a.spec.Procs, 1):
		return a.rankfile
	default:
		a.note("program %d begins at rank %d, so the lines of %s for lower ranks are not used", a.index+1, a.first, a.file)
	}
	return lines
}

func (a *app) mapRankfile() error {
	lines := a.rankLines()
	if len(lines) < max(a.spec.Procs, 1) {
		return invalid("%s: no line places rank %d; add one or lower -n", a.file, a.first+len(lines))
	}
	picked := make(map[int]bool, len(a.picks))
	for _, p := range a.picks {
		picked[p.node] = true
	}
	for i := range min(len(lines), a.wanted()) {
		line := &lines[i]
		node, err := a.locate(line.host)
		if err == nil && a.picks != nil && !picked[node] {
			err = invalid("%s: %s is not among the hosts that %s selects",
				line.host.Where(), a.nodes.At(node).Name, cmp.Or(a.spec.Hosts[0].File, "--host"))
		}
		if err == nil {
			err = a.takeAt(hostRef{&line.host, node}, func(s *nodeState) bool { return a.takeLine(s, line) })
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// takeAt places the one rank of a line of a file, which has no other node to go to.
func (a *app) takeAt(line hostRef, take func(*nodeState) bool) error {
	s := a.visit(0, whole(line.node))
	switch {
	case s.Local && a.noLocal == yes:
		return invalid("%s: %s is the local node, which NOLOCAL rules out", line.entry.Where(), s.Name)
	case s.room() == 0 && !a.mayExceed(&s.Node):
		return noRoom("%s: %s has no slot left of its %d for rank %d; raise its slots or add --oversubscribe",
			line.entry.Where(), s.Name, s.slots, len(a.Ranks))
	case !take(s) && a.err == nil:
		return noRoom("%s: cannot place rank %d: %s", line.entry.Where(), len(a.Ranks), a.obstacle())
	}
	return a.err
}

// shortage explains why ranks are left over.
func (a *app) shortage() error {
	asked := plural(max(a.spec.Procs, 1), "rank")
	if a.req.Terse {
		return &refusal{ErrNoRoom, "no room for " + asked}
	}
	if a.obstacle != nil {
		return noRoom("cannot place %s, only %d: %s", asked, a.placed(), a.obstacle())
	}
	var names []string
	slots, used := 0, 0
	for _, p := range a.candidates() {
		n := a.nodes.At(p.node)
		all := slotsOf(&n, a.cpu())
		taken := n.Used
		if s := a.states[p.node]; s != nil {
			taken += s.ranks
			if s.app == a {
				taken -= s.count
			}
		}
		allowed := min(all, p.cap)
		free := max(0, min(all-taken, p.cap))
		names = append(names, n.Name)
		slots += allowed
		used += allowed - free
	}
	switch {
	case len(names) == 0 && a.noLocal == yes:
		return noRoom("no node is left for %s once NOLOCAL rules out this one; name others with --host", asked)
	case len(names) == 0:
		return noRoom("no node is left for %s", asked)
	}
	there := plural(slots, "slot")
	if used > 0 {
		there += fmt.Sprintf(", %d of them in use,", used)
	}
	return noRoom("not enough slots for %s: there %s on %s; "+
		"give hosts more (--host name:N, or slots=N in a hostfile) or add --oversubscribe",
		asked, verb(slots)+there, brief(names))
}

func verb(n int) string {
	if n == 1 {
		return "is "
	}
	return "are "
}
