package wire

import (
	"bytes"

	"github.com/goprte/goprte/internal/api"
)

// The tool protocol. A tool sends Hello and then Calls, and gets Replies. The
// names and fields here are a promise to tools built on an older client.
func toolKinds() []kind {
	return []kind{
		{"hello", new(Hello)}, {"call", new(Call)}, {"reply", new(Reply)},
		{"consumed", new(Consumed)}, {"cancel", new(Cancel)},

		{"spawn", new(Spawn)}, {"respawn", new(Respawn)}, {"follow", new(Follow)}, {"wait-all", new(WaitAll)}, {"signal-job",
			new(SignalJob)},
		{"stop-job", new(StopJob)}, {"write-stdin", new(WriteStdin)}, {"query", new(Query)},
		{"show-stacks", new(ShowStacks)},
		{"subscribe", new(Subscribe)}, {"acquire", new(Acquire)}, {"grow", new(Grow)},
		{"shrink", new(Shrink)}, {"drain", new(Drain)}, {"reserve", new(Reserve)},
		{"extend", new(Extend)}, {"release", new(Release)}, {"shutdown", new(Shutdown)},
		{"release-nodes", new(ReleaseNodes)}, {"pmix-address", new(PMIxAddress)},

		{"accepted", new(Accepted)}, {"facts", new(Facts)}, {"output", new(Output)},
		{"event", new(api.Event)}, {"map", new(api.Map)}, {"result", new(api.Result)},
		{"reservation", new(api.Reservation)}, {"resource-update", new(api.ResourceUpdate)},
	}
}

// Hello opens a tool's connection. A daemon that refuses the tool sends a
// Reply with ID 0 and closes; otherwise it says nothing.
type Hello struct {
	Protocol int
	// Job is the job that the tool acts as, because one of its ranks started
	// the tool. It is empty for a tool that the user runs.
	Job string
}

// A PMIxAddress, sent in place of a Hello, asks a daemon for the URI of its PMIx server.
// The daemon sends it back filled in, and closes.
type PMIxAddress struct{ URI string }

// A Call is a request. Its ID is the tool's own, above 0 and never reused.
type Call struct {
	ID      uint64
	Request Any
}

// A Reply belongs to a Call. The first is the call's one answer. If More is
// set, notices follow, up to one without it.
type Reply struct {
	ID   uint64
	More bool
	Err  *api.Error
	Body Any
}

// Consumed says that the tool has dealt with that much of a call's output,
// counted as Output.Cost counts it.
type Consumed struct {
	ID   uint64
	Cost int
}

// Cancel ends a call's notices, and the job of a Spawn unless it is detached.
type Cancel struct{ ID uint64 }

// Requests, each with its answer and then its notices.
type (
	// Spawn: Accepted; then api.Map, api.Event and Output, up to api.Result.
	Spawn struct {
		Spec *api.Spec
		// Pattern has the Spec kept for Respawn, in place of any that the tool gave before.
		Pattern bool `msgpack:",omitempty"`
		// Terse leaves out the events that are api.Routine.
		Terse bool `msgpack:",omitempty"`
	}
	// Respawn: as the Spawn of the call Like, with these in its Spec, which has one App. It saves
	// each of a million tasks from bringing its environment.
	Respawn struct {
		Like         uint64
		Command      []string
		Name, Origin string `msgpack:",omitempty"`
	}
	// Follow: as Spawn, for a job that exists.
	Follow struct {
		Job    string
		Output bool
	}
	// WaitAll: once no job is live, the api.Result of the first that failed, or an empty one.
	WaitAll struct{}
	// SignalJob: nothing. With no Ranks it signals all.
	SignalJob struct {
		Job    string
		Signal int
		Ranks  []int
	}
	// StopJob: nothing. Now skips the job's grace. IfWaiting spares a job that
	// has been given its nodes, which the tool may not have heard yet, but makes
	// that attempt its last.
	StopJob struct {
		Job       string
		Cause     *api.Error
		Now       bool
		IfWaiting bool
	}
	// ShowStacks: Facts.
	ShowStacks struct {
		Job     string
		Options api.StackOptions
	}
	// WriteStdin: nothing, once the ranks have taken the data. The answer is
	// CodeStopped if none reads any more.
	WriteStdin struct {
		Job  string
		Data []byte
		EOF  bool
	}
	// Query: Facts.
	Query struct {
		Topic Topic
		// Name is the job or node that the topic is about, if any.
		Name string
	}
	// Subscribe: nothing; then every api.Event, or only those that are Notable. With Past
	// the notable ones that are remembered come first.
	Subscribe struct{ Past, Notable bool }
	// Acquire: nothing; then api.ResourceUpdate.
	Acquire struct{}
	// Grow: nothing; then one api.Event.
	Grow struct{ Change api.Change }
	// Shrink: nothing; then one api.Event.
	Shrink struct{ Hosts api.Hosts }
	// Drain: nothing.
	Drain struct {
		Hosts  api.Hosts
		Reason string
		Undo   bool
	}
	// Reserve: api.Reservation, once its nodes are ready.
	Reserve struct{ Claim api.Claim }
	// Extend: as Reserve.
	Extend struct {
		Target api.Target
		Claim  api.Claim
	}
	// Release: nothing, once the nodes that leave have left.
	Release struct{ Target api.Target }
	// ReleaseNodes: as Release, which an older DVM would apply to the whole reservation.
	// It has Hosts or a number of Nodes, and need not have a Target.
	ReleaseNodes struct {
		Target api.Target
		Hosts  api.Hosts
		Nodes  int
	}
	// Shutdown: nothing. The connection ends when the DVM has.
	Shutdown struct{}
)

// Accepted gives a job's id.
type Accepted struct {
	Job string
	// Respawns says, to a Spawn with Pattern, that the DVM knows Respawn.
	Respawns bool `msgpack:",omitempty"`
}

// A Topic is what a Query asks about.
type Topic string

// The values of Topic.
const (
	TopicStatus Topic = "status"
	// TopicReady is TopicStatus, answered once the DVM has formed.
	TopicReady        Topic = "ready"
	TopicNodes        Topic = "nodes"
	TopicJobs         Topic = "jobs"
	TopicJob          Topic = "job"
	TopicReservations Topic = "reservations"
	TopicDevices      Topic = "devices"
	TopicTopology     Topic = "topology"
	TopicResources    Topic = "resources"
	TopicLoads        Topic = "loads"
	// TopicShare asks what the tool's own job was given.
	TopicShare Topic = "share"
)

// Facts answer a Query in the field that suits its topic.
type Facts struct {
	Status       *api.Status
	Nodes        []api.Node
	Jobs         []api.JobInfo
	Reservations []api.Reservation
	Devices      []api.Device
	Stacks       []api.Stack `msgpack:",omitempty"`
	// Document is hwloc XML or R.
	Document []byte
	Share    []api.Holding
	Loads    []api.Load `msgpack:",omitempty"`
}

// Output carries what ranks wrote, from a daemon to the controller and on to
// tools.
type Output struct {
	Job JobID
	api.Output
	// Recycle, if set, gives Data's memory back for the next read. Whoever keeps
	// the message, or hands it to more than one, uses Shared.
	Recycle func() `msgpack:"-"`
}

// Shared returns the same output in memory that is never recycled.
func (o *Output) Shared() *Output {
	if o.Recycle == nil {
		return o
	}
	shared := *o
	shared.Data = bytes.Clone(o.Data)
	shared.Recycle = nil
	return &shared
}

// Recycle says that the caller, who alone holds m, is done with it. Nothing but
// time is lost if that is never said.
func Recycle(m Message) {
	switch m := m.(type) {
	case *Reply:
		Recycle(m.Body.Message)
	case *Output:
		if m.Recycle != nil {
			m.Recycle()
		}
	}
}

// A Borrower is a tool's Conn within the daemon's process, whose user is done with
// each Output of a call by the time that it asks for more.
type Borrower struct{ Conn }

// Cost is what the message counts for in flow control: its data, and a charge
// that keeps a flood of short lines from outgrowing the window.
func (o *Output) Cost() int { return len(o.Data) + 128 }
