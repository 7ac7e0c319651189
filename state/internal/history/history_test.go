package history

import (
	"slices"
	"strconv"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/goprte/goprte/internal/api"
	"github.com/goprte/goprte/internal/transport/wire"
)

type tail struct{ dropped bool }

func (t *tail) DropTail() { t.dropped = true }

func TestTheJobThatEndedFirstIsForgottenFirst(t *testing.T) {
	var h History[string, *tail]
	assert.Empty(t, h.Find(1))
	for id := wire.JobID(JobsKept + 1); id > 0; id-- {
		h.Add(id, "kept")
	}
	assert.Empty(t, h.Find(JobsKept+1))
	assert.Equal(t, "kept", h.Find(JobsKept))
	assert.Len(t, slices.Collect(h.All()), JobsKept)
	assert.Equal(t, JobsKept+1, h.Total())
}

func TestOnlyTheLatestTailsStay(t *testing.T) {
	var h History[string, *tail]
	tails := make([]tail, TailsKept+1)
	for i := range tails {
		h.KeepTail(&tails[i])
	}
	assert.True(t, tails[0].dropped)
	assert.NotContains(t, tails[1:], tail{dropped: true})
}

func TestAFullLogKeepsItsFirstEventsAndItsLatest(t *testing.T) {
	var log EventLog
	var all []api.Event
	for i := range 3 * EventsKept {
		all = append(all, api.Event{Message: strconv.Itoa(i)})
		log.Add(all[i])
	}
	assert.Equal(t, slices.Concat(all[:EventsKept/2], all[len(all)-EventsKept/2:]), log.All())
}
