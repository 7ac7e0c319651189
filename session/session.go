// Package session keeps a DVM's reservations: which nodes each holds, who owns
// it, and when it ends. It does no I/O and reads no clock.
//
// Ownership keeps one user's jobs apart. It is no wall against the user, whose
// own tools may use every reservation.
package session

import (
	"cmp"
	"slices"
	"strconv"
	"time"

	"github.com/google/uuid"

	"github.com/goprte/goprte/internal/api"
)

// A Requester is who asks: a tool of the user's, or a job.
type Requester struct {
	// Name is the tool's or the job's namespace.
	Name string
	// User is set for a tool that the user runs.
	User bool
}

// A Reservation is a set of nodes held apart from the default pool. Only its
// Book changes it, but for its times.
type Reservation struct {
	ID      string
	number  uint32
	label   string
	share   bool
	Inherit api.Inherit
	// Expires is zero if there is no time limit. Warn is how long before that a
	// warning is due.
	Expires time.Time
	Warn    time.Duration

	owner string
	// kept is set if the owner's end means nothing to the reservation.
	kept       bool
	ownerEnded bool
	// jobs are those spawned into it that have not ended. Each is an owner too.
	jobs []string
	// nodes are all of its own, and brought those that came into the DVM for it.
	nodes   []string
	brought map[string]bool
}

// Nodes lists the reservation's nodes.
func (r *Reservation) Nodes() []string { return slices.Clone(r.nodes) }

// Brought reports whether the node came into the DVM for the reservation.
func (r *Reservation) Brought(node string) bool { return r.brought[node] }

// Describe returns the reservation as tools see it.
func (r *Reservation) Describe() api.Reservation {
	info := api.Reservation{
		ID: r.ID, Number: r.number, Label: r.label, Share: r.share, Inherit: r.Inherit,
		Nodes: append([]string{}, r.nodes...), Jobs: append([]string{}, r.jobs...),
		Owners: append([]string{r.owner}, r.jobs...),
	}
	if expires := r.Expires; !expires.IsZero() {
		info.Expires = &expires
	}
	return info
}

// matches reports whether all that a target says is true of the reservation.
func (r *Reservation) matches(t api.Target) bool {
	return (t.ID == "" || t.ID == r.ID) &&
		(t.Number == 0 || t.Number == r.number) &&
		(t.Label == "" || t.Label == r.label)
}

func (r *Reservation) permits(who Requester) bool {
	return who.User || who.Name != "" && (who.Name == r.owner || slices.Contains(r.jobs, who.Name))
}

// A Book holds the reservations of one DVM.
type Book struct {
	seed         string
	last         uint32
	reservations []*Reservation
	// home maps a node to the one reservation that lists it.
	home map[string]*Reservation
	// descendants counts the live jobs that descend from each tool, job and
	// reservation.
	descendants map[string]int
}

// NewBook returns an empty Book. Its ids are derived from seed, which must be
// unique to the DVM.
func NewBook(seed string) *Book {
	return &Book{seed: seed, home: map[string]*Reservation{}, descendants: map[string]int{}}
}

// All lists the reservations, oldest first.
func (b *Book) All() []*Reservation { return slices.Clone(b.reservations) }

// Live reports whether r has not ended.
func (b *Book) Live(r *Reservation) bool { return slices.Contains(b.reservations, r) }

// Home returns the reservation that lists a node, or nil.
func (b *Book) Home(node string) *Reservation { return b.home[node] }

// Holder returns the reservation that keeps a node out of the default pool, or
// nil. One that shares its new nodes lists them but does not hold them.
func (b *Book) Holder(node string) *Reservation {
	if r := b.home[node]; r != nil && (!r.share || !r.brought[node]) {
		return r
	}
	return nil
}

func (b *Book) vet(owner string, claim api.Claim) *api.Error {
	switch claim.Inherit {
	case "", api.InheritDefault, api.InheritNone, api.InheritChild, api.InheritChildDefault:
	default:
		return api.Errorf(api.CodeInvalid, "unknown inheritance %q; use default, none, child or child-default", claim.Inherit)
	}
	if owner == "" {
		return api.Errorf(api.CodeInvalid, "a reservation needs an owner, and an empty namespace is none")
	}
	for _, r := range b.reservations {
		if claim.Label != "" && r.label == claim.Label {
			return api.Errorf(api.CodeInvalid, "the label %q is that of reservation %s", claim.Label, r.ID)
		}
		if r.number == claim.Number {
			return api.Errorf(api.CodeInvalid, "the number %d is that of reservation %s", claim.Number, r.ID)
		}
	}
	return nil
}

// Open makes a reservation without nodes.
func (b *Book) Open(owner string, claim api.Claim) (*Reservation, *api.Error) {
	if err := b.vet(owner, claim); err != nil {
		return nil, err
	}
	b.last++
	for slices.ContainsFunc(b.reservations, func(r *Reservation) bool { return r.number == b.last }) {
		b.last++ // Somebody chose that number.
	}
	r := &Reservation{
		ID:     uuid.NewSHA1(uuid.NameSpaceOID, []byte(b.seed+"/"+strconv.Itoa(int(b.last)))).String(),
		number: cmp.Or(claim.Number, b.last), label: claim.Label, share: claim.Share, Inherit: claim.Inherit,
		owner: owner, kept: claim.Keep, brought: map[string]bool{},
	}
	if r.Inherit == "" {
		r.Inherit = api.InheritDefault
	}
	b.reservations = append(b.reservations, r)
	return r, nil
}

// Add gives r a node of the default pool.
func (b *Book) Add(r *Reservation, node string, brought bool) {
	b.Drop(node)
	r.nodes = append(r.nodes, node)
	b.home[node] = r
	if brought {
		r.brought[node] = true
	}
}

// Drop takes a node out of whatever reservation lists it.
func (b *Book) Drop(node string) {
	if r := b.home[node]; r != nil {
		r.nodes = slices.DeleteFunc(r.nodes, func(name string) bool { return name == node })
		delete(r.brought, node)
		delete(b.home, node)
	}
}

// Close ends a reservation, whose nodes are then in the default pool. It still
// tells which they were.
func (b *Book) Close(r *Reservation) {
	if !b.Live(r) {
		return // Its nodes may be another's by now.
	}
	for _, node := range r.nodes {
		delete(b.home, node)
	}
	b.reservations = slices.DeleteFunc(b.reservations, func(other *Reservation) bool { return other == r })
}

// Find returns the reservation that a target names, if it is the requester's.
func (b *Book) Find(who Requester, t api.Target) (*Reservation, *api.Error) {
	name := t.ID + t.Label
	if t.Number != 0 {
		name += strconv.Itoa(int(t.Number))
	}
	for _, r := range b.reservations {
		if name == "" || !r.matches(t) {
			continue
		}
		if !r.permits(who) {
			const format = "no permission: job %s is not an owner of reservation %s"
			return nil, api.Errorf(api.CodeNoPermission, format, who.Name, name)
		}
		return r, nil
	}
	return nil, api.Errorf(api.CodeNotFound, `reservation %q not found; "prtectl reservations" lists them`, name)
}

// A Lineage lists all that a job descends from: the tool and the jobs that
// spawned it and its ancestors, and the reservations that they ran in.
type Lineage []string

// JobStarted makes a job, which has its name by now, an owner of the
// reservations that it is spawned into. It returns the job's Lineage, given that
// of the job that spawned it, if one did.
func (b *Book) JobStarted(job string, by Requester, inherited Lineage, into []*Reservation) Lineage {
	lineage := append(slices.Clone(inherited), by.Name)
	for _, r := range into {
		r.jobs = append(r.jobs, job)
		if !slices.Contains(lineage, r.ID) {
			lineage = append(lineage, r.ID)
		}
	}
	for _, ancestor := range lineage {
		b.descendants[ancestor]++
	}
	return lineage
}

// JobEnded undoes JobStarted, and returns the reservations that must now end.
func (b *Book) JobEnded(job string, lineage Lineage) []*Reservation {
	for _, ancestor := range lineage {
		b.descendants[ancestor]--
		if b.descendants[ancestor] == 0 {
			delete(b.descendants, ancestor)
		}
	}
	for _, r := range b.reservations {
		r.jobs = slices.DeleteFunc(r.jobs, func(name string) bool { return name == job })
	}
	return b.OwnerEnded(job)
}

// OwnerEnded notes that a tool or a job has ended, and returns the reservations
// that must now end as their inheritance says.
func (b *Book) OwnerEnded(name string) (due []*Reservation) {
	for _, r := range b.reservations {
		r.ownerEnded = r.ownerEnded || r.owner == name
		waits := r.Inherit == api.InheritChild || r.Inherit == api.InheritChildDefault
		if r.ownerEnded && !r.kept && (!waits || b.descendants[r.owner]+b.descendants[r.ID] == 0) {
			due = append(due, r)
		}
	}
	return due
}
