package topo

// A Store keeps one copy of each distinct topology for as long as some node
// has it. The zero Store is empty and ready. It is not safe for concurrent use.
type Store struct {
	byBytes map[string]*stored
	byValue map[*Topology]*stored
}

type stored struct {
	topology *Topology
	key      string
	refs     int
}

// Intern returns the topology that the bytes encode, decoding them only if
// they are new. Each call that succeeds must be matched by one Release. To
// replace a node's topology, intern the new one and then release the old.
func (s *Store) Intern(encoded []byte) (*Topology, error) {
	e := s.byBytes[string(encoded)]
	if e == nil {
		t, err := Decode(encoded)
		if err != nil {
			return nil, err
		}
		if s.byBytes == nil {
			s.byBytes = map[string]*stored{}
			s.byValue = map[*Topology]*stored{}
		}
		e = &stored{topology: t, key: string(encoded)}
		s.byBytes[e.key] = e
		s.byValue[t] = e
	}
	e.refs++
	return e.topology, nil
}

// Release gives up one reference. It ignores nil, and any topology that is not the Store's.
func (s *Store) Release(t *Topology) {
	e := s.byValue[t]
	if e == nil {
		return
	}
	e.refs--
	if e.refs == 0 {
		delete(s.byBytes, e.key)
		delete(s.byValue, t)
	}
}

// Len returns the number of distinct topologies held.
func (s *Store) Len() int { return len(s.byBytes) }
