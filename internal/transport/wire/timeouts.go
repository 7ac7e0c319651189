package wire

import "time"

// The waits that follow from LinkTimeout. When a daemon falls silent, its parent and
// its children notice at about the same time, and then race to be linked to each other.
// So these must stay in order: a login must have time to fail before the controller
// gives an orphan up, and the orphan must outlast the controller's wait for it.
const (
	loginPercent    = 50
	adoptionPercent = 70
	orphanPercent   = 85
)

// The build fails if they are out of order.
const _ = uint(adoptionPercent-loginPercent-1) + uint(orphanPercent-adoptionPercent-1)

// LoginTimeout is how long a daemon tries to reach a node, unless the user has said.
func (s *Settings) LoginTimeout() time.Duration { return s.LinkTimeout * loginPercent / 100 }

// AdoptionTimeout is how long the controller waits for an orphan to rejoin.
func (s *Settings) AdoptionTimeout() time.Duration { return s.LinkTimeout * adoptionPercent / 100 }

// OrphanTimeout is how long an orphan waits to be adopted before it ends. With a journal it
// cannot tell being cut off from the loss of the controller.
func (s *Settings) OrphanTimeout() time.Duration {
	return max(s.LinkTimeout*orphanPercent/100, s.ControllerWait)
}

// CatchUpTime is how long a new controller lets daemons tell what it has missed, before it acts
// on any time limit.
func (s *Settings) CatchUpTime() time.Duration { return s.LinkTimeout / 10 }

// FarewellTimeout is how long a daemon that ends waits for its children to.
func (s *Settings) FarewellTimeout() time.Duration { return s.LinkTimeout / 2 }
