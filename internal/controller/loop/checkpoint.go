package loop

import (
	"bytes"
	"errors"
	"sync"
	"time"

	"github.com/vmihailenco/msgpack/v5"

	"github.com/goprte/goprte/internal/controller/journal"
	"github.com/goprte/goprte/internal/image"
	"github.com/goprte/goprte/internal/transport/tree"
	"github.com/goprte/goprte/internal/transport/wire"
	"github.com/goprte/goprte/state"
)

// A checkpoint is a whole Loop.
type checkpoint struct {
	machine []byte
	root    tree.Root
	now     time.Time
	ended   bool
}

var checkpoints = sync.OnceValue(func() image.Codec[checkpoint] { return image.For[checkpoint]() })

// An entry is one input, as the journal has it.
type entry struct {
	_msgpack struct{} `msgpack:",as_array"` //nolint:unused // read by the encoder

	// At is in nanoseconds since 1970.
	At int64
	// It is an Up, or else the body of an errand.
	Up    *wire.Up
	Event []byte
	// Undigested is why the Machine is not to be given the Up's message, if it is not.
	Undigested string
	// Trace is the Durable's afterwards.
	Trace uint64
}

func (d *Durable) play(e *entry) {
	if e.Up == nil {
		d.loop.Take(eventOf(&wire.Errand{Body: e.Event}))
		return
	}
	event := d.loop.receive(e.Up)
	if received, ok := event.(state.Received); ok && e.Undigested != "" {
		event = state.Undigested{Received: received, Cause: e.Undigested}
	}
	if event != nil {
		d.loop.Take(event)
	}
}

// compact begins a new log with the Loop as it is. No input may be pending.
func (d *Durable) compact() error {
	machine, err := d.loop.Machine.MarshalBinary()
	if err != nil {
		return err
	}
	saved, err := checkpoints().Encode(&checkpoint{machine, d.loop.root, d.now, d.loop.ended})
	if err != nil {
		return err
	}
	d.inputs.Reset()
	d.trace = 0
	return d.writer.Compact(journal.Running{Build: wire.Source(), Setup: d.Setup, Checkpoint: saved})
}

// restore makes the Loop what it was after the journal's last input.
func (d *Durable) restore(c *journal.Contents) error {
	if c.Checkpoint == nil {
		return errors.New("the last controller ran on while its journal could not be written")
	}
	var saved checkpoint
	machine := new(state.Machine)
	if err := checkpoints().Decode(c.Checkpoint, &saved); err != nil {
		return err
	}
	if err := machine.UnmarshalBinary(saved.machine); err != nil {
		return err
	}
	d.loop = d.newLoop(machine)
	d.loop.root, d.loop.ended, d.now, d.trace = saved.root, saved.ended, saved.now, 0
	d.replaying = true
	for _, inputs := range c.Inputs {
		if err := d.replay(inputs); err != nil {
			return err
		}
	}
	d.replaying = false
	d.forgetPending()
	d.loop.due = time.Time{}
	d.loop.setAlarm()
	return nil
}

func (d *Durable) replay(inputs []byte) error {
	unread := bytes.NewReader(inputs)
	for decoder := msgpack.NewDecoder(unread); unread.Len() > 0; {
		var e entry
		if err := decoder.Decode(&e); err != nil {
			return err
		}
		d.now = time.Unix(0, e.At)
		d.play(&e)
		if d.trace != e.Trace {
			return errors.New("internal error: the journal's inputs lead elsewhere than they did; please report this")
		}
	}
	d.forgetPending()
	return nil
}
