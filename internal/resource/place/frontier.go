package place

// A frontier spares each of many apps a walk past the nodes that the earlier ones have filled.
type frontier struct {
	// No node before index has room for an app that sees nodes in this way.
	index int
	sight
}

// A sight is what decides which nodes an app finds to have room, and what is noted of those that have none.
type sight struct {
	threads, inBlocks      bool
	oversubscribe, noLocal choice
}

// advanceFrontier must come before the app has placed a rank, since it may take one back.
func (a *app) advanceFrontier() {
	own := sight{a.CountsThreads(), a.spec.PerNode > 0, a.oversubscribe, a.noLocal}
	if a.frontier.sight != own {
		a.frontier = frontier{sight: own}
	}
	f := &a.frontier
	for ; a.index > 0 && f.index < a.nodes.Len(); f.index++ {
		n, s := a.nodes.At(f.index), a.states[f.index]
		filled := s != nil && s.slots == slotsOf(&n, a.cpu()) && n.Used+s.ranks >= s.slots && s.app.sees == own
		if !filled && !n.Full(own.threads) && (!n.Local || a.noLocal != yes) {
			break
		}
	}
	a.sees = own
}
