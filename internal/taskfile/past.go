package taskfile

// A past is the successes of earlier runs, each of which excuses one task with its digest.
// The task that still stands on its line has the first claim, so that among equal lines
// those run that did not succeed.
type past struct {
	// unclaimed counts the successes of each digest, and exact those on each line.
	unclaimed map[Digest]int
	exact     map[place]int
	// recorded has the digest of each line's latest result, and last is the highest of those lines.
	recorded map[int]Digest
	last     int

	// pinned has the lines that have made their claims ahead.
	pinned map[int]bool
	// loose lets a success go to another line. line is the latest that was asked about.
	loose bool
	line  int
}

type place struct {
	line   int
	digest Digest
}

func newPast() past {
	return past{unclaimed: map[Digest]int{}, exact: map[place]int{}, recorded: map[int]Digest{}, pinned: map[int]bool{}}
}

func (p *past) add(r *Record) {
	p.recorded[r.Line] = r.Digest
	p.last = max(p.last, r.Line)
	if r.Exit == 0 {
		p.unclaimed[r.Digest]++
		p.exact[place{r.Line, r.Digest}]++
	}
}

// claim takes a success that was recorded for this very line.
func (p *past) claim(line int, digest Digest) bool {
	at := place{line, digest}
	if p.exact[at] == 0 || p.unclaimed[digest] == 0 {
		return false
	}
	p.exact[at]--
	p.unclaimed[digest]--
	return true
}

func (p *past) pin(line int, digest Digest) {
	p.loose = true
	if p.claim(line, digest) {
		p.pinned[line] = true
	}
}

// Without pin, succeeded cannot tell a task that has moved up from its twin further down, and so
// takes the list to be unchanged until it sees otherwise.
func (p *past) succeeded(line int, digest Digest) bool {
	for p.line++; !p.loose && p.line <= min(line, p.last); p.line++ {
		before, seen := p.recorded[p.line]
		p.loose = seen && (p.line < line || before != digest)
	}
	p.line = line
	if p.pinned[line] || p.claim(line, digest) {
		return true
	}
	if !p.loose || p.unclaimed[digest] == 0 {
		return false
	}
	p.unclaimed[digest]--
	return true
}
