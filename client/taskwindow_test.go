package client

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
)

func TestTheWindowIsWideOnlyWhileTasksAreShort(t *testing.T) {
	var w window
	now := time.Now()
	fill := func(submitted int) int {
		for w.admits(now, 2, submitted) {
			submitted++
		}
		return submitted
	}
	assert.Equal(t, 12, fill(0))
	assert.Equal(t, 7, fill(7), "there is no room for a burst")

	for range 1000 {
		w.taskEnded(now)
	}
	assert.Equal(t, 132, fill(0))

	now = now.Add(time.Second)
	assert.Equal(t, 12, fill(0))
}
