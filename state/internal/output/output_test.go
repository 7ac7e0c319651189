package output

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/goprte/goprte/internal/transport/wire"
)

// piece returns output of a job that costs that much.
func piece(job wire.JobID, cost int) *wire.Output {
	o := &wire.Output{Job: job}
	o.Data = make([]byte, cost-o.Cost())
	return o
}

func owner() *Follower[string] {
	return &Follower[string]{Call: "owner", Job: 1, AllJobs: true, Output: true, Owner: true}
}

func guest(job wire.JobID) *Follower[string] {
	return &Follower[string]{Call: "guest", Job: job, Output: true}
}

func TestTheWindowIsSharedWithinBounds(t *testing.T) {
	assert.Equal(t, mostWindow, Window(1))
	assert.Equal(t, totalWindow/64, Window(64))
	assert.Equal(t, leastWindow, Window(10000))
}

func TestAPieceGoesToThoseWhoWantItsJob(t *testing.T) {
	var f Flow[string]
	f.Add(owner())
	f.Add(guest(2))
	f.Add(&Follower[string]{Call: "waiter", Job: 1})
	assert.Equal(t, []string{"owner"}, slices.Collect(f.Readers(piece(1, 200))))
	assert.Equal(t, []string{"owner", "guest"}, slices.Collect(f.Readers(piece(2, 200))))
}

func TestCreditComesInLumps(t *testing.T) {
	var f Flow[string]
	s := &Sender{Daemon: 7, Job: 1, Window: 4000}
	_, due := f.Accept(s, piece(1, 600))
	assert.False(t, due)
	_, due = f.Accept(s, piece(1, 600))
	assert.True(t, due)
	assert.Equal(t, []Credit{{7, &wire.Credit{Job: 1, Cost: 1200}}}, f.Credits())
	assert.Empty(t, f.Credits())
}

func TestALaggingFollowerHoldsCreditBackUntilItReadsOrGoes(t *testing.T) {
	var f Flow[string]
	slow := guest(1)
	f.Add(slow)
	s := &Sender{Job: 1, Window: leastWindow}
	f.Accept(s, piece(1, followerWindow+1))
	assert.Empty(t, f.Credits())
	slow.Consumed(1)
	assert.Len(t, f.Credits(), 1)

	f.Accept(s, piece(1, leastWindow))
	assert.Empty(t, f.Credits())
	f.Remove(slow)
	assert.Len(t, f.Credits(), 1)
}

func TestASenderThatHasEndedGetsNoCredit(t *testing.T) {
	var f Flow[string]
	closed := &Sender{Job: 1}
	f.Accept(closed, piece(1, 200))
	f.Accept(&Sender{Job: 2}, piece(2, 200))
	closed.Close()
	f.JobEnded(2)
	assert.Empty(t, f.Credits())
}

func TestTheTailIsTheLatestOutputThatNoOwnerRead(t *testing.T) {
	var f Flow[string]
	half := piece(1, tailLength/2)
	for range 3 {
		f.Accept(&Sender{}, half)
	}
	assert.Len(t, f.Replay(guest(1)), 2)
	assert.Empty(t, f.Replay(guest(2)))
	assert.Equal(t, len(half.Data), f.Dropped())

	f.Add(owner())
	f.Accept(&Sender{}, half)
	assert.False(t, f.HasTail())
	assert.Equal(t, 4*len(half.Data), f.Dropped())
}

func TestABufferIsCopiedUnlessTheOwnerAloneGetsIt(t *testing.T) {
	var f Flow[string]
	o := piece(1, 200)
	o.Recycle = func() {}
	f.Accept(&Sender{}, o)
	assert.Nil(t, f.Replay(guest(1))[0].Recycle)

	f.Add(owner())
	sent, _ := f.Accept(&Sender{}, o)
	assert.Same(t, o, sent)
	f.Add(guest(1))
	sent, _ = f.Accept(&Sender{}, o)
	assert.Nil(t, sent.Recycle)
}
