package core

import (
	"io"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/goprte/goprte/internal/transport/wire"
)

const parentLink, childLink Link = 1, 2

var us, child = wire.Identity{Vpid: 2, Incarnation: 1}, wire.Identity{Vpid: 3, Incarnation: 1}

// A rig is a daemon under a parent, with a clock.
type rig struct {
	*Daemon
	clock time.Time
}

func under(parent wire.Vpid, settings wire.Settings) *rig {
	settings.LinkTimeout = 10 * time.Second
	r := &rig{Daemon: New(us, "n", &settings), clock: time.Unix(0, 0)}
	r.apply(Welcomed{parentLink, &wire.Welcome{Identity: us, Parent: parent}})
	return r
}

func (r *rig) apply(e Event) []Action { return r.Apply(r.clock, e) }

func (r *rig) logIn() {
	r.apply(FromController{&wire.StartDaemons{Launch: 7, Logins: []wire.Login{{Daemon: child}}}})
}

// tickUntilEnd returns how long it takes the daemon to end, and how it does.
func (r *rig) tickUntilEnd(health Health) (time.Duration, *End) {
	start := r.clock
	for range 100 {
		r.clock = r.Deadline()
		if ends := only[End](r.apply(Tick{map[Link]Health{parentLink: health}})); ends != nil {
			return r.clock.Sub(start), &ends[0]
		}
	}
	return 0, nil
}

func only[A Action](actions []Action) (found []A) {
	for _, action := range actions {
		if a, ok := action.(A); ok {
			found = append(found, a)
		}
	}
	return found
}

func TestSilenceIsCountedInBeatsAndNotInTime(t *testing.T) {
	r := under(0, wire.Settings{})
	r.clock = r.clock.Add(time.Hour)
	require.Empty(t, only[Abort](r.apply(Tick{})))
	took, end := r.tickUntilEnd(Health{})
	require.Equal(t, 7*time.Second, took)
	require.ErrorIs(t, end.Err, ErrSilent)
}

func TestAPausedParentIsWaitedForWhileItsHostAnswers(t *testing.T) {
	r := under(0, wire.Settings{})
	r.apply(Received{parentLink, &wire.Pause{}})
	_, end := r.tickUntilEnd(Health{})
	require.Nil(t, end)
	took, _ := r.tickUntilEnd(Health{Unanswered: true})
	require.Equal(t, 8*time.Second, took)
}

func TestChildrenAreSentOffWithTheControllerOnlyIfTheJobIsDoomed(t *testing.T) {
	for purpose, farewell := range map[wire.Purpose]bool{wire.Persistent: false, wire.OneRun: false, wire.OneJob: true} {
		actions := under(0, wire.Settings{Purpose: purpose}).apply(LinkEnded{parentLink, io.EOF})
		require.Equal(t, farewell, only[End](actions)[0].Farewell)
	}
}

func TestAnOrphanKeepsItsMessagesForItsNextParent(t *testing.T) {
	r := under(1, wire.Settings{Starter: wire.BySSH})
	require.Empty(t, r.apply(LinkEnded{parentLink, io.EOF}))
	require.Empty(t, r.apply(FromNode{&wire.Started{Job: 5}}))
	var sent []wire.Message
	for _, s := range only[Send](r.apply(Welcomed{9, &wire.Welcome{Identity: us}})) {
		if m, err := wire.Decode(s.Message.(*wire.Up).Body); err == nil {
			sent = append(sent, m)
		}
	}
	require.Equal(t, []wire.Message{&wire.Started{Job: 5}, &wire.Rejoined{}}, sent)
}

func TestAnOrphanOutlastsTheControllersWaitAndNoMore(t *testing.T) {
	r := under(1, wire.Settings{Starter: wire.ByManager})
	require.Len(t, only[Redial](r.apply(LinkEnded{parentLink, io.EOF})), 1)
	took, end := r.tickUntilEnd(Health{})
	require.Equal(t, r.settings.OrphanTimeout(), took)
	require.True(t, end.Farewell)
}

func TestALoginThatIsNoLongerWantedIsTurnedAway(t *testing.T) {
	for _, order := range []wire.Message{&wire.Abandon{Launch: 7}, &wire.DropChild{Child: child}, &wire.Farewell{}} {
		r := under(0, wire.Settings{})
		r.logIn()
		require.Contains(t, r.apply(FromController{order}), CancelLogin{1})
		require.Equal(t, []Action{Close{childLink}}, r.apply(Connected{1, child.Vpid, childLink}))
	}
}

func TestAChildIsReportedLostOnceAndNotWhileWeEnd(t *testing.T) {
	for _, ending := range []bool{false, true} {
		r := under(0, wire.Settings{})
		r.logIn()
		r.apply(Connected{1, child.Vpid, childLink})
		require.Equal(t, []Link{childLink}, r.Children())
		if ending {
			r.apply(Quit{Farewell: true})
		}
		require.Equal(t, ending, len(r.apply(LinkEnded{childLink, io.EOF})) == 0)
		require.Empty(t, r.apply(LinkEnded{childLink, io.EOF}))
	}
}

func TestToolsHearOfAControllerThatWasReplacedAtOnce(t *testing.T) {
	root := wire.Identity{Incarnation: 1}
	d := New(root, "n", &wire.Settings{LinkTimeout: time.Second, ControllerWait: time.Minute})
	away := ToNode{&wire.Away{Wait: time.Minute}}
	require.NotContains(t, d.Apply(time.Now(), Welcomed{1, &wire.Welcome{Identity: root}}), away)
	require.Contains(t, d.Apply(time.Now(), Welcomed{2, &wire.Welcome{Identity: root}}), away)
}
