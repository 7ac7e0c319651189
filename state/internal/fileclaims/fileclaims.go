// Package fileclaims says which output files are in use, by the hashes of their names.
//
// A file is emptied by the first writer that claims it, and stays claimed until that
// writer's Group has ended, so that no job destroys the output of another that runs,
// or of an earlier one of its own Group.
package fileclaims

import "slices"

// A Group is a tool, the jobs that it starts and those that they do.
type Group struct {
	// members counts those of them that have not ended.
	members int
	names   map[uint64]bool
}

// Join returns the group, with one more member.
func (g *Group) Join() *Group {
	g.members++
	return g
}

// A Table holds the claims of writers W. The zero Table is empty.
type Table[W comparable] struct {
	files map[uint64]*file
	// emptying has the files that each writer was told to empty, until it has.
	emptying map[W][]uint64
	waiting  []Request[W]
}

type file struct {
	// groups counts those that hold it.
	groups   int
	emptying bool
}

// A Request is a claim that had to wait.
type Request[W any] struct {
	Writer W
	Names  []uint64
}

// Claim takes files for a writer of a group, and returns those that it must empty.
// If another may be emptying one just now, it takes none, and Emptied later hands
// the request back.
func (t *Table[W]) Claim(writer W, g *Group, names []uint64) (fresh []uint64, granted bool) {
	if slices.ContainsFunc(names, t.beingEmptied) {
		t.waiting = append(t.waiting, Request[W]{writer, names})
		return nil, false
	}
	if t.files == nil {
		t.files = map[uint64]*file{}
		t.emptying = map[W][]uint64{}
	}
	if g.names == nil {
		g.names = map[uint64]bool{}
	}
	for _, name := range names {
		f := t.files[name]
		if f == nil {
			f = &file{emptying: true}
			t.files[name] = f
			fresh = append(fresh, name)
		}
		if !g.names[name] {
			g.names[name] = true
			f.groups++
		}
	}
	if fresh != nil {
		t.emptying[writer] = append(t.emptying[writer], fresh...)
	}
	return fresh, true
}

func (t *Table[W]) beingEmptied(name uint64) bool {
	f := t.files[name]
	return f != nil && f.emptying
}

// Emptied notes that a writer has emptied its files, or never will. It returns the
// requests to Claim again, oldest first. It must come before the writer's group ends.
func (t *Table[W]) Emptied(writer W) (retry []Request[W]) {
	names, found := t.emptying[writer]
	if !found {
		return nil
	}
	delete(t.emptying, writer)
	for _, name := range names {
		t.files[name].emptying = false
	}
	retry = t.waiting
	t.waiting = nil
	return retry
}

// Leave takes a member from a group, whose files are free once the last has gone.
func (t *Table[W]) Leave(g *Group) {
	g.members--
	if g.members > 0 {
		return
	}
	for name := range g.names {
		f := t.files[name]
		f.groups--
		if f.groups == 0 {
			delete(t.files, name)
		}
	}
	g.names = nil
}
