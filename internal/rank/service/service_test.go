package service

import (
	"fmt"
	"io"
	"net"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/goprte/goprte/internal/api"
	"github.com/goprte/goprte/internal/rank/collective"
	"github.com/goprte/goprte/internal/rank/pmix/pack"
	"github.com/goprte/goprte/internal/transport/wire"
	"github.com/goprte/goprte/test/need"
)

const exitedBeforeFence = " exited without joining the fence that other ranks wait in"

func TestAJobThatUsesNeitherProtocolCostsNoMessage(t *testing.T) {
	c := newCluster(t, api.Spec{}, 0, 1)
	for rank := range 2 {
		c.pmi(rank).say("some text that a script wrote to descriptor 3")
		assert.False(t, c.job(rank).RankExited(rank, false))
		c.job(rank).Close()
	}
	assert.Zero(t, c.messages.Load())
	assert.Empty(t, c.reports)
}

func TestPMI1(t *testing.T) {
	c := newCluster(t, api.Spec{}, 0, 0, 1)
	var ranks []pmiRank
	for rank := range 3 {
		ranks = append(ranks, c.pmi(rank).init().
			say("cmd=get kvsname=dvm@1 key=PMI_process_mapping").hear("cmd=get_result rc=0 value=(vector,(0,1,2),(1,1,1))").
			say("cmd=get kvsname=dvm@1 key=missing").hear("cmd=get_result rc=-1 msg=not_found").
			say("cmd=ring").hear("cmd=ring_result rc=-1 msg=not_supported").
			say(fmt.Sprintf("cmd=put kvsname=dvm@1 key=k%d value=v%d", rank, rank)).hear("cmd=put_result rc=0").
			say("cmd=barrier_in"))
	}
	for rank, r := range ranks {
		other := (rank + 1) % 3
		r.hear("cmd=barrier_out rc=0").
			say(fmt.Sprintf("cmd=get kvsname=dvm@1 key=k%d", other)).hear(fmt.Sprintf("cmd=get_result rc=0 value=v%d", other))
	}

	// A group's barrier leaves out rank 1, and does not hold up other requests.
	ranks[0].say("cmd=barrier_in group=0,2:7").say("cmd=get_appnum").hear("cmd=appnum rc=0 appnum=0")
	assert.Equal(t, api.RankInFence, c.job(0).Phase(0))
	assert.Equal(t, api.RankInitialized, c.job(1).Phase(1))
	ranks[2].say("cmd=barrier_in group=NODE:1").hear("cmd=barrier_out rc=0 tag=1").
		say("cmd=barrier_in group=0,1:1").hear("cmd=barrier_out rc=-1 msg=invalid_request tag=1").
		say("cmd=barrier_in group=2,0:7").hear("cmd=barrier_out rc=0 tag=7")
	ranks[0].hear("cmd=barrier_out rc=0 tag=7").say("cmd=publish_name service=s port=p").hear("cmd=publish_result rc=0")
	ranks[2].say("cmd=lookup_name service=s").hear("cmd=lookup_result rc=0 port=p")
}

func TestPMI2(t *testing.T) {
	c := newCluster(t, api.Spec{}, 0)
	c.pmi(0).say("cmd=init pmi_version=2 pmi_subversion=0").
		hear("cmd=response_to_init rc=0 pmi_version=2 pmi_subversion=0").
		call2("cmd=fullinit;pmirank=0;",
			"cmd=fullinit-response;rc=0;pmi-version=2;pmi-subversion=0;rank=0;size=1;appnum=0;debugged=FALSE;pmiverbose=FALSE;").
		call2("cmd=kvs-put;key=k;value=a;;b;", "cmd=kvs-put-response;rc=0;").
		call2("cmd=kvs-fence;thrid=9;", "cmd=kvs-fence-response;thrid=9;rc=0;"). //nolint:misspell // the protocol's word
		call2("cmd=kvs-get;key=k;", "cmd=kvs-get-response;rc=0;found=TRUE;value=a;;b;").
		call2("cmd=info-getnodeattr;key=n;wait=FALSE;", "cmd=info-getnodeattr-response;rc=0;found=FALSE;").
		call2("cmd=info-putnodeattr;key=n;value=v;", "cmd=info-putnodeattr-response;rc=0;").
		call2("cmd=info-getnodeattr;key=n;wait=TRUE;", "cmd=info-getnodeattr-response;rc=0;found=TRUE;value=v;").
		call2("cmd=finalize;", "cmd=finalize-response;rc=0;")
	assert.Equal(t, api.RankFinalized, c.job(0).Phase(0))
}

func TestLastWordsCountAlthoughTheExitComesFirst(t *testing.T) {
	for range 50 {
		c := newCluster(t, api.Spec{}, 0, 0, 0, 0)
		c.pmi(0).init().say("cmd=finalize")
		require.False(t, c.job(0).RankExited(0, false))
		c.pmix(1).send(command(cmdFinalize))
		require.False(t, c.job(1).RankExited(1, false))
		c.pmi(2).init().say("cmd=abort exitcode=7 message=it went wrong")
		c.job(2).RankExited(2, true)
		require.Len(t, c.reports, 1)
		require.Equal(t, "rank 2 aborted with 7: it went wrong", c.report())
		c.pmix(3)
		require.True(t, c.job(3).RankExited(3, false))
	}
}

func TestARankThatNeverJoinsFailsTheJob(t *testing.T) {
	for _, nodes := range [][]int{{0, 0}, {0, 1}, {0, 1, 1}} {
		for _, order := range []string{"wait exit", "exit wait", "exit close wait"} {
			c := newCluster(t, api.Spec{}, nodes...)
			waiter := c.pmi(0).init()
			if order == "wait exit" {
				waiter.say("cmd=barrier_in").say("cmd=get_appnum").hear("cmd=appnum rc=0 appnum=0")
			}
			c.job(1).RankExited(1, false)
			if order == "exit close wait" && nodes[1] == 1 {
				c.job(1).Close()
			}
			if order != "wait exit" {
				waiter.say("cmd=barrier_in")
			}
			assert.Equal(t, "rank 1"+exitedBeforeFence, c.report(), "%v: %s", nodes, order)
		}
	}
}

func TestARankThatEnteredMayExit(t *testing.T) {
	c := newCluster(t, api.Spec{}, 0, 1, 1)
	first := c.pmi(0).say("cmd=barrier_in")
	c.pmi(1).say("cmd=barrier_in")
	c.job(1).RankExited(1, false)
	c.pmi(2).say("cmd=barrier_in").hear("cmd=barrier_out rc=0")
	first.hear("cmd=barrier_out rc=0")
	assert.Empty(t, c.reports)
	first.say("cmd=barrier_in")
	assert.Equal(t, "rank 1"+exitedBeforeFence, c.report())
}

func TestAnExcusedFailureIsStillADesertion(t *testing.T) {
	c := newCluster(t, api.Spec{IgnoreExitStatus: true}, 0, 0)
	c.pmi(0).say("cmd=barrier_in")
	c.job(1).RankExited(1, true)
	c.work.Put(func(b *collective.Board) collective.Effects {
		return b.RanksGone(1, []int{1}, wire.Cause{}, time.Now())
	})
	assert.Equal(t, "rank 1"+exitedBeforeFence, c.report())
}

func TestSurvivorsGoOnAndHearOfItLate(t *testing.T) {
	c := newCluster(t, api.Spec{Recover: true}, 0, 0, 1)
	survivors := []pmixRank{c.pmix(0).fence(), c.pmix(2).fence()}
	c.job(1).RankExited(1, true)
	c.work.Put(func(b *collective.Board) collective.Effects {
		return b.RanksGone(1, []int{1}, wire.Cause{}, time.Now())
	})
	for _, r := range survivors {
		r.status(statusPartial)
		r.send(command(cmdRegEvents).List(0).Infos(nil)).status(statusOK)
		event := r.reply()
		assert.EqualValues(t, 12, event.One().Byte())
		assert.EqualValues(t, -200, event.One().Int())
		assert.Equal(t, pack.Proc{Namespace: namespace, Rank: 1}, event.One().Proc())
		assert.Empty(t, r.ask(1, "never").answer("never"))
	}
}

func TestGets(t *testing.T) {
	c := newCluster(t, api.Spec{}, 0, 1)
	zero, one := c.pmix(0), c.pmix(1)
	immediate := pack.KV("pmix.immediate", pack.Bool(true))
	collect := pack.KV("pmix.collect", pack.Bool(true))
	assert.Empty(t, zero.ask(1, "k", immediate).answer("k"))
	zero.ask(2, "k").status(statusNotFound)

	zero.ask(1, "k") // held until the commit
	one.commit("k", "first")
	assert.Equal(t, "first", zero.answer("k"))

	one.commit("k", "second").fence() // even without collect, no stale copy outlives a fence
	zero.fence().status(statusOK)
	one.status(statusOK)
	assert.Equal(t, "second", zero.ask(1, "k", immediate).answer("k"))

	zero.commit("k", "collected").fence(collect)
	one.fence(collect).status(statusOK)
	zero.status(statusOK)
	assert.Equal(t, "collected", one.ask(0, "k", immediate).answer("k"))

	one.commit("last", "words").send(command(cmdFinalize)).status(statusOK)
	c.job(1).RankExited(1, false)
	c.job(1).Close()
	assert.Equal(t, "words", zero.ask(1, "last").answer("last"))
}

func TestBadRequestsFailAlone(t *testing.T) {
	c := newCluster(t, api.Spec{}, 0)
	r := c.pmix(0)
	r.send(command(cmdUnknown)).status(statusNotSupported)
	r.fence(pack.KV("odd", pack.Value{Type: 499})).status(statusUnpackFailure)
	assert.Contains(t, c.report(), "command 3 from libpmix 5.0.8: unknown data type 499")
	for code := byte(1); code < 40; code++ { // each without its fields
		if code != cmdDeregEvents {
			r.send(command(code)).reply()
		}
	}
	r.fence().status(statusOK)
}

func TestAnOldLibraryIsRefusedByName(t *testing.T) {
	c := newCluster(t, api.Spec{}, 0)
	rest, _ := io.ReadAll(c.hello(0, "2.2.3"))
	assert.Empty(t, rest)
	assert.Contains(t, c.report(), "libpmix 2.2.3 is too old")
}

func TestAnotherUserIsRefused(t *testing.T) {
	need.Root(t)
	c := newCluster(t, api.Spec{}, 0)
	_, address, _ := strings.Cut(c.servers[0].URI(), "//")
	// A socket belongs to the file-system uid of the thread that makes it.
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	require.NoError(t, unix.Setfsuid(65534))
	conn, err := net.Dial("tcp4", address)
	require.NoError(t, unix.Setfsuid(0))
	require.NoError(t, err)
	defer conn.Close()
	require.NoError(t, conn.SetDeadline(time.Now().Add(testTimeout)))
	_, err = conn.Read(make([]byte, 1))
	assert.ErrorIs(t, err, io.EOF)
}

func TestMPICH5WaitsOutsideAnyFence(t *testing.T) {
	for _, exitFirst := range []bool{true, false} {
		c := newCluster(t, api.Spec{}, 0, 0)
		if exitFirst {
			c.job(1).RankExited(1, false)
		}
		c.pmi(0).init().say("cmd=get key=PMI_mpi_memory_alloc_kinds").hear("cmd=get_result rc=-1 msg=not_found")
		if !exitFirst {
			c.job(1).RankExited(1, false)
		}
		assert.Equal(t, "rank 1"+exitedBeforeFence, c.report())
	}
}

func TestMPICHsSharedMemoryIsClaimedForEachInit(t *testing.T) {
	c := newCluster(t, api.Spec{MemoryKinds: "cuda"}, 0)
	rank := c.pmi(0).init()
	for range 2 {
		rank.say("cmd=get key=PMI_mpi_memory_alloc_kinds").hear("cmd=get_result rc=0 value=cuda")
	}
	var claimed []string
	for path := range c.cleanups.Range {
		claimed = append(claimed, strings.TrimPrefix(path.(string), "/dev/shm/mpich_"))
	}
	// These are the FNV-1a hashes of dvm@1, for MPICH 5.0, and of dvm@1-1 and dvm@1-2.
	assert.ElementsMatch(t, []string{
		"shm_52990289_0", "vci_52990289_0", "shm_1a4c25a7_0", "vci_1a4c25a7_0", "shm_1b4c273a_0", "vci_1b4c273a_0",
	}, claimed)
}

func TestHoldInInit(t *testing.T) {
	c := newCluster(t, api.Spec{Hold: api.HoldInInit}, 0, 0)
	held := c.pmi(0).say("cmd=init pmi_version=1").say("cmd=get_appnum").hear("cmd=appnum rc=0 appnum=0")
	c.job(0).Continue()
	held.hear(initialized)
	c.pmix(1)
}
