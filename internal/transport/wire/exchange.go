package wire

import (
	"slices"
	"time"
)

// An ExchangeMessage passes between a node's PMI and PMIx servers and the
// controller's board of collectives. These messages name jobs by namespace, as
// ranks do. None is sent for a job whose ranks speak neither protocol.
type ExchangeMessage interface{ exchange() }

func exchangeKinds() []kind {
	return []kind{
		{"contribution", new(Contribution)}, {"completion", new(Completion)},
		{"watch-exits", new(WatchExits)}, {"clean-exits", new(CleanExits)},
		{"desertion", new(Desertion)}, {"ranks-dead", new(RanksDead)},
		{"describe-job", new(DescribeJob)}, {"job-description", new(JobDescription)},
		{"forget-namespace", new(ForgetNamespace)}, {"fetch", new(Fetch)}, {"fetched", new(Fetched)},
		{"publish", new(Publish)}, {"lookup", new(Lookup)}, {"unpublish", new(Unpublish)},
		{"name-answer", new(NameAnswer)}, {"notification", new(Notification)},
		{"tool-presence", new(ToolPresence)}, {"ranks-held", new(RanksHeld)},
		{"enrolment", new(Enrolment)}, {"summons", new(Summons)}, {"server-uri", new(ServerURI)},
		{"parcels", new(Parcels)}, {"node-gone", new(NodeGone)},
	}
}

// An Outcome is how a request to the exchange ended.
type Outcome uint8

// The values of Outcome.
const (
	OutcomeOK Outcome = iota
	// OutcomePartial is a collective that went ahead without dead members, or a
	// lookup that found some of its keys.
	OutcomePartial
	OutcomeNotFound
	OutcomeTimeout
	// OutcomeUnreachable is a collective with a member that has ended.
	OutcomeUnreachable
	OutcomeDuplicate
	OutcomeInvalid
	OutcomeFull
	// OutcomeAborted is a group that did not form, since it lost a member.
	OutcomeAborted
	// OutcomeDenied is a lookup of a name whose access list leaves out the asker.
	OutcomeDenied
)

// Succeeded reports whether the request has a result.
func (o Outcome) Succeeded() bool { return o <= OutcomePartial }

// A Proc is a rank of a job, or rank 0 of a tool's namespace.
type Proc struct {
	Job  string
	Rank int
}

// Members are ranks of one job, in ascending order. No Ranks means all of them.
type Members struct {
	Job   string
	Ranks []int
}

// Has reports whether m holds rank.
func (m Members) Has(rank int) bool {
	_, found := slices.BinarySearch(m.Ranks, rank)
	return found || len(m.Ranks) == 0
}

// An Entry is a key and its value, which only the protocol that stored it can read.
type Entry struct {
	_msgpack struct{} `msgpack:",as_array"` //nolint:unused // read by the encoder

	Key   string
	Value []byte
}

// Collectives. Those with the same Key complete in the order they were entered.
type (
	// A Contribution says that all of a node's members have entered a collective.
	Contribution struct {
		Key string
		// Members are sorted by job.
		Members []Members
		Parcels []Parcel
		// Withheld says that its ranks have committed too much to send.
		Withheld bool
		// WantID asks for a number that no other collective of the DVM gets.
		WantID bool
		// Partial says that dead members were left out.
		Partial bool
		// Group is the ID of the group whose collective it is, or 0.
		Group uint64
		// Terms are set if it constructs one.
		Terms   *GroupTerms
		Timeout time.Duration
	}
	// A Completion ends a collective on the nodes that contributed to it.
	Completion struct {
		Key     string
		Outcome Outcome
		ID      uint64
		// Parcels is empty if they are many. They then follow, in that many Pieces.
		Parcels []Parcel
		Pieces  int
		// Withheld says that some node's data must be fetched, and that copies of it may be stale.
		Withheld bool
		// Group is what a construct has formed, without Lost. If one succeeds and
		// forms none, a Summons has come before.
		Group *Group
		Lost  []Members
	}
)

// Ranks that will never enter a collective.
type (
	// WatchExits asks a node for one CleanExits, as soon as it has one to send.
	// The board asks only while a collective waits for that node.
	WatchExits struct{ Job string }
	// CleanExits names ranks that ended without failing their job.
	CleanExits struct {
		Job   string
		Ranks []int
		// All stands for every rank of the job on that node.
		All bool
		// Keeps says that the node holds the job's data until ForgetNamespace.
		Keeps bool
	}
	// A Desertion is a rank that exited while others wait for it: ranks on its
	// node or, if OfParent is set, the job that spawned it.
	Desertion struct {
		Proc     Proc
		OfParent bool
	}
	// RanksDead tells nodes of failed ranks that their job outlives.
	RanksDead struct {
		Job   string
		Ranks []int
		// Excused says that the job takes their ends for clean exits.
		Excused bool
		Cause   Cause
	}
	// A Cause is how ranks failed, and with what exit status.
	Cause struct {
		How    Failure
		Status int
	}
)

// Jobs other than a node's own.
type (
	// DescribeJob asks for a JobDescription, and later for a ForgetNamespace.
	DescribeJob struct{ Job string }
	// A JobDescription has no Launch if there is no such job.
	JobDescription struct {
		Job    string
		Launch *Launch
		Dead   []int
	}
	// ForgetNamespace says that a job has ended.
	ForgetNamespace struct{ Job string }
)

// Gets on demand. They go in a Relay if they are Direct, and otherwise the board passes them along.
type (
	// Fetch asks the node To about one of its ranks, or for pairs that were put there.
	Fetch struct {
		_msgpack struct{} `msgpack:",as_array"` //nolint:unused // read by the encoder

		ID       uint64
		From, To Vpid
		Direct   bool
		Proc     Proc
		// Devices asks for the rank's view of its node's devices too.
		Devices bool
		// Wait holds the answer until the rank has committed Key.
		Wait    bool
		Key     string
		Timeout time.Duration
		// Neighbours is how many of the ranks that follow it are wanted too.
		Neighbours int
		// Offset is how much the asker has of that Version of a long record.
		Offset  int
		Version uint64
		// Pairs, unless it is empty, asks for that span, or only for its pair of Key.
		Pairs Span
	}
	// Fetched answers a Fetch with records, or with the entries of pairs.
	Fetched struct {
		_msgpack struct{} `msgpack:",as_array"` //nolint:unused // read by the encoder

		ID      uint64
		To      Vpid
		Direct  bool
		Outcome Outcome
		Data    []byte
		Devices []Entry
		// Size, unless it is 0, is that of a long record, of which Data is the piece at Offset.
		Size, Offset int
		Version      uint64
	}
	// NodeGone says that a daemon will answer no Fetch.
	NodeGone struct{ Vpid Vpid }
	// Rerouted tells a node, from its own daemon, that a Relay may have been lost above it.
	Rerouted struct{}
	// ServerURI asks the node To for the address of its PMIx server, or answers with it.
	ServerURI struct {
		ID       uint64
		From, To Vpid
		URI      string
	}
)

// A Scope says who sees a published name.
type Scope uint8

// The values of Scope.
const (
	ScopeDVM Scope = iota
	ScopeNode
	ScopeJob
	ScopeSelf
)

// A Lifetime says how long a published name lasts, unless it is unpublished.
type Lifetime uint8

// The values of Lifetime.
const (
	LifetimeDVM Lifetime = iota
	LifetimeJob
	LifetimeRank
	LifetimeFirstRead
)

// The name service. Each request with an ID other than 0 gets one NameAnswer.
type (
	// Publish adds all its entries or none.
	Publish struct {
		ID       uint64
		From     Proc
		Entries  []Entry
		Scope    Scope
		Lifetime Lifetime
		// Users and Groups, where there are any, hold the ids of those who may read it.
		Users, Groups []int
	}
	// Lookup is answered once Wait of its keys are there.
	Lookup struct {
		ID    uint64
		From  Proc
		Keys  []string
		Scope Scope
		Wait  int
		// User and Group are the asker's effective ids.
		User, Group int
		Timeout     time.Duration
	}
	// Unpublish removes those of From's names; with no Keys, all of them.
	Unpublish struct {
		ID   uint64
		From Proc
		Keys []string
		// Exited says that From has ended: its lookups go, and only the names
		// with LifetimeRank.
		Exited bool
	}
	// NameAnswer answers any of the three.
	NameAnswer struct {
		ID      uint64
		Outcome Outcome
		Found   []Published
	}
	// Published is a name and who published it.
	Published struct {
		From  Proc
		Entry Entry
	}
)

// Events.
type (
	// A Notification is a PMIx event, on its way to the board or from it.
	Notification struct {
		Code   int
		Source Proc
		// Targets get it; with none, every rank and tool does.
		Targets []Members
		// Tools sends it to every tool and no rank.
		Tools bool
		// Affected, unless its Job is empty, is whom the event is about.
		Affected Members
		// Info is an encoded PMIx list of infos, or empty.
		Info []byte
		// Fleeting events are not kept for those who register later.
		Fleeting bool
		// Cause goes with NotifyRankDied, and Group with the codes for groups.
		Cause Cause
		Group *Group
	}
	// ToolPresence says that a PMIx tool has attached to a node, or left.
	ToolPresence struct {
		Name     string
		Attached bool
	}
	// RanksHeld says that all of a node's ranks of a job wait for a debugger.
	RanksHeld struct{ Job string }
)

// PMIx's codes for the events that the exchange itself raises or acts on.
const (
	NotifyDebuggerRelease   = -3
	NotifyReadyForDebug     = -58
	NotifyGroupLeft         = -160
	NotifyGroupComplete     = -166
	NotifyGroupMemberFailed = -170
	NotifyRankDied          = -200
)

func (*Contribution) exchange()    {}
func (*Completion) exchange()      {}
func (*WatchExits) exchange()      {}
func (*CleanExits) exchange()      {}
func (*Desertion) exchange()       {}
func (*RanksDead) exchange()       {}
func (*DescribeJob) exchange()     {}
func (*JobDescription) exchange()  {}
func (*ForgetNamespace) exchange() {}
func (*Fetch) exchange()           {}
func (*Fetched) exchange()         {}
func (*NodeGone) exchange()        {}
func (*Rerouted) exchange()        {}
func (*ServerURI) exchange()       {}
func (*Publish) exchange()         {}
func (*Lookup) exchange()          {}
func (*Unpublish) exchange()       {}
func (*NameAnswer) exchange()      {}
func (*Notification) exchange()    {}
func (*ToolPresence) exchange()    {}
func (*RanksHeld) exchange()       {}
