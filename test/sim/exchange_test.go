package sim

import (
	"bytes"
	"fmt"
	"io"
	"net"
	"runtime"
	"syscall"
	"testing"
	"time"

	"github.com/goprte/goprte/internal/api"
	"github.com/goprte/goprte/internal/node/core"
	"github.com/goprte/goprte/internal/transport/link"
	"github.com/goprte/goprte/internal/transport/wire"
	"github.com/goprte/goprte/state"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// exchangeOn forms a DVM of nodes with 100 cores, and takes a job that fills it through an Exchange
// under a Model. It returns while the job still runs, and says how long it took to get there.
func exchangeOn(t testing.TB, nodes, broadcast int, exchange Exchange) (*World, *Call, time.Duration) {
	const ranksPerNode = 100
	w := dvmOf(nodes, ranksPerNode, &wire.Settings{Broadcast: broadcast})
	w.Model, w.Cost = &Model{}, Cost{}
	start := w.Now
	program := Program{Runs: 10 * time.Second, Exchange: &exchange}
	c := w.Tool("head", "").Do(&wire.Spawn{Spec: program.Spec(nodes * ranksPerNode)})
	require.Nil(t, c.Err)
	w.Run(8 * time.Second)
	require.Empty(t, w.Violations)
	require.True(t, w.Model.Exchanged.After(start))
	return w, c, w.Model.Exchanged.Sub(start)
}

func TestALargeFenceAndItsGetsPassTheControllerBy(t *testing.T) {
	const nodes = 200
	w, job, _ := exchangeOn(t, nodes, 0, Exchange{})
	finish(t, w, job)
	assert.Less(t, w.Cost.Bytes, 2000*nodes, "a node's cards alone are 24,000 bytes")
	assert.Less(t, w.Cost.Messages, 10*nodes, "a node makes 100 gets")
	assert.Less(t, w.Model.Bytes, 4*24_000*nodes*2, "each card that is got crosses at most four links")
}

func TestNoGetIsLostWithAnInnerDaemon(t *testing.T) {
	for delay := time.Duration(0); delay < 40*time.Millisecond; delay += time.Millisecond {
		w := New(Options{Config: state.Config{
			Nodes: Nodes(2, "a", "b", "c", "d", "e", "f"), Radix: 2, Settings: &wire.Settings{Broadcast: 1},
		}})
		w.Settle()
		spec := Program{Runs: time.Second, Exchange: &Exchange{All: true}}.Spec(8)
		spec.Apps[0].Hosts.Lists = []string{"c:2,d:2,e:2,f:2"}
		w.after(delay, w.Host("a").daemons[0].exit)
		finish(t, w, w.Tool("head", "").Do(&wire.Spawn{Spec: spec}))
	}
}

func TestFilesReachEveryNodeWhateverIsLostMeanwhile(t *testing.T) {
	for _, journal := range []bool{false, true} {
		for delay := time.Duration(0); delay < 16*time.Millisecond; delay += 3 * time.Millisecond {
			w := New(Options{Journal: journal, Config: state.Config{Nodes: Nodes(1, "a", "b", "c", "d", "e"), Radix: 2}})
			w.Settle()
			spec := Program{Runs: time.Second}.Spec(3)
			spec.Apps[0].Hosts.Lists = []string{"c,d,e"}
			spec.Preload = []api.File{{Name: "x", Data: make([]byte, 5<<20+1)}, {Name: "empty"}, {Name: "y", Data: []byte{1}}}
			if journal {
				w.after(delay, w.CrashController)
			} else {
				w.after(delay, w.Host("a").daemons[0].exit)
			}
			finish(t, w, w.Tool("head", "").Do(&wire.Spawn{Spec: spec}))
		}
	}
}

func heapInUse() float64 {
	var memory runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&memory)
	return float64(memory.HeapAlloc)
}

// weigh returns the memory that it takes to hold what read returns.
func weigh(read func() any) float64 {
	before := heapInUse()
	value := read()
	defer runtime.KeepAlive(value)
	return heapInUse() - before
}

func BenchmarkExchange(b *testing.B) {
	for _, nodes := range []int{1000, 10000} {
		b.Run(fmt.Sprint(nodes*100, "ranks"), func(b *testing.B) {
			for b.Loop() {
				w, job, took := exchangeOn(b, nodes, 0, Exchange{})
				image, err := w.machine().MarshalBinary()
				require.NoError(b, err)
				controller := weigh(func() any {
					var m state.Machine
					require.NoError(b, m.UnmarshalBinary(image))
					return &m
				})
				// The simulated daemons share one copy of the launch, and real ones would each have theirs.
				body, err := wire.Append(nil, w.Host("n00000").daemons[0].jobs[1].Launch)
				require.NoError(b, err)
				launch := weigh(func() any {
					m, _ := wire.Decode(body)
					return m
				})
				b.ReportMetric(((heapInUse()-controller)/float64(nodes)+launch)/1e6, "daemon-MB")
				runtime.KeepAlive(image)
				finish(b, w, job)
				b.ReportMetric(controller/1e6, "controller-MB")
				b.ReportMetric(float64(w.Model.Allocated)/1e6, "controller-MB-allocated")
				b.ReportMetric(w.Model.ControllerTime.Seconds(), "controller-s")
				b.ReportMetric(float64(w.Cost.Messages), "messages")
				b.ReportMetric(float64(w.Model.Relays), "relays")
				b.ReportMetric(float64(w.Model.BusiestLink)/1e6, "MB-busiest-link")
				b.ReportMetric(float64(w.Model.Bytes)/1e6, "MB-all-links")
				b.ReportMetric(took.Seconds(), "modelled-s")
			}
		})
	}
}

// BenchmarkBroadcast compares handing out a fence's data with fetching it, for jobs whose nodes
// want little of it and jobs whose nodes want it all.
func BenchmarkBroadcast(b *testing.B) {
	for _, nodes := range []int{10, 40, 160, 320} {
		for _, all := range []bool{false, true} {
			b.Run(fmt.Sprintf("%dkB/all=%v", nodes*24, all), func(b *testing.B) {
				for b.Loop() {
					_, _, handed := exchangeOn(b, nodes, 1<<30, Exchange{All: all})
					_, _, fetched := exchangeOn(b, nodes, 1, Exchange{All: all})
					b.ReportMetric(handed.Seconds(), "broadcast-s")
					b.ReportMetric(fetched.Seconds(), "on-demand-s")
				}
			})
		}
	}
}

// BenchmarkRelay measures what messageTime stands for: the CPU time of a real core between two real
// links, which reads a get or its answer and writes it again. That includes this test's own ends.
func BenchmarkRelay(b *testing.B) {
	d := core.New(wire.Identity{}, "head", &wire.Settings{LinkTimeout: LinkTimeout})
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(b, err)
	defer listener.Close()
	var links [2]*link.Link
	var far [2]net.Conn
	for i := range links {
		far[i], err = net.Dial("tcp", listener.Addr().String())
		require.NoError(b, err)
		defer far[i].Close()
		near, err := listener.Accept()
		require.NoError(b, err)
		links[i] = link.New(near)
		defer links[i].Close()
		d.Apply(time.Now(), core.Dialled{Link: core.Link(i), Join: &wire.Join{}})
		welcome := &wire.Welcome{Identity: wire.Identity{Vpid: wire.Vpid(i + 1)}}
		d.Apply(time.Now(), core.FromController{Message: &wire.Admit{Caller: uint64(i), Welcome: welcome}})
	}
	frame, err := wire.AppendFrame(nil, &wire.Relay{To: 2, Body: make([]byte, 180)})
	require.NoError(b, err)
	cpuTime := func() int64 {
		var usage syscall.Rusage
		require.NoError(b, syscall.Getrusage(syscall.RUSAGE_SELF, &usage))
		return usage.Utime.Nano() + usage.Stime.Nano()
	}
	before := cpuTime()
	go func() { // Both end with their connections.
		for frames := bytes.Repeat(frame, 100); ; {
			if _, err := far[0].Write(frames); err != nil {
				return
			}
		}
	}()
	go func() { _, _ = io.Copy(io.Discard, far[1]) }()
	for b.Loop() {
		m, err := links[0].Recv()
		if err != nil {
			b.Fatal(err)
		}
		links[1].SendBulk(d.Apply(time.Now(), core.Received{Message: m})[0].(core.Send).Message)
	}
	b.ReportMetric(float64(cpuTime()-before)/float64(b.N), "cpu-ns/op")
}
