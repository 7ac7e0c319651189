package client

import (
	"cmp"
	"reflect"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/goprte/goprte/internal/image"
	"github.com/goprte/goprte/internal/transport/wire"
)

// A pattern is a task that the DVM has kept. Most of a run's tasks differ from it only in
// their commands and names, and are sent as just those.
type pattern struct {
	// understood is set once the DVM has said that it keeps patterns.
	understood atomic.Bool

	// mu also keeps the requests in the order in which they were made.
	mu    sync.Mutex
	spawn *wire.Spawn
	call  uint64
	// latest is the last task's spec. One that is like it is worth making the pattern.
	latest *Spec
}

// spawnTask sends a task's Spawn, or its Respawn.
func (c *Client) spawnTask(spec *Spec, terse bool) *call {
	_, inProcess := c.conn.(wire.Borrower)
	if inProcess || len(spec.Apps) != 1 || len(spec.Preload) > 0 || spec.Input != nil { // Bulk may be overtaken.
		return c.open(&wire.Spawn{Spec: spec, Terse: terse})
	}
	p := &c.pattern
	p.mu.Lock()
	defer p.mu.Unlock()
	before := p.latest
	p.latest = spec
	if p.understood.Load() && p.spawn.Terse == terse && alike(spec, p.spawn.Spec) {
		return c.open(&wire.Respawn{Like: p.call, Command: spec.Apps[0].Command, Name: spec.Name, Origin: spec.Origin})
	}
	if before == nil || !alike(spec, before) {
		return c.open(&wire.Spawn{Spec: spec, Terse: terse})
	}
	p.spawn = &wire.Spawn{Spec: copyOf(spec), Pattern: true, Terse: terse}
	sent := c.open(p.spawn)
	p.call = sent.id
	return sent
}

// copyOf returns a spec that shares nothing with one whose owner may change it later.
func copyOf(spec *Spec) *Spec {
	var copied Spec
	data, err := specs().Encode(spec)
	if err = cmp.Or(err, specs().Decode(data, &copied)); err != nil {
		panic(err) // A Spec is plain data.
	}
	return &copied
}

var specs = sync.OnceValue(func() image.Codec[Spec] { return image.For[Spec]() })

// alike reports whether two specs of one app differ only in what a Respawn has.
func alike(a, b *Spec) bool {
	spec, app := *a, [1]App{a.Apps[0]}
	app[0].Command = b.Apps[0].Command
	spec.Name, spec.Origin, spec.Env, spec.Apps = b.Name, b.Origin, b.Env, app[:]
	return slices.Equal(a.Env, b.Env) && reflect.DeepEqual(&spec, b)
}
