package loop

import (
	"sync"

	"github.com/goprte/goprte/internal/image"
	"github.com/goprte/goprte/internal/transport/wire"
	"github.com/goprte/goprte/state"
)

// A controller that is a process apart leaves whatever must outlive it to the prte that started
// it: launchers' commands, requests for nodes and the terminal. Those actions, and the events that
// come of them, travel in the streams of that process's daemon, and so happen once.

var errands = sync.OnceValue(func() image.Codec[Input] {
	return image.For[Input](
		state.Launch{}, state.Abandon{}, state.AcquireNodes{}, state.Withdraw{}, state.ReleaseNode{},
		state.Log{}, state.TookOver{}, state.End{}, Arrived{},
		state.Granted{}, state.Shutdown{}, state.Tick{}, state.Succeeded{}, state.JournalFault{},
	)
})

// Arrived tells the launcher that a daemon on a node has dialled in.
type Arrived struct{ Node string }

// Errand wraps an action for prte, or an event from it.
func Errand(content Input) *wire.Errand {
	body, err := errands().Encode(&content)
	if err != nil {
		panic(err) // The list above lacks a type.
	}
	_, last := content.(state.End)
	return &wire.Errand{Body: body, Last: last}
}

// Unwrap undoes Errand.
func Unwrap(e *wire.Errand) (content Input) {
	if err := errands().Decode(e.Body, &content); err != nil {
		panic(err) // Both ends are one executable.
	}
	return content
}

func eventOf(e *wire.Errand) state.Event { return Unwrap(e).(state.Event) }
