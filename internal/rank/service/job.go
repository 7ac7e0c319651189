package service

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"sync"

	"github.com/goprte/goprte/client"
	"github.com/goprte/goprte/internal/api"
	"github.com/goprte/goprte/internal/rank/pmi"
	"github.com/goprte/goprte/internal/rank/rankconn"
	"github.com/goprte/goprte/internal/rank/store"
	"github.com/goprte/goprte/internal/transport/wire"
)

// A Job is the part of a job that runs on this node. Its methods take ranks of
// that part only.
type Job struct {
	server *Server
	job    *store.Job
	pmi    *pmi.Server
	cancel context.CancelFunc

	mu    sync.Mutex
	conns map[int]*rankconn.Conn // PMI's, by rank
}

// AddJob prepares for a job's ranks. The caller must Close the result.
func (s *Server) AddJob(launch *wire.Launch) (*Job, error) {
	if launch.Layout.On(s.cfg.Vpid) < 0 {
		return nil, fmt.Errorf("job %s has no ranks on %s", launch.Namespace, s.cfg.Node)
	}
	if launch.Spec.Hold != api.HoldNever { // a debugger is on its way, even to prterun
		if err := s.Advertise(); err != nil {
			s.cfg.Logger.Warn("PMIx tools cannot find this daemon", "error", err)
		}
	}
	ctx, cancel := context.WithCancel(context.Background())
	j := &Job{server: s, job: s.node.AddJob(launch), cancel: cancel, conns: map[int]*rankconn.Conn{}}
	j.pmi = pmi.NewServer(ctx, j.job, pmiHost{&s.cfg.Daemon, launch})
	return j, nil
}

// ServePMI takes over our end of the socket that a rank has as $PMI_FD.
// It must have been non-blocking when os.NewFile made it a File.
func (j *Job) ServePMI(rank int, socket *os.File) {
	conn, err := j.pmi.Serve(rank, socket)
	if err != nil { // the socket was closed, which the rank sees too
		return
	}
	j.mu.Lock()
	defer j.mu.Unlock()
	if j.conns == nil {
		conn.Close()
	} else {
		j.conns[rank] = conn
	}
}

// RankExited tells of the end of a rank's process, and reports whether it had
// initialized PMI or PMIx and not finalized, which the caller treats as a
// failure. It first handles whatever the rank sent last, so Abort, Log and
// Cleanup may be called before it returns.
//
// Failed says that the caller reports a failure, so that the controller will
// end the job, restart the rank or declare it dead. Any other rank is taken to
// have gone for good, and fails its job if others wait for it in a fence.
func (j *Job) RankExited(rank int, failed bool) (unfinalized bool) {
	j.mu.Lock()
	conn := j.conns[rank]
	delete(j.conns, rank)
	j.mu.Unlock()
	if conn != nil {
		conn.Drain()
		conn.Close()
	}
	j.server.pmix.RankExited(j.job, rank)
	return j.job.Peer(rank).Exited(failed)
}

// Disconnected reports whether a rank's program has dropped its PMIx connections
// without finalizing, as it does when it dies behind a wrapper.
func (j *Job) Disconnected(rank int) bool {
	phase := j.Phase(rank)
	return (phase == api.RankInitialized || phase == api.RankInFence) && j.server.pmix.Disconnected(j.job, rank)
}

// RankRestarted comes before a failed rank's new process is started.
func (j *Job) RankRestarted(rank int) { j.job.Peer(rank).Restarted() }

// Phase says how far a rank has got.
func (j *Job) Phase(rank int) api.RankState { return j.job.Peer(rank).Phase() }

// Started says that every rank has a process.
func (j *Job) Started() { j.job.Started() }

// Continue lets go the ranks of a job with api.HoldInInit or api.HoldInApp, as SIGCONT should.
func (j *Job) Continue() { j.job.Continue() }

// Close comes after the job's last rank on this node has exited and any
// failure has been reported, or when its ranks could not be started.
func (j *Job) Close() {
	j.cancel()
	j.job.Close()
	j.server.pmix.CloseJob(j.job)
	j.mu.Lock()
	defer j.mu.Unlock()
	for _, conn := range j.conns {
		conn.Close()
	}
	j.conns = nil
}

// pmiHost narrows the daemon to one job.
type pmiHost struct {
	daemon *Daemon
	launch *wire.Launch
}

func (h pmiHost) Dial() *client.Client { return h.daemon.Dial(h.launch.Namespace) }

func (h pmiHost) Cleanup(path string) { h.daemon.Cleanup(h.launch.Job, path, false) }

func (h pmiHost) TopologyFile() string {
	t := h.daemon.Topology()
	dir, err := h.daemon.SessionDir()
	if t == nil || err != nil {
		return ""
	}
	name := filepath.Join(dir, fmt.Sprintf("topology.%d.xml", h.launch.Job))
	h.Cleanup(name)
	if os.WriteFile(name, t.XML(h.daemon.Devices()), 0o600) != nil {
		return ""
	}
	return name
}

func (h pmiHost) Abort(rank, status int, message string) {
	h.daemon.Abort(h.launch.Job, rank, status, message)
}

func (h pmiHost) PrintError(rank int, text string) {
	h.daemon.Log(h.launch.Job, rank, api.Stderr, "goprte: "+text+"\n")
}
