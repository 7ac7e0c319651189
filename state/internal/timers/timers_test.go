package timers

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
)

func at(seconds int64) time.Time { return time.Unix(seconds, 0) }

func due(h *Heap[string], now time.Time) (values []string) {
	for {
		value, found := h.PopDue(now)
		if !found {
			return values
		}
		values = append(values, value)
	}
}

func TestTimersComeByTimeAndThenInTheOrderSet(t *testing.T) {
	var h Heap[string]
	assert.Zero(t, h.Next())
	h.Add(at(3), "late")
	for _, value := range []string{"a", "b", "c"} {
		h.Add(at(2), value)
	}
	h.Add(at(1), "early")
	assert.Equal(t, at(1), h.Next())
	assert.Empty(t, due(&h, at(0)))
	assert.Equal(t, []string{"early", "a", "b", "c"}, due(&h, at(2)))
	assert.Equal(t, at(3), h.Next())
}

func TestStoppingTouchesNoOtherTimer(t *testing.T) {
	var h Heap[string]
	fired := h.Add(at(1), "fired")
	stopped := h.Add(at(2), "stopped")
	h.Add(at(3), "kept")
	due(&h, at(1))
	h.Stop(stopped)
	h.Stop(stopped)
	h.Stop(fired)
	h.Stop(nil)
	assert.Equal(t, []string{"kept"}, due(&h, at(9)))
}
