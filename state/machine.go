package state

import (
	"log/slog"
	"strconv"
	"time"

	"github.com/goprte/goprte/internal/api"
	"github.com/goprte/goprte/internal/rank/collective"
	"github.com/goprte/goprte/internal/resource/features"
	"github.com/goprte/goprte/internal/resource/hostfile"
	"github.com/goprte/goprte/internal/resource/place"
	"github.com/goprte/goprte/internal/resource/rset"
	"github.com/goprte/goprte/internal/resource/topo"
	"github.com/goprte/goprte/internal/transport/wire"
	"github.com/goprte/goprte/ras"
	"github.com/goprte/goprte/session"
	"github.com/goprte/goprte/state/internal/changes"
	"github.com/goprte/goprte/state/internal/daemontree"
	"github.com/goprte/goprte/state/internal/fileclaims"
	"github.com/goprte/goprte/state/internal/queue"
	"github.com/goprte/goprte/state/internal/timers"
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
	// LaunchLocal has the launcher start a daemon on the controller's node too, whose
	// own then runs no ranks.
	LaunchLocal bool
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

	// Rejoin is how long to keep trying to bring a lost node back. Zero is not at all.
	Rejoin time.Duration

	// A node without a count has DefaultSlots, or else a slot for each object at SlotLevel, or else
	// as many as SlotsOf says, which a journal cannot hold. With none of them it has one a core.
	DefaultSlots int
	SlotLevel    *topo.Level
	SlotsOf      func(*topo.Topology) int
	// Policy is for whatever a job leaves unsaid.
	Policy place.Policy
	// Suggested and Pins are the resource manager's bindings, for jobs that choose
	// no placement.
	Suggested *place.Policy
	Pins      []ras.Pin
	// ExecAgent is for jobs that give none, and Env precedes each app's own.
	ExecAgent []string
	Env       []api.EnvEdit
	User      features.User
	// OwnEnv is the controller's environment, which stands for the daemons' when a job
	// brings none.
	OwnEnv []string
	// ClaimCores has daemons keep ranks off the cores of the user's other runs.
	ClaimCores bool
	// Enclosing is the id of the job whose share the pool is, if any.
	Enclosing string
	// FirstJob, unless empty, is the name of job 1.
	FirstJob string
}

func (c *Config) slotsOf(t *topo.Topology) int {
	switch {
	case c.DefaultSlots == 0 && c.SlotLevel != nil:
		return len(t.Objects(*c.SlotLevel))
	case c.DefaultSlots == 0 && c.SlotsOf != nil:
		return c.SlotsOf(t)
	}
	return c.DefaultSlots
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
	now time.Time
	// serial numbers launches, questions, tickets and tools.
	serial uint64

	// formed is set once the first nodes are ready, and closing once the DVM is
	// to end. failure is why it could not form.
	formed, closing, ended bool
	failure                *api.Error
	recovery

	out    outbox
	timers timers.Heap[timeout]
	tools  toolTable

	pool      nodePool
	tree      *daemontree.Tree[*node]
	changes   changes.Tracker[*change, deferred]
	tickets   map[uint64]*ticket
	book      *session.Book
	inventory inventory

	jobs   jobTable
	placer placer
	queue  queue.Queue[*job, *node]
	// roomChanged is set when a waiting job might now fit, until followUp has run.
	roomChanged bool
	allWait     allWait
	files       fileclaims.Table[*share]
	questions   map[uint64]*question
	loadPolls   map[uint64]*loadPoll
	board       *collective.Board
	stackPolls  map[uint64]*stackPoll
}

// New returns a Machine that awaits Start.
func New(c Config) *Machine {
	seed := c.Status.Name + " " + strconv.FormatInt(c.Status.Started.UnixNano(), 10)
	m := &Machine{
		Config:    c,
		tools:     toolTable{},
		tree:      daemontree.New[*node](),
		tickets:   map[uint64]*ticket{},
		book:      session.NewBook(seed),
		jobs:      newJobTable(c.Status.Name, c.FirstJob),
		questions: map[uint64]*question{},
		loadPolls: map[uint64]*loadPoll{},
		board:     collective.New(),
	}
	m.stackPolls = map[uint64]*stackPoll{}
	m.out.journalled = c.Settings != nil && c.Settings.Journalled()
	m.pool = nodePool{config: &m.Config, out: &m.out, book: m.book, waiting: &m.queue}
	m.placer = placer{config: &m.Config, pool: &m.pool, book: m.book}
	m.placer.home = &node{Node: ras.Node{Host: hostfile.Host{Name: c.Status.Host}}, phase: up, daemon: m.tree.Root()}
	m.inventory = inventory{pool: &m.pool, out: &m.out}
	return m
}

// Apply takes an event that happened at the given time, and returns what to do.
// The slice is valid until the next call.
func (m *Machine) Apply(now time.Time, e Event) []Action {
	m.now = now
	m.out.reset(now)
	if m.ended {
		return nil
	}
	switch e := e.(type) {
	case Start:
		m.tree.BeginEpoch(e.Epoch)
		m.recall(e.Past)
		m.form(e.Report)
	case Received:
		if d := m.tree.Find(e.From); d != nil {
			m.receive(d, e.Message)
		}
	case Granted:
		m.granted(e)
	case Tick:
		m.tick()
	case Shutdown:
		m.suspend()
	case Succeeded:
		m.succeed(e)
	case JournalFault:
		m.journalFailed(e.Text)
	case Undigested:
		m.undigested(e)
	}
	m.followUp()
	return m.out.actions
}

// Deadline returns when the Machine must be given a Tick, or the zero time.
func (m *Machine) Deadline() time.Time {
	due := m.timers.Next()
	if boards := m.board.Deadline(); due.IsZero() || !boards.IsZero() && boards.Before(due) {
		due = boards
	}
	if !due.IsZero() && due.Before(m.catchingUp) {
		return m.catchingUp
	}
	return due
}

func (m *Machine) receive(d *daemon, message wire.Message) {
	switch message := message.(type) {
	case *wire.Output:
		if s := m.jobs.shareOf(message.Job, d); s != nil {
			s.forwardOutput(&m.out, message)
		}
	case *wire.FromTool:
		m.fromTool(d, message)
	case *wire.ToolGone:
		m.toolGone(m.tools[toolID{d.Vpid, message.Tool}])
	case *wire.Bound:
		m.bound(m.jobs.shareOf(message.Job, d), message)
	case *wire.Active:
		if s := m.jobs.shareOf(message.Job, d); s != nil && s.job.group.stallTimer != nil {
			m.heard(s.job.group)
		}
	case *wire.CargoTaken:
		m.jobs.shareOf(message.Job, d).cargoTaken(&m.out)
	case *wire.Started:
		m.started(m.jobs.shareOf(message.Job, d))
	case *wire.RankFailed:
		m.rankFailed(m.jobs.shareOf(message.Job, d), message)
	case *wire.Warning:
		if s := m.jobs.shareOf(message.Job, d); s != nil {
			m.out.raise(s.job, api.Event{Type: api.EventNote, Node: s.Node, Message: "warning: " + message.Text})
		}
	case *wire.ClaimFiles:
		m.claimFiles(m.jobs.shareOf(message.Job, d), message.Names)
	case *wire.Vacated:
		m.vacated(m.jobs.shareOf(message.Job, d))
	case *wire.Done:
		m.shareEnded(m.jobs.shareOf(message.Job, d), message)
	case *wire.StdinTaken:
		m.jobs.shareOf(message.Job, d).stdinTaken(&m.out, message.Open)
	case *wire.RankStates:
		if q := m.questions[message.Question]; q != nil && q.answer(d.Vpid, message.Ranks) {
			m.closeQuestion(q)
		}
	case *wire.Stacks:
		m.closeStackPoll(m.stackPolls[message.Question], message.Classes)
	case wire.ExchangeMessage:
		if !m.isEvictionsEcho(d, message) {
			m.applyEffects(m.board.Handle(d.Vpid, message, m.now))
		}
		if fetch, ok := message.(*wire.Fetch); ok && m.tree.Find(fetch.To) == nil {
			m.applyEffects(m.board.DaemonGone(fetch.To))
		}
	case *wire.Report:
		m.reported(d, message)
	case *wire.Devices:
		m.pool.devicesChanged(d, message)
	case *wire.NodeLoad:
		m.loadReported(d, message)
	case *wire.JoinRequest:
		m.dialled(d, message)
	case *wire.Rejoined:
		m.rejoined(d, message.Parent)
	case *wire.ChildLost:
		if child := m.tree.FindExactly(message.Child); child != nil && child.Parent() == d {
			m.lose(child, message.Reason)
		}
	case *wire.LaunchFailed:
		m.launchFailed(d, message)
	case *wire.FeaturesSet:
		m.pool.featuresSet(d.Node, message.State, message.Fault)
	default:
		m.out.logf(slog.LevelWarn, "dropped a %T from daemon %d", message, d.Vpid)
	}
}

// followUp does what an event has made possible. It runs last, so that no
// handler finds the state half changed by another.
func (m *Machine) followUp() {
	m.countSurvivors()
	for m.pool.changed || m.roomChanged {
		if m.pool.changed {
			m.pool.nextEpoch()
			for _, work := range m.changes.Resume() {
				m.attempt(work)
			}
			m.inventory.publish()
			m.queue.WakeAll()
		}
		m.roomChanged = false
		m.schedule()
	}
	m.inventory.publish()
	if len(m.jobs.live) == 0 {
		m.allWait.answer(&m.out)
	}
	if m.closing && len(m.jobs.live) == 0 && !m.ended {
		for _, l := range m.tree.Launches() {
			m.abandon(l)
		}
		m.closeCalls()
		m.noteEnd()
		m.out.do(End{Err: m.failure})
		m.ended = true
	}
}

func (m *Machine) shutDown() {
	m.closing = true
	for _, j := range m.jobs.allLive() {
		m.fail(j, m.whyClosing())
	}
	hurry(&m.out, m.jobs.allLive())
}

func (m *Machine) whyClosing() *api.Error {
	if m.failure != nil {
		return m.failure
	}
	if m.suspended {
		return api.Errorf(api.CodeDVMLost, "the DVM was told to end; its journal keeps the queue for the next")
	}
	return api.Errorf(api.CodeDVMLost, "the DVM was told to end")
}

func (m *Machine) next() uint64 {
	m.serial++
	return m.serial
}
