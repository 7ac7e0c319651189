package prtectl

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/goprte/goprte/client"
	"github.com/goprte/goprte/internal/api"
	"github.com/goprte/goprte/internal/resource/hostlist"
	"github.com/goprte/goprte/internal/shell"
)

// A view is one picture of a DVM for status --watch.
type view struct {
	now          time.Time
	status       *client.Status
	nodes        []client.Node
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

// draw returns at most height lines. The nodes get up to half of the room below
// the summary, and the lists share the rest.
func (v *view) draw() []string {
	s := v.status
	title := fmt.Sprintf("%s  %s, up %v  %s", s.Name, readiness(s), uptime(s, v.now), v.now.Format(time.TimeOnly))
	inUse := fmt.Sprintf("%d of %d in use, on %d of %d nodes", s.Used, s.Slots, s.NodesUp, s.Nodes)
	lines := []string{
		v.line(bold, title),
		v.line(plain, "Slots "+gauge(s.Used, s.Slots, 20)+" "+inUse),
		v.line(plain, fmt.Sprintf("Jobs  %d running, %d waiting, %d ended", s.Running, s.Waiting, s.Ended)),
		"",
	}
	lines = append(lines, v.drawNodes(max((v.height-len(lines))/2, 4))...)

	var sections []func(room int) []string
	if len(v.reservations) > 0 {
		sections = append(sections, func(room int) []string {
			headings := "RESERVATION" + strings.TrimPrefix(reservationHeadings, "ID")
			return v.rows(table(v.reservations, headings, reservationRow(v.now)), room)
		})
	}
	hasEnded := func(j client.JobInfo) bool { return j.State == api.JobEnded }
	if jobs := slices.DeleteFunc(slices.Clone(v.jobs), hasEnded); len(jobs) > 0 {
		sections = append(sections, func(room int) []string { return v.drawJobs(jobs, room) })
	}
	if len(v.events) > 0 {
		sections = append(sections, v.drawEvents)
	}
	for i, section := range sections {
		if room := (v.height-len(lines))/(len(sections)-i) - 1; room >= 2 {
			lines = append(append(lines, ""), section(room)...)
		}
	}
	return lines[:min(len(lines), v.height)]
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
	lines := v.rows(table(v.nodes, "NODE STATE SLOTS USED RESERVATION NOTE", func(n client.Node) []any {
		reservation, _, _ := strings.Cut(n.Reservation, "-")
		note := strings.TrimSpace(strings.Join(n.Features, ",") + " " + n.Reason)
		return []any{n.Name, n.State, gauge(n.Used, n.Slots, 10), fmt.Sprintf("%d/%d", n.Used, n.Slots), reservation, note}
	}), room)
	for i, n := range v.nodes {
		lines[i+1] = v.paint(nodeStyles[styleOf(n)].tint, lines[i+1])
	}
	return lines
}

// drawMap draws the nodes as marks in their order, each for several nodes if
// need be, and names those that are down or drained.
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

// drawJobs shows the head of the queue even when many jobs run. The summary
// counts those that do not fit.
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
	running = running[:min(len(running), max(rows-len(waiting), rows/2))]
	waiting = waiting[:min(len(waiting), rows-len(running))]
	return v.rows(table(append(running, waiting...), "JOB STATE SIZE COMMAND", func(j client.JobInfo) []any {
		what := shell.Join(j.Command)
		if j.Name != "" {
			what = j.Name + ": " + what
		}
		if j.Reason != "" {
			what = shorten(what, 24) + " (" + j.Reason + ")"
		}
		return []any{v.short(j.ID), j.State, j.Size, what}
	}), room)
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
