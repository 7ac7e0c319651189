package prtectl

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/goprte/goprte/client"
	"github.com/goprte/goprte/internal/api"
	"github.com/goprte/goprte/internal/cli/display"
	"github.com/goprte/goprte/internal/resource/hostlist"
	"github.com/goprte/goprte/internal/shell"
)

// A view is one picture of a DVM for status --watch.
type view struct {
	now          time.Time
	status       *client.Status
	nodes        []client.Node
	loads        map[string]client.Load
	reservations []client.Reservation
	jobs         []client.JobInfo
	events       []client.Event

	width, height int
	colour        bool
}

// A tint is the parameter of a terminal's escape for a colour.
type tint string

const (
	plain  tint = ""
	bold   tint = "1"
	faint  tint = "2"
	red    tint = "31"
	green  tint = "32"
	yellow tint = "33"
)

// line cuts text to the view's width, and then colours it.
func (v *view) line(t tint, text string) string { return v.paint(t, shorten(text, v.width-1)) }

func (v *view) paint(t tint, text string) string {
	if !v.colour || t == plain {
		return text
	}
	return "\x1b[" + string(t) + "m" + text + "\x1b[0m"
}

// A section is a part of the view below the summary.
type section struct {
	// wants is how many lines would show all of it, and weight its share of those that are too few.
	wants, weight int
	draw          func(room int) []string
	room          int
}

// minRoom holds a heading, a row, and the count of those left out.
const minRoom = 3

// draw returns at most height lines.
func (v *view) draw() []string {
	s := v.status
	title := fmt.Sprintf("%s  %s, up %v  %s", s.Name, readiness(s), uptime(s, v.now), v.now.Format(time.TimeOnly))
	inUse := fmt.Sprintf("%d of %d in use, on %d of %d nodes", s.Used, s.Slots, s.NodesUp, s.Nodes)
	lines := []string{
		v.line(bold, title),
		v.line(plain, "Slots "+gauge(s.Used, s.Slots, min(max(v.width/5, 1), 20))+" "+inUse),
		v.line(plain, fmt.Sprintf("Jobs  %d running, %d waiting, %d ended", s.Running, s.Waiting, s.Ended)),
	}
	active := slices.DeleteFunc(slices.Clone(v.jobs), func(j client.JobInfo) bool { return j.State == api.JobEnded })
	jobs := &section{wants: len(active) + 1, weight: 4, draw: func(room int) []string { return v.drawJobs(active, room) }}
	nodes := &section{wants: len(v.nodes) + 1, weight: 4, draw: v.drawNodes}
	events := &section{wants: len(v.events) + 1, weight: 1, draw: v.drawEvents}
	reservations := &section{wants: len(v.reservations) + 1, weight: 1, draw: v.drawReservations}
	var gap []string
	if v.height >= 20 {
		gap = []string{""}
	}
	free := v.height - len(lines)
	share(free, len(gap), jobs, nodes, events, reservations)
	if nodes.room > 0 && nodes.room < nodes.wants { // The map may need less than it was given.
		nodes.wants = len(v.drawNodes(nodes.room))
		share(free, len(gap), jobs, nodes, events, reservations)
	}
	for _, s := range []*section{nodes, reservations, jobs, events} {
		if s.room > 0 {
			lines = slices.Concat(lines, gap, s.draw(s.room))
		}
	}
	return lines[:min(len(lines), v.height)]
}

// share gives out free lines. The sections that have rows get the least that is of use, in
// their order, and then the rest by their weights.
func share(free, gap int, sections ...*section) {
	for _, s := range sections {
		s.room = 0
		if least := min(s.wants, minRoom); s.wants > 1 && free >= gap+least {
			s.room = least
			free -= gap + least
		}
	}
	for before := 0; free != before; {
		before = free
		for _, s := range sections {
			if s.room > 0 {
				more := min(s.weight, s.wants-s.room, free)
				s.room += more
				free -= more
			}
		}
	}
}

func (v *view) drawReservations(room int) []string {
	headings := "RESERVATION" + strings.TrimPrefix(reservationHeadings, "ID")
	return v.rows(table(v.reservations, headings, reservationRow(v.now)), room)
}

// sparseTable is table without the columns that are empty, whose room a narrow terminal needs.
func sparseTable[T any](items []T, headings string, row func(T) []any) string {
	var kept []string
	rows := make([][]any, len(items))
	for column, heading := range strings.Fields(headings) {
		if slices.ContainsFunc(items, func(item T) bool { return row(item)[column] != "" }) {
			kept = append(kept, heading)
			for i, item := range items {
				rows[i] = append(rows[i], row(item)[column])
			}
		}
	}
	return table(rows, strings.Join(kept, " "), func(cells []any) []any { return cells })
}

func gauge(used, of, width int) string {
	full := min((used*width+of-1)/max(of, 1), width)
	full = max(full, 0)
	return "[" + strings.Repeat("#", full) + strings.Repeat(".", width-full) + "]"
}

// rows fits a table in so many lines, and counts what it leaves out.
func (v *view) rows(table string, room int) []string {
	lines := strings.Split(strings.TrimSuffix(table, "\n"), "\n")
	if len(lines) > room {
		kept := max(room-1, 2)
		lines = append(lines[:kept], fmt.Sprintf("and %d more", len(lines)-kept))[:room]
	}
	for i, text := range lines {
		lines[i] = v.line(plain, text)
	}
	lines[0] = v.paint(bold, lines[0])
	return lines
}

// A nodeStyle is how a node appears on the map.
type nodeStyle struct {
	mark, name string
	tint       tint
}

var nodeStyles = []nodeStyle{
	{".", "idle", plain}, {"+", "in use", green}, {"#", "full", green},
	{"-", string(api.NodeInactive), faint}, {"e", string(api.NodeExcluded), faint},
	{"d", string(api.NodeDrained), yellow}, {"X", string(api.NodeDown), red},
}

// styleOf returns an index into nodeStyles, where later is more worth seeing.
func styleOf(n client.Node) int {
	switch {
	case n.State != api.NodeUp:
		return max(slices.IndexFunc(nodeStyles, func(l nodeStyle) bool { return l.name == string(n.State) }), 0)
	case n.Used == 0:
		return 0
	case n.Used < n.Slots:
		return 1
	}
	return 2
}

// drawNodes gives each node a row if there is room, and otherwise a mark.
func (v *view) drawNodes(room int) []string {
	if len(v.nodes) >= room {
		return v.drawMap(room)
	}
	lines := v.rows(sparseTable(v.nodes, "NODE STATE SLOTS USED LOAD MEMORY RESERVATION NOTE", func(n client.Node) []any {
		reservation, _, _ := strings.Cut(n.Reservation, "-")
		note := strings.TrimSpace(strings.Join(n.Features, ",") + " " + n.Reason)
		var average, memory string
		if load, known := v.loads[n.Name]; known {
			average, memory = fmt.Sprintf("%.1f", load.Average), memoryOf(load)
		}
		used := fmt.Sprintf("%d/%d", n.Used, n.Slots)
		return []any{n.Name, n.State, gauge(n.Used, n.Slots, 10), used, average, memory, reservation, note}
	}), room)
	for i, n := range v.nodes {
		lines[i+1] = v.paint(nodeStyles[styleOf(n)].tint, lines[i+1])
	}
	return lines
}

func memoryOf(l client.Load) string {
	return display.Bytes(l.MemoryUsed) + "/" + display.Bytes(l.Memory)
}

// busiest names the node with the highest load, and that with the fullest memory.
func (v *view) busiest() string {
	loads := slices.SortedFunc(maps.Values(v.loads), func(a, b client.Load) int { return cmp.Compare(a.Node, b.Node) })
	full := func(l client.Load) float64 { return float64(l.MemoryUsed) / float64(l.Memory) }
	byLoad := slices.MaxFunc(loads, func(a, b client.Load) int { return cmp.Compare(a.Average, b.Average) })
	byMemory := slices.MaxFunc(loads, func(a, b client.Load) int { return cmp.Compare(full(a), full(b)) })
	return fmt.Sprintf("most: load %.1f on %s, memory %s on %s", byLoad.Average, byLoad.Node, memoryOf(byMemory),
		byMemory.Node)
}

// drawMap draws the nodes as marks in their order, each for several nodes if
// need be, and names those that are down, drained or busiest.
func (v *view) drawMap(room int) []string {
	names := make([][]string, len(nodeStyles))
	for _, n := range v.nodes {
		names[styleOf(n)] = append(names[styleOf(n)], n.Name)
	}
	var key, troubles []string
	for i, style := range nodeStyles {
		if len(names[i]) == 0 {
			continue
		}
		key = append(key, fmt.Sprintf("%s %d %s", style.mark, len(names[i]), style.name))
		if style.tint == red || style.tint == yellow {
			troubles = append(troubles, v.line(style.tint, style.name+": "+hostlist.Compress(names[i])))
		}
	}
	if len(v.loads) > 0 {
		troubles = append(troubles, v.line(plain, v.busiest()))
	}
	troubles = troubles[:min(len(troubles), max(room-2, 0))]
	columns := max((v.width-1)/10*10, 1)
	marks := columns * max(room-1-len(troubles), 1)
	each := (len(v.nodes) + marks - 1) / marks
	heading := "NODES  " + strings.Join(key, "  ")
	if each > 1 {
		heading += fmt.Sprintf("  (%d a mark)", each)
	}
	lines := []string{v.line(bold, heading)}
	for row := range slices.Chunk(v.nodes, columns*each) {
		var text strings.Builder
		for group := range slices.Chunk(row, each) {
			worst := slices.MaxFunc(group, func(a, b client.Node) int { return styleOf(a) - styleOf(b) })
			style := nodeStyles[styleOf(worst)]
			text.WriteString(v.paint(style.tint, style.mark))
		}
		lines = append(lines, text.String())
	}
	return append(lines, troubles...)
}

// drawJobs shows the head of the queue even when many jobs run, and counts those that
// do not fit.
func (v *view) drawJobs(jobs []client.JobInfo, room int) []string {
	var running, waiting []client.JobInfo
	for _, j := range jobs {
		if j.State == api.JobWaiting {
			waiting = append(waiting, j)
		} else {
			running = append(running, j)
		}
	}
	rows := room - 1
	if len(jobs) > rows {
		rows--
	}
	runs := min(len(running), max(rows-len(waiting), (rows+1)/2))
	waits := min(len(waiting), rows-runs)
	shown := slices.Concat(running[:runs], waiting[:waits])
	lines := v.rows(table(shown, "JOB STATE SIZE TIME NODES COMMAND", v.jobRow), room)
	if len(shown) < len(jobs) {
		const format = "and %d more: %d running, %d waiting"
		lines = append(lines, v.line(faint, fmt.Sprintf(format, len(jobs)-len(shown), len(running)-runs, len(waiting)-waits)))
	}
	return lines
}

// jobRow gives the time for which a job has run or else waited.
func (v *view) jobRow(j client.JobInfo) []any {
	what := shell.Join(j.Command)
	if j.Name != "" {
		what = j.Name + ": " + what
	}
	if j.Reason != "" {
		what = shorten(what, 24) + " (" + j.Reason + ")"
	}
	since := cmp.Or(j.Started, j.Submitted, &v.now)
	elapsed := max(v.now.Sub(*since), 0).Round(time.Second)
	return []any{v.short(j.ID), j.State, j.Size, elapsed, shorten(hostlist.Compress(j.Nodes), max(v.width/4, 8)), what}
}

// short drops the DVM's name from a job's id.
func (v *view) short(job string) string { return strings.TrimPrefix(job, v.status.Name) }

func (v *view) drawEvents(room int) []string {
	lines := []string{v.line(bold, "EVENTS")}
	for _, e := range v.events[max(len(v.events)+1-room, 0):] {
		t := plain
		if isFailure(e) {
			t = red
		}
		e.Job = v.short(e.Job)
		lines = append(lines, v.line(t, describe(&e)))
	}
	return lines
}

func isFailure(e client.Event) bool {
	switch e.Type {
	case api.EventNodeDown, api.EventDVMChangeFailed, api.EventDeviceDown:
		return true
	}
	return e.Exit != nil && *e.Exit != 0
}
