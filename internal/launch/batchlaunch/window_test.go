package batchlaunch

import (
	"fmt"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/goprte/goprte/plm"
)

func TestWindow(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := newWindow(2)
		var started atomic.Int32
		go func() {
			for i := range 6 {
				w.enter(t.Context(), []plm.Target{{Node: fmt.Sprint("n", i)}})
				started.Add(1)
			}
		}()
		expect := func(want int32, why string) {
			synctest.Wait()
			require.Equal(t, want, started.Load(), why)
		}
		expect(2, "the window is full")
		w.leave("n0")
		w.leave("n0")
		w.leave("stranger")
		expect(3, "a daemon makes room once")
		<-time.After(patience)
		expect(5, "silent nodes lose their turn")
	})
}
