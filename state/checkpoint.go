package state

import (
	"sync"

	"github.com/goprte/goprte/internal/image"
	"github.com/goprte/goprte/internal/resource/place"
)

// variants lists the types behind the interfaces that a Machine holds, which reflection
// cannot find by itself. A test holds it to the source.
func variants() []any {
	return append(place.Pinnings(),
		launchTimeout{}, rejoinTimeout{}, retryTimeout{}, bootTimeout{}, ticketTimeout{},
		spawnTimeout{}, runTimeout{}, questionTimeout{}, loadTimeout{}, reservationTimeout{},
		stallTimeout{}, stacksTimeout{}, pauseTimeout{}, absenceTimeout{},

		formation{}, &addition{}, &removal{}, pendingQuery{}, pendingAcquire{},
		growCall{}, growingJob{}, &reservationClaim{},
	)
}

var codec = sync.OnceValue(func() image.Codec[Machine] { return image.For[Machine](variants()...) })

// MarshalBinary writes the whole Machine down, for a process of the same build. The actions of
// the last Apply are not valid afterwards.
func (m *Machine) MarshalBinary() ([]byte, error) {
	m.out.reset(m.now)
	return codec().Encode(m)
}

// UnmarshalBinary makes a zero Machine the one that was written down.
func (m *Machine) UnmarshalBinary(data []byte) error { return codec().Decode(data, m) }
