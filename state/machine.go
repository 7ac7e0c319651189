// Package state is the controller's state machine. Events go in and actions
// come out; it does no I/O, starts no goroutine and reads no clock, and the same
// events always give the same actions. Package controller runs it on the real
// world, and the simulator on a virtual one.
//
// A request is vetted completely, then named, then committed, so a refused one
// leaves no trace. Each gets exactly one answer, and none can end the DVM. The
// life cycles of nodes and of jobs are the tables in node.go and job.go.
package state

import (
	"fmt"
	"log/slog"
	"strconv"
	"time"

	"github.com/goprte/goprte/internal/api"
	"github.com/goprte/goprte/internal/rank/collective"
	"github.com/goprte/goprte/internal/resource/features"
	"github.com/goprte/goprte/internal/resource/place"
	"github.com/goprte/goprte/internal/resource/rset"
	"github.com/goprte/goprte/internal/resource/topo"
	"github.com/goprte/goprte/internal/transport/wire"
	"github.com/goprte/goprte/ras"
	"github.com/goprte/goprte/session"
)

// A Config is all that a Machine is told before it starts.
type Config struct {
	// Status holds the fields of the DVM's summary that never change.
	Status api.Status
	// Settings go to every daemon. Starter there says how daemons are started.
	Settings *wire.Settings
	Mode     Mode
	// Nodes is the pool. LocalNames are those of the controller's host, which
	// need not be in it.
	Nodes      []ras.Node
	LocalNames []string
	// Resources is the R that the nodes' promises come from, if any. With
	// Configured its nodes have fixed vpids, and may be offline.
	Resources  *rset.R
	Configured bool
	// Closed is set when a scheduler owns the pool, so that no node can be added
	// by name. CanAcquire is set if it can be asked for more.
	Closed, CanAcquire bool

	// Radix is the most children that a daemon is given.
	Radix int
	// LaunchTimeout bounds the wait for a daemon's report.
	LaunchTimeout time.Duration

	// SlotsOf gives the slots of a node without a count. Nil means one a CPU.
	SlotsOf func(*topo.Topology) int
	// Policy is for whatever a job leaves unsaid.
	Policy place.Policy
	// Suggested and Pins are the resource manager's wishes, for jobs that choose
	// no placement.
	Suggested *place.Policy
	Pins      []ras.Pin
	// ExecAgent is for jobs that give none, and Env precedes each app's own.
	ExecAgent []string
	Env       []api.EnvEdit
	User      features.User
}

// A Mode says where a DVM's daemons come from.
type Mode uint8

// The values of Mode.
const (
	// Launched daemons are started by a launcher.
	Launched Mode = iota
	// BySite daemons are started by the site, and dial in when they come.
	BySite
	// OnPaper there are none, and jobs are only placed.
	OnPaper
)

// A Machine is the state of one DVM.
type Machine struct {
	Config
	now     time.Time
	actions []Action
	timers  timers
	// serial numbers launches, questions and tickets.
	serial uint64

	// formed is set once the first nodes are ready, and closing once the DVM is
	// to end. failure is why it could not form.
	formed, closing, ended bool
	failure                *api.Error

	pool       ras.Pool[*node]
	topologies topo.Store
	book       *session.Book
	forest
	changes
	inventory

	jobs    map[wire.JobID]*job
	lastJob wire.JobID
	history
	queue
	files     fileClaims
	questions map[uint64]*question
	board     *collective.Board

	tools       map[toolID]*tool
	subscribers []*call
}

// New returns a Machine that awaits Start.
func New(c Config) *Machine {
	m := &Machine{
		Config: c, board: collective.New(),
		book:      session.NewBook(c.Status.Name + " " + strconv.FormatInt(c.Status.Started.UnixNano(), 10)),
		jobs:      map[wire.JobID]*job{},
		questions: map[uint64]*question{},
		tools:     map[toolID]*tool{},
	}
	m.self = &daemon{phase: attached}
	m.daemons = map[wire.Vpid]*daemon{0: m.self}
	m.launches = map[uint32]*launch{}
	m.tickets = map[uint64]*ticket{}
	m.lines = map[string]*line{}
	return m
}

// Apply takes an event that happened at the given time, and returns what to do.
// The slice is valid until the next call.
func (m *Machine) Apply(now time.Time, e Event) []Action {
	clear(m.actions)
	m.now, m.actions = now, m.actions[:0]
	if m.ended {
		return nil
	}
	switch e := e.(type) {
	case Start:
		m.form(e.Report)
	case Received:
		if d := m.daemons[e.From]; d != nil {
			m.receive(d, e.Message)
		}
	case Granted:
		m.granted(e)
	case Tick:
		m.timers.fire(now)
		m.effect(m.board.Expire(now))
	case Shutdown:
		m.shutDown()
	}
	m.followUp()
	return m.actions
}

// Deadline returns when the Machine must be given a Tick, or the zero time.
func (m *Machine) Deadline() time.Time {
	ours, boards := m.timers.next(), m.board.Deadline()
	if ours.IsZero() || !boards.IsZero() && boards.Before(ours) {
		return boards
	}
	return ours
}

func (m *Machine) receive(d *daemon, message wire.Message) {
	switch message := message.(type) {
	case *wire.Output:
		m.output(d, message)
	case *wire.FromTool:
		m.fromTool(d, message)
	case *wire.ToolGone:
		m.toolGone(m.tools[toolID{d.Vpid, message.Tool}])
	case *wire.Started:
		m.started(m.shareOf(message.Job, d))
	case *wire.RankFailed:
		m.rankFailed(m.shareOf(message.Job, d), message)
	case *wire.Warning:
		m.warned(m.shareOf(message.Job, d), message.Text)
	case *wire.ClaimFiles:
		m.claimFiles(m.shareOf(message.Job, d), message.Names)
	case *wire.Vacated:
		m.vacated(m.shareOf(message.Job, d))
	case *wire.Done:
		m.done(m.shareOf(message.Job, d), message.Succeeded)
	case *wire.StdinTaken:
		m.stdinTaken(m.shareOf(message.Job, d), message.Open)
	case *wire.RankStates:
		m.rankStates(d, message)
	case wire.ExchangeMessage:
		m.effect(m.board.Handle(d.Vpid, message, m.now))
	case *wire.Report:
		m.reported(d, message)
	case *wire.Devices:
		m.devicesChanged(d, message.Devices)
	case *wire.Knock:
		m.knock(d, message)
	case *wire.Rejoined:
		m.rejoined(d, message.Parent)
	case *wire.ChildLost:
		m.childLost(d, message)
	case *wire.LaunchFailed:
		m.launchFailed(d, message)
	case *wire.FeaturesSet:
		m.featuresSet(d.node, message.State, message.Fault)
	default:
		m.logf(slog.LevelWarn, "dropped a %T from daemon %d", message, d.Vpid)
	}
}

// followUp does what an event has made possible. It runs last, so that no
// handler finds the state half changed by another.
func (m *Machine) followUp() {
	for m.nodesChanged || m.roomChanged {
		if m.nodesChanged {
			m.nodesChanged, m.roomChanged = false, true
			m.epoch++
			m.resumeDeferred()
			m.publishInventory()
		}
		m.roomChanged = false
		m.schedule()
	}
	if m.closing && len(m.jobs) == 0 {
		for _, l := range inOrder(m.launches) {
			m.abandon(l)
		}
		m.closeCalls()
		m.do(End{Err: m.failure})
		m.ended = true
	}
}

func (m *Machine) shutDown() {
	m.closing = true
	for _, j := range m.liveJobs() {
		m.fail(j, m.whyClosing())
	}
	m.hurry(m.liveJobs())
}

func (m *Machine) whyClosing() *api.Error {
	if m.failure != nil {
		return m.failure
	}
	return api.Errorf(api.CodeDVMLost, "the DVM was told to end")
}

func (m *Machine) next() uint64 {
	m.serial++
	return m.serial
}

func (m *Machine) do(a Action) { m.actions = append(m.actions, a) }

func (m *Machine) send(to wire.Vpid, message wire.Message) {
	m.do(Send{To: []wire.Vpid{to}, Message: message})
}

func (m *Machine) logf(level slog.Level, format string, args ...any) {
	m.do(Log{Level: level, Text: fmt.Sprintf(format, args...)})
}

func (m *Machine) after(d time.Duration, f func()) *timer { return m.timers.add(m.now.Add(d), f) }
