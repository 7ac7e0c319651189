package batchlaunch

import (
	"context"
	"sync"
	"time"

	"github.com/goprte/goprte/plm"
)

// DefaultConcurrency is how many commands may be starting their daemons at once.
const DefaultConcurrency = 128

// patience is how long a command counts as starting, so that nodes that never answer do
// not keep the others from their turn.
const patience = 10 * time.Second

// A Pacer is a launcher that starts further commands as daemons arrive.
type Pacer interface {
	// Arrived says that a node's daemon has dialled in. It does not block.
	Arrived(node string)
}

// A window bounds the commands for one node each that have been started and have yet to
// show a result. Its methods may be called from any goroutine.
type window struct {
	room chan struct{}

	mu      sync.Mutex
	holders map[string]*time.Timer
}

func newWindow(size int) *window {
	return &window{room: make(chan struct{}, size), holders: map[string]*time.Timer{}}
}

// enter waits for a command's turn, or for the end of ctx. A command for several nodes is
// paced by its manager.
func (w *window) enter(ctx context.Context, targets []plm.Target) {
	if len(targets) != 1 {
		return
	}
	node := targets[0].Node
	select {
	case w.room <- struct{}{}:
	case <-ctx.Done():
		return
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	w.vacate(node)
	w.holders[node] = time.AfterFunc(patience, func() { w.leave(node) })
}

// leave ends the node's turn, if it has one.
func (w *window) leave(node string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.vacate(node)
}

func (w *window) vacate(node string) {
	if timer := w.holders[node]; timer != nil {
		timer.Stop()
		delete(w.holders, node)
		<-w.room
	}
}

func (l *launcher) Arrived(node string) { l.window.leave(node) }
