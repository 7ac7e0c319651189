package pmix

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
)

func TestAMonitorAlertsOnceInEachLongSilence(t *testing.T) {
	// The first sample is taken at the start, and then one after each period.
	beats := []int64{0, 0, 0, 1, 1, 1, 1, 1, 1, 2, 2, 2, 2, 3}
	ctx, cancel := context.WithCancel(t.Context())
	taken := 0
	m := &monitor{period: time.Microsecond, drops: 2, sample: func() sign {
		taken++
		if taken >= len(beats) {
			cancel()
			return sign{beats: int64(taken)}
		}
		return sign{beats: beats[taken-1]}
	}}
	var alerts []int
	m.watch(ctx, func() { alerts = append(alerts, taken-1) })
	assert.Equal(t, []int{6, 12}, alerts)
}
