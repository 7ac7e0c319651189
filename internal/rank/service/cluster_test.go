package service

import (
	"bufio"
	"encoding/binary"
	"fmt"
	"io"
	"net"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"
	"golang.org/x/sys/unix"

	"github.com/goprte/goprte/internal/api"
	"github.com/goprte/goprte/internal/mailbox"
	"github.com/goprte/goprte/internal/rank/collective"
	"github.com/goprte/goprte/internal/rank/pmix/pack"
	"github.com/goprte/goprte/internal/resource/topo"
	"github.com/goprte/goprte/internal/transport/wire"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

const (
	namespace   = "dvm@1"
	testTimeout = time.Minute
)

// A cluster is one job on some servers, joined by a real board. Every message
// is encoded on its way. The test plays the ranks.
type cluster struct {
	t        *testing.T
	launch   *wire.Launch
	servers  []*Server
	jobs     []*Job
	work     mailbox.Box[func(*collective.Board) collective.Effects]
	messages atomic.Int32
	cleanups sync.Map // by path
	// reports has the board's failures, and the servers' aborts and logs.
	reports chan string
}

// newCluster puts each rank on the node given for it.
func newCluster(t *testing.T, spec api.Spec, nodes ...int) *cluster {
	spec.Apps = []api.App{{Command: []string{"program"}, Procs: len(nodes)}}
	c := &cluster{t: t, reports: make(chan string, 100), launch: &wire.Launch{
		Job: 1, Namespace: namespace, Spec: &spec, Layout: wire.Layout{Size: len(nodes), Bindings: [][]wire.Binding{nil}},
	}}
	layout := &c.launch.Layout
	for _, node := range nodes {
		if node == len(layout.Shares) {
			layout.Shares = append(layout.Shares, wire.Share{Node: fmt.Sprint("n", node), Vpid: wire.Vpid(node)})
		}
	}
	layout.Deal(len(nodes), func(rank int) int { return nodes[rank] })
	for _, share := range layout.Shares {
		c.addNode(share)
	}
	var controller sync.WaitGroup
	controller.Go(c.control)
	t.Cleanup(func() {
		for i, s := range c.servers {
			c.jobs[i].Close()
			s.Close()
		}
		c.work.Close()
		controller.Wait()
	})
	return c
}

func (c *cluster) addNode(share wire.Share) {
	dir := c.t.TempDir()
	s, err := New(Config{
		Daemon: Daemon{
			Node: share.Node, Vpid: share.Vpid, DVM: "dvm",
			SessionDir:  func() (string, error) { return dir, nil },
			Topology:    func() *topo.Topology { return topo.Flat(2) },
			Devices:     func() []topo.Device { return nil },
			AwaitReader: func(wire.JobID) {},
			Cleanup:     func(_ wire.JobID, path string, _ bool) { c.cleanups.Store(path, true) },
			Log:         func(_ wire.JobID, _ int, _ api.Stream, text string) { c.reports <- text },
			Abort: func(_ wire.JobID, rank, status int, message string) {
				c.reports <- fmt.Sprintf("rank %d aborted with %d: %s", rank, status, message)
			},
		},
		Send: func(m wire.Message) {
			c.messages.Add(1)
			c.work.Put(func(b *collective.Board) collective.Effects { return b.Handle(share.Vpid, c.carry(m), time.Now()) })
		},
	})
	require.NoError(c.t, err)
	j, err := s.AddJob(c.launch)
	require.NoError(c.t, err)
	c.servers = append(c.servers, s)
	c.jobs = append(c.jobs, j)
}

func (c *cluster) carry(m wire.Message) wire.ExchangeMessage {
	data, err := wire.Append(nil, m)
	assert.NoError(c.t, err)
	m, err = wire.Decode(data)
	assert.NoError(c.t, err)
	return m.(wire.ExchangeMessage)
}

func (c *cluster) control() {
	board := collective.New()
	board.JobStarted(c.launch)
	for {
		step, ok := c.work.Take(nil)
		if !ok {
			return
		}
		effects := step(board)
		for _, send := range effects.Sends {
			for _, to := range send.To {
				c.servers[to].Deliver(c.carry(send.Msg))
			}
		}
		for _, f := range effects.Failures {
			c.reports <- fmt.Sprintf("rank %d %s", f.Rank, f.Reason)
		}
	}
}

func (c *cluster) report() string {
	select {
	case text := <-c.reports:
		return text
	case <-time.After(testTimeout):
		return "nothing was reported"
	}
}

func (c *cluster) job(rank int) *Job {
	node, _ := c.launch.Layout.Find(rank)
	return c.jobs[node]
}

// A pmiRank speaks PMI.
type pmiRank struct {
	t    *testing.T
	file *os.File
	in   *bufio.Reader
}

func (c *cluster) pmi(rank int) pmiRank {
	fds, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_NONBLOCK, 0)
	require.NoError(c.t, err)
	c.job(rank).ServePMI(rank, os.NewFile(uintptr(fds[0]), "server"))
	file := os.NewFile(uintptr(fds[1]), "rank")
	require.NoError(c.t, file.SetDeadline(time.Now().Add(testTimeout)))
	c.t.Cleanup(func() { file.Close() })
	return pmiRank{c.t, file, bufio.NewReader(file)}
}

func (r pmiRank) say(line string) pmiRank {
	_, err := r.file.WriteString(line + "\n")
	require.NoError(r.t, err)
	return r
}

func (r pmiRank) hear(want string) pmiRank {
	r.t.Helper()
	line, err := r.in.ReadString('\n')
	require.NoError(r.t, err)
	require.Equal(r.t, want+"\n", line)
	return r
}

func (r pmiRank) init() pmiRank {
	return r.say("cmd=init pmi_version=1 pmi_subversion=1").
		hear(initialized)
}

// call2 makes a PMI-2 request.
func (r pmiRank) call2(request, want string) pmiRank {
	r.t.Helper()
	_, err := fmt.Fprintf(r.file, "%-6d%s", len(request), request)
	require.NoError(r.t, err)
	want = fmt.Sprintf("%6d%s", len(want), want)
	got := make([]byte, len(want))
	_, err = io.ReadFull(r.in, got)
	require.NoError(r.t, err)
	require.Equal(r.t, want, string(got))
	return r
}

// A pmixRank speaks PMIx.
type pmixRank struct {
	t *testing.T
	net.Conn
}

// hello connects, and claims to be the given version of libpmix.
func (c *cluster) hello(rank int, version string) pmixRank {
	_, address, _ := strings.Cut(c.job(rank).server.URI(), "//")
	conn, err := net.Dial("tcp4", address)
	require.NoError(c.t, err)
	require.NoError(c.t, conn.SetDeadline(time.Now().Add(testTimeout)))
	c.t.Cleanup(func() { conn.Close() })
	body := binary.BigEndian.AppendUint32([]byte("native\x00\x00\x00\x00\x00\x00"+namespace+"\x00"), uint32(rank))
	body = append(body, version+"\x00v41\x00\x01hash\x00"...)
	header := make([]byte, 16)
	binary.NativeEndian.PutUint32(header[8:], uint32(len(body)))
	_, err = conn.Write(append(header, body...))
	require.NoError(c.t, err)
	return pmixRank{c.t, conn}
}

func (c *cluster) pmix(rank int) pmixRank {
	r := c.hello(rank, "5.0.8")
	r.read(8)
	require.Equal(c.t, namespace, r.send(command(cmdReq)).reply().One().Text())
	return r
}

// OpenPMIx's numbers, written out again so that the tests do not share a mistake with the server.
const (
	cmdReq         = 0
	cmdCommit      = 2
	cmdFenceNB     = 3
	cmdGetNB       = 4
	cmdFinalize    = 5
	cmdRegEvents   = 13
	cmdDeregEvents = 14
	cmdUnknown     = 99

	statusOK            = 0
	statusUnpackFailure = -20
	statusNotFound      = -46
	statusNotSupported  = -47
	statusPartial       = -52
)

func command(code byte) *pack.Writer { return new(pack.Writer).One().Byte(code) }

func (r pmixRank) read(n uint32) []byte {
	b := make([]byte, n)
	_, err := io.ReadFull(r, b)
	require.NoError(r.t, err)
	return b
}

func (r pmixRank) send(w *pack.Writer) pmixRank {
	header := make([]byte, 16)
	binary.BigEndian.PutUint32(header[4:], 101)
	binary.BigEndian.PutUint32(header[8:], uint32(w.Len()))
	_, err := r.Write(append(header, w.Bytes()...))
	require.NoError(r.t, err)
	return r
}

func (r pmixRank) reply() *pack.Reader {
	return pack.NewReader(r.read(binary.BigEndian.Uint32(r.read(16)[8:])))
}

// status reads a reply, and returns what follows its status.
func (r pmixRank) status(want int) *pack.Reader {
	r.t.Helper()
	reply := r.reply()
	require.EqualValues(r.t, want, reply.One().Int())
	return reply
}

func (r pmixRank) commit(key, value string) pmixRank {
	const global, nonDescribed = 3, 1
	run := new(pack.Writer).Pairs(pack.Infos{pack.KV(key, pack.Text(value))})
	r.send(command(cmdCommit).One().Byte(global).One().Byte(nonDescribed).Blob(run.Bytes())).status(statusOK)
	return r
}

func (r pmixRank) fence(infos ...pack.Info) pmixRank {
	return r.send(command(cmdFenceNB).Procs([]pack.Proc{{Namespace: namespace, Rank: pack.RankWildcard}}).Infos(infos))
}

func (r pmixRank) ask(rank int, key string, infos ...pack.Info) pmixRank {
	return r.send(command(cmdGetNB).One().Text(namespace).One().Uint(uint64(rank)).Infos(infos).One().Text(key))
}

// answer returns a key's value from the reply to ask.
func (r pmixRank) answer(key string) (value string) {
	r.t.Helper()
	blob := pack.NewReader(r.status(statusOK).One().Blob())
	for blob.One().Proc(); blob.More(); {
		name := blob.One().Text()
		v := blob.Value()
		if name == key {
			value = v.Text()
		}
	}
	return value
}

// initialized is the answer to PMI-1's init.
const initialized = `cmd=response_to_init rc=0 pmi_version=1 note=before_escapes:\ pmi_subversion=1 pmi_subversion=2`
