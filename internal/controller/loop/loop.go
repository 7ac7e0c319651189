// Package loop joins the state machine to the root of the tree: it turns what comes up
// into events, and the machine's messages into what goes down. It does no I/O of its
// own, so the controller and the simulator share it.
package loop

import (
	"fmt"
	"log/slog"
	"time"

	"github.com/goprte/goprte/internal/clock"
	"github.com/goprte/goprte/internal/transport/tree"
	"github.com/goprte/goprte/internal/transport/wire"
	"github.com/goprte/goprte/state"
)

// An Input is a state.Event, a *wire.Up, or a message of the controller's own daemon.
type Input = any

// A Loop takes one DVM's inputs, one at a time. Its functions must not call Take.
type Loop struct {
	Machine *state.Machine
	Clock   clock.Clock
	// Post queues an input for Take. It is called from the Clock's timers.
	Post func(Input)
	// ToDaemon gives the controller's own daemon a message, or a *wire.Down for others.
	ToDaemon func(wire.Message)
	// Do carries out the actions that do not concern the tree.
	Do func(state.Action)
	// Observe, if set, is shown each event and its actions before they are carried out.
	Observe func(state.Event, []state.Action)

	root tree.Root
	// apart says that vpid 0 is in another process, and has streams as any daemon does.
	apart bool
	// sending is the action for which ToDaemon is being called, if any.
	sending state.Send
	// alarm posts a Tick at due, unless that is zero.
	alarm clock.Timer
	due   time.Time
	ended bool
}

// Ended reports whether the machine has said state.End. No input counts after that.
func (l *Loop) Ended() bool { return l.ended }

// Take deals with one input.
func (l *Loop) Take(input Input) {
	if l.ended {
		return
	}
	switch input := input.(type) {
	case state.Tick:
		l.due = time.Time{}
		l.apply(input)
	case state.Event:
		l.apply(input)
	case *wire.Up:
		if event := l.receive(input); event != nil {
			l.apply(event)
		}
	default:
		l.apply(state.Received{Message: input})
	}
}

// receive returns the event that an Up brings, or nil.
func (l *Loop) receive(up *wire.Up) state.Event {
	message, back, err := l.root.Receive(up)
	for _, down := range back {
		l.ToDaemon(down)
	}
	if err != nil {
		l.Do(state.Log{Level: slog.LevelWarn, Text: fmt.Sprintf("dropped a message from daemon %d: %v", up.From.Vpid, err)})
	}
	if errand, ok := message.(*wire.Errand); ok {
		return eventOf(errand)
	} else if message != nil {
		return state.Received{From: up.From.Vpid, Message: message}
	}
	return nil
}

func (l *Loop) apply(event state.Event) {
	actions := l.Machine.Apply(l.Clock.Now(), event)
	if l.Observe != nil {
		l.Observe(event, actions)
	}
	for _, action := range actions {
		switch a := action.(type) {
		case state.Send:
			l.send(a)
		case state.Route:
			l.root.Route(a.Daemon, a.Parent)
		case state.Forget:
			l.root.Forget(a.Vpid)
		case state.End:
			l.ended = true
			l.Do(a)
		default:
			l.Do(a)
		}
	}
	l.setAlarm()
}

// setAlarm never puts the alarm back, since one that is early costs only an idle Tick.
func (l *Loop) setAlarm() {
	due := l.Machine.Deadline()
	sooner := !due.IsZero() && (l.due.IsZero() || due.Before(l.due))
	if l.alarm != nil && (sooner || l.ended) {
		l.alarm.Stop()
	}
	if sooner && !l.ended {
		l.due = due
		l.alarm = l.Clock.AfterFunc(due.Sub(l.Clock.Now()), func() { l.Post(state.Tick{}) })
	}
}

func (l *Loop) send(s state.Send) {
	down, err := l.root.Send(s.To, s.Message)
	if err != nil {
		l.Do(state.Log{Level: slog.LevelError, Text: fmt.Sprintf("cannot send a %T: %v", s.Message, err)})
	} else if down != nil {
		l.sending = s
		l.ToDaemon(down)
		l.sending = state.Send{}
	}
	for _, vpid := range s.To {
		if vpid == 0 && !l.apart {
			l.ToDaemon(s.Message)
		}
	}
}
