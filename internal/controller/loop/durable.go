package loop

import (
	"bytes"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/vmihailenco/msgpack/v5"

	"github.com/goprte/goprte/internal/clock"
	"github.com/goprte/goprte/internal/contain"
	"github.com/goprte/goprte/internal/controller/journal"
	"github.com/goprte/goprte/internal/fact"
	"github.com/goprte/goprte/internal/transport/wire"
	"github.com/goprte/goprte/state"
)

// A Durable is a Loop whose controller may die at any moment.
//
// The same inputs at the same times always give the same Machine and the same streams, so it
// journals those, and lets nothing out before they count. That includes acknowledgements, so
// whatever it had not journalled is still with its sender. The next controller reads the last
// checkpoint, takes the inputs again, and goes on as after a broken link.
type Durable struct {
	Orders
	Folder journal.Folder
	Clock  clock.Clock
	// Post queues an input for Take, and Release sends to the controller's daemon.
	Post    func(Input)
	Release func(wire.Message)
	// Observe, if set, is shown each event that is not being taken again, with its actions.
	Observe func(state.Event, []state.Action)

	loop   *Loop
	writer *journal.Writer
	// now is the time of the input in hand. It is ahead of a clock that is behind the last host's.
	now   time.Time
	ahead time.Duration

	// The inputs since the last Commit, their facts, and what they are to let out.
	inputs bytes.Buffer
	facts  []fact.Fact
	held   []wire.Message
	// hasty is held too, but need only be written.
	hasty []wire.Message
	// unsynced says that records wait for a sync, and lazy that one is due by the clock.
	unsynced, lazy bool
	// lastJob is the latest id that was given, and syncedJob the latest that counts.
	lastJob, syncedJob wire.JobID
	// trace sums up the actions since the checkpoint, by which a replay is checked.
	trace uint64

	replaying, sealing bool
	// fault is set while the journal cannot be written.
	fault error
	// poison has the cause for each message at which the Machine has panicked.
	poison map[delivery]string
}

// Orders are what each controller of one epoch is told.
type Orders struct {
	Epoch uint32
	Pid   int
	// Setup is kept in the journal for whoever takes the DVM over.
	Setup []byte
	// Host is where it runs. With no Config, the first of them takes the journal's DVM over.
	Host   state.NewHost
	Config *state.Config
}

// A delivery names a message of a daemon's.
type delivery struct {
	from wire.Identity
	lane wire.Lane
	seq  uint64
}

// A Durable's inputs to itself.
type (
	// mend has it try a journal again that could not be written.
	mend struct{}
	// seal follows a record, a little later so that a busy log has few.
	seal struct{}
	// lateSync ends the time for which a sync was put off.
	lateSync struct{}
)

const (
	mendInterval = 500 * time.Millisecond
	sealDelay    = 10 * time.Millisecond
	// syncDelay is how long answers wait for a sync while tasks are started without one.
	syncDelay = 20 * time.Millisecond
)

// Machine returns the machine as it now is.
func (d *Durable) Machine() *state.Machine { return d.loop.Machine }

// Ended reports whether the DVM has. Its last messages are sent again for as long as Take is called.
func (d *Durable) Ended() bool { return d.loop.ended }

// Start reads the journal, and makes this the DVM's controller.
func (d *Durable) Start() error {
	contents, err := journal.Read(d.Folder)
	if err != nil {
		return err
	}
	if contents.Epoch == d.Epoch {
		return d.restart(contents)
	}
	root := wire.Identity{Incarnation: d.Epoch}
	if d.Config == nil {
		err = d.restore(contents)
	} else {
		config := *d.Config
		config.Status.Pid = d.Pid
		d.loop = d.newLoop(state.New(config))
	}
	if err != nil {
		return err
	}
	d.loop.root.Route(root, 0)
	d.advance()
	switch {
	case d.loop.ended: // The last prte was lost before it could act on that.
		d.runErrand(state.End{Deserted: true})
	case d.Config == nil:
		d.loop.apply(state.Succeeded{Pid: d.Pid, Host: &d.Host})
	default:
		past := contents.Ledger
		past.Drained = maps.Clone(past.Drained)
		d.loop.apply(state.Start{Report: d.Host.Report, Past: &past, Epoch: d.Epoch})
	}
	d.writer = contents.Writer(d.Folder, d.Epoch)
	d.writer.Defer(d.facts)
	d.facts = nil
	if err := d.compact(); err != nil {
		return err
	}
	return d.Commit()
}

// restart follows a controller of the same epoch that has died.
func (d *Durable) restart(contents *journal.Contents) error {
	if err := d.restore(contents); err != nil {
		return err
	}
	d.writer = contents.Writer(d.Folder, d.Epoch)
	if err := d.writer.Reopen(); err != nil {
		return err
	}
	return errors.Join(d.Take(state.Succeeded{Pid: d.Pid}), d.Commit())
}

func (d *Durable) newLoop(m *state.Machine) *Loop {
	return &Loop{
		Machine: m, Clock: inputClock{d}, Post: d.Post, Do: d.do, Observe: d.observe, apart: true,
		ToDaemon: d.hold,
	}
}

// hold keeps a message for Commit. One that is hasty may overtake only bulk, as on any link.
func (d *Durable) hold(m wire.Message) {
	launch, _ := d.loop.sending.Message.(*wire.Launch)
	if d.loop.sending.Hasty && launch.Job <= d.syncedJob && m.(*wire.Down).Lane == wire.Control && d.holdsOnlyBulk() {
		d.hasty = append(d.hasty, m)
	} else {
		d.held = append(d.held, m)
	}
}

func (d *Durable) holdsOnlyBulk() bool {
	return !slices.ContainsFunc(d.held, func(m wire.Message) bool {
		down := m.(*wire.Down)
		return down.Lane != wire.Bulk && down.Body != nil
	})
}

// An inputClock gives a Loop the time of its input.
type inputClock struct{ *Durable }

func (c inputClock) Now() time.Time { return c.now }

func (c inputClock) AfterFunc(d time.Duration, f func()) clock.Timer {
	if c.replaying {
		f = func() {}
	}
	return c.Clock.AfterFunc(d, f)
}

// advance reads the clock, as a journal can hold it.
func (d *Durable) advance() {
	now := time.Unix(0, d.Clock.Now().UnixNano())
	d.ahead = max(d.ahead, d.now.Sub(now))
	d.now = now.Add(d.ahead)
}

func (d *Durable) do(action state.Action) {
	if note, ok := action.(state.Note); ok {
		d.facts = append(d.facts, note.Fact)
		if job := note.Fact.Accepted; job != nil {
			d.lastJob = job.Number
		}
	} else {
		d.runErrand(action)
	}
}

func (d *Durable) runErrand(content Input) {
	d.loop.send(state.Send{To: []wire.Vpid{0}, Message: Errand(content)})
}

func (d *Durable) observe(event state.Event, actions []state.Action) {
	for _, action := range actions {
		d.trace = d.trace*31 + 1
		if send, ok := action.(state.Send); ok {
			for _, vpid := range send.To {
				d.trace = d.trace*31 + uint64(vpid)
			}
		}
	}
	if received, ok := event.(state.Received); ok {
		if request, dialled := received.Message.(*wire.JoinRequest); dialled {
			d.runErrand(Arrived{request.Join.Node})
		}
	}
	if d.Observe != nil && !d.replaying {
		d.Observe(event, actions)
	}
}

// Take deals with a *wire.Up, or with what was given to Post. Nothing comes of it before Commit.
// After an error from either, the controller must end.
func (d *Durable) Take(input Input) error {
	d.advance()
	e := entry{At: d.now.UnixNano()}
	var message delivery
	switch input := input.(type) {
	case mend:
		return d.mend()
	case lateSync:
		d.lazy = false
		return nil
	case seal:
		d.sealing = false
		d.writer.Seal()
		return nil
	case *wire.Up:
		message = delivery{input.From, input.Lane, input.Stamp.Seq}
		e.Up, e.Undigested = input, d.poison[message]
	default:
		e.Event = Errand(input).Body
	}
	if err := contain.Run(func() { d.play(&e) }); err != nil {
		if e.Up == nil || e.Undigested != "" || d.fault != nil {
			return err
		}
		if d.poison == nil {
			d.poison = map[delivery]string{}
		}
		d.poison[message] = err.Error()
		return d.rollBack()
	}
	e.Trace = d.trace
	encoder := msgpack.GetEncoder()
	defer msgpack.PutEncoder(encoder)
	encoder.Reset(&d.inputs)
	encoder.UseCompactInts(true)
	return encoder.Encode(&e)
}

// Pending is how many bytes of inputs wait for Commit.
func (d *Durable) Pending() int { return d.inputs.Len() }

// Commit journals the inputs that have been taken, and then lets out what came of them.
func (d *Durable) Commit() error {
	err := d.write()
	if err == nil {
		d.releaseHasty()
		if d.lazy && d.holdsOnlyBulk() {
			return nil
		}
		err = d.sync()
	}
	if errors.Is(err, journal.ErrReplaced) {
		return err
	} else if err != nil && d.fault == nil {
		return d.goOnWithout(err)
	}
	d.releaseHasty()
	for _, m := range d.held {
		d.Release(m)
	}
	d.forgetPending()
	if d.fault != nil || !d.writer.Due() {
		return nil //nolint:nilerr // The DVM goes on despite the fault.
	}
	if err = d.compact(); err != nil && !errors.Is(err, journal.ErrReplaced) {
		return d.goOnWithout(err)
	}
	return err
}

func (d *Durable) write() (err error) {
	if d.fault != nil {
		d.writer.Defer(d.facts)
		err = d.writer.Holds()
	} else if d.inputs.Len() > 0 {
		err = d.writer.Append(d.facts, d.inputs.Bytes())
		d.unsynced = true
	}
	d.facts = nil
	d.inputs.Reset()
	return err
}

func (d *Durable) releaseHasty() {
	if len(d.hasty) > 0 && !d.lazy {
		d.lazy = true
		d.Clock.AfterFunc(syncDelay, func() { d.Post(lateSync{}) })
	}
	for _, m := range d.hasty {
		d.Release(m)
	}
	d.hasty = nil
}

func (d *Durable) sync() error {
	if !d.unsynced {
		return nil
	}
	if !d.sealing {
		d.sealing = true
		d.Clock.AfterFunc(sealDelay, func() { d.Post(seal{}) })
	}
	d.unsynced, d.syncedJob = false, d.lastJob
	return d.writer.Sync()
}

func (d *Durable) forgetPending() {
	clear(d.held)
	d.held, d.hasty, d.facts = d.held[:0], nil, nil
	d.inputs.Reset()
}

// Close leaves, of a DVM that has ended, a journal with only the facts. Its Setup is kept only
// if it may be needed to go on with a queue.
func (d *Durable) Close() error {
	running := journal.Running{Build: wire.Source()}
	if d.writer.HasJobs() {
		running.Setup = d.Setup
	}
	return d.writer.Compact(running)
}

// goOnWithout keeps running jobs going on a disk that is full. What could not be written is
// undone, so that a job which is among it is refused when it comes again.
func (d *Durable) goOnWithout(fault error) error {
	if err := d.rollBack(); err != nil {
		return errors.Join(fault, err)
	}
	if err := d.writer.Abandon(); err != nil {
		return errors.Join(fault, err)
	}
	d.fault, d.unsynced = fault, false
	d.Clock.AfterFunc(mendInterval, func() { d.Post(mend{}) })
	return errors.Join(d.Take(state.JournalFault{Text: fault.Error()}), d.Commit())
}

func (d *Durable) mend() error {
	d.lazy = false
	if err := d.Commit(); err != nil {
		return err
	}
	if d.writer.HasRoom() {
		if d.compact() == nil {
			d.fault = nil
			return d.Take(state.JournalFault{})
		}
		_ = d.writer.Abandon() // There is a log only if it failed at the very last.
	}
	d.Clock.AfterFunc(mendInterval, func() { d.Post(mend{}) })
	return nil
}

// rollBack returns to what the journal has, and asks the daemons for all that came after.
func (d *Durable) rollBack() error {
	contents, err := journal.Read(d.Folder)
	if err == nil && contents.Epoch != d.Epoch {
		err = journal.ErrReplaced
	}
	if err == nil {
		err = d.restore(contents)
	}
	if err != nil {
		return fmt.Errorf("cannot go back to the journal: %w", err)
	}
	d.writer = contents.Writer(d.Folder, d.Epoch)
	d.unsynced, d.lastJob, d.syncedJob = true, 0, 0
	d.Release(&wire.Replay{})
	return d.Take(state.Succeeded{Pid: d.Pid})
}
