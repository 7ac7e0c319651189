package pmix

import (
	"cmp"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/goprte/goprte/internal/rank/pmix/pack"
	"github.com/goprte/goprte/internal/rank/store"
	"github.com/goprte/goprte/internal/resource/cpuset"
	"github.com/goprte/goprte/internal/transport/wire"
)

// What a rank is sent unasked must not grow with its job. It learns of the
// ranks on its own node, and gets the rest on demand. Only in a job within
// these limits does it learn of all, because libpmix 5 answers a get of a
// rank's host or app from what it has, and never asks.
const (
	maxRanksUpFront = 256
	maxNodesUpFront = 64
)

func (s *Server) serverInfo() pack.Infos {
	return pack.Infos{
		pack.KV("pmix.srv.nspace", pack.Text(s.self().Job)),
		pack.KV("pmix.srv.rank", rankValue(s.self().Rank)),
		pack.KV("pmix.rm.name", pack.Text("goprte")),
		pack.KV("pmix.fqdn", pack.Bool(keepsDomain(s.Node))),
	}
}

// ownJobInfo is what all of a job's ranks on this node are sent at the start.
func (s *Server) ownJobInfo(j *store.Job) []byte {
	w := s.writeJobInfo(new(pack.Writer).Pairs(s.serverInfo()), j)
	if xml := s.xml(); xml != nil { // which saves each rank from discovering it
		w.Pairs(pack.Infos{pack.KV("pmix.hwlocxml2", pack.Text(string(xml)))})
	}
	// Without a folder from us, Open MPI makes its own, and leaves it when killed.
	top, err := s.SessionDir()
	dir := filepath.Join(top, "pmix."+strconv.Itoa(int(j.Job)))
	if err == nil {
		s.Cleanup(j.Job, dir, true)
		err = os.MkdirAll(dir, 0o700)
	}
	if err != nil {
		s.Logger.Warn("cannot make a folder for a job's ranks", "job", j.Namespace, "error", err)
		return w.Bytes()
	}
	for _, rank := range j.Share().Ranks() {
		if own := filepath.Join(dir, strconv.Itoa(rank)); os.Mkdir(own, 0o700) == nil {
			writeRank(w, rank, pack.Infos{pack.KV("pmix.pdir", pack.Text(own))})
		}
	}
	return w.Pairs(pack.Infos{
		pack.KV("pmix.tmpdir", pack.Text(dir)),
		pack.KV("pmix.nsdir", pack.Text(dir)),
		pack.KV("pmix.tdir.rmclean", pack.Bool(true)),
	}).Bytes()
}

// ownRankInfo is what only the rank itself is sent.
func (c *conn) ownRankInfo() []byte {
	var w pack.Writer
	writeRank(&w, c.peer.Rank, pack.Infos{pack.KV(keyIncarnation, u32(c.peer.Incarnation()))})
	if kinds := c.job.Spec.MemoryKinds; kinds != "" && c.version.takesNewKeys() {
		w.Pairs(pack.Infos{pack.KV("pmix.alloc.mkind", pack.Text(kinds))})
	}
	return w.Pairs(c.flatNodeKeys(c.job)).Bytes()
}

// flatNodeKeys describes a job's share of this node, if the peer cannot read nodeKeys.
func (c *conn) flatNodeKeys(j *store.Job) pack.Infos {
	if c.version.readsNodeArrays() || j.Here < 0 {
		return nil
	}
	return c.nodeKeys(j, j.Here).Value.Infos()
}

func (s *Server) topologyXML() []byte {
	if t := s.Topology(); t != nil {
		return t.XML(s.Devices())
	}
	return nil
}

// writeJobInfo describes a job, as seen from this node.
func (s *Server) writeJobInfo(w *pack.Writer, j *store.Job) *pack.Writer {
	w.Pairs(jobKeys(j))
	for i := range j.Layout.Shares {
		if i != j.Here && (i >= maxNodesUpFront || j.Layout.Size > maxRanksUpFront) {
			continue
		}
		w.Pairs(pack.Infos{s.nodeKeys(j, i)})
		for local, rank := range j.Layout.Shares[i].Ranks() {
			writeRank(w, rank, s.rankKeys(j, i, local, rank))
		}
	}
	return w
}

func writeRank(w *pack.Writer, rank int, keys pack.Infos) {
	blob := new(pack.Writer).One().Uint(uint64(rank)).Pairs(keys)
	w.Pairs(pack.Infos{pack.KV(pack.RankBlob, pack.Bytes(blob.Bytes()))})
}

// jobKeys describes a job and its apps.
func jobKeys(j *store.Job) pack.Infos {
	universe := u32(max(j.Universe, j.Layout.Size))
	keys := pack.Infos{
		pack.KV("pmix.jobid", pack.Text(j.Namespace)),
		pack.KV("pmix.job.size", u32(j.Layout.Size)),
		pack.KV("pmix.univ.size", universe),
		pack.KV("pmix.max.size", universe),
		pack.KV("pmix.job.napps", u32(len(j.Spec.Apps))),
		pack.KV("pmix.num.nodes", u32(len(j.Layout.Shares))),
		pack.KV("pmix.offset", rankValue(0)),
		pack.KV("pmix.mapby", pack.Text(j.Policies.Mapping)),
		pack.KV("pmix.rankby", pack.Text(j.Policies.Ranking)),
		pack.KV("pmix.bindto", pack.Text(j.Policies.Binding)),
	}
	if len(j.Layout.Shares) <= maxNodesUpFront {
		keys = append(keys, pack.KV("pmix.nlist", pack.Text(nodeList(j))))
	}
	keys = append(keys, parentKeys(j)...)
	if j.Spec.Recover {
		keys = append(keys, pack.KV("pmix.recover", pack.Bool(true)))
	}
	keys = append(keys, debugKeys(j)...)
	first := 0
	var firsts, sizes []string
	for i, app := range j.Spec.Apps {
		appKeys := pack.Infos{
			pack.KV("pmix.appnum", u32(i)),
			pack.KV("pmix.app.size", u32(app.Procs)),
			pack.KV("pmix.aldr", rankValue(first)),
			pack.KV("pmix.wdir", pack.Text(cmp.Or(app.Dir, j.Spec.Dir))),
			pack.KV("pmix.app.argv", pack.Text(strings.Join(app.Command, " "))),
		}
		if app.Pset != "" {
			appKeys = append(appKeys, psetKeys(j, app.Pset)...)
		}
		keys = append(keys, pack.KV("pmix.app.arr", pack.InfoArray(appKeys)))
		firsts = append(firsts, strconv.Itoa(first))
		sizes = append(sizes, strconv.Itoa(app.Procs))
		first += app.Procs
	}
	return append(keys,
		pack.KV("OMPI_FIRST_RANKS", pack.Text(strings.Join(firsts, " "))),
		pack.KV("OMPI_APP_SIZES", pack.Text(strings.Join(sizes, " "))))
}

// parentKeys names the rank that spawned a job, if one did. Programs ask that of the job or of a rank.
func parentKeys(j *store.Job) pack.Infos {
	if !j.Spec.Joined {
		return nil
	}
	parent := procOf(wire.Proc{Job: j.Parent, Rank: j.Spec.ParentRank})
	return pack.Infos{pack.KV("pmix.spawned", pack.Bool(true)), pack.KV("pmix.parent", pack.ProcValue(parent))}
}

func nodeList(j *store.Job) string {
	names := make([]string, len(j.Layout.Shares))
	for i := range names {
		names[i] = j.Layout.Shares[i].Node
	}
	return strings.Join(names, ",")
}

// nodeKeys describes one of a job's shares. A node's id is its daemon's vpid,
// which is the same in every job.
func (s *Server) nodeKeys(j *store.Job, index int) pack.Info {
	share := &j.Layout.Shares[index]
	var peers []string
	for _, rank := range share.Ranks() {
		peers = append(peers, strconv.Itoa(rank))
	}
	keys := pack.Infos{
		pack.KV("pmix.hname", pack.Text(share.Node)),
		pack.KV("pmix.nodeid", u32(int(share.Vpid))),
		pack.KV("pmix.lpeers", pack.Text(strings.Join(peers, ","))),
		pack.KV("pmix.local.size", u32(len(peers))),
		pack.KV("pmix.node.size", u32(share.FirstNodeRank+len(peers))),
		pack.KV("pmix.lldr", rankValue(share.Runs[0].First)),
	}
	if share.Oversubscribed { // Open MPI 5 takes the key itself for a yes
		keys = append(keys, pack.KV("pmix.ndosub", pack.Bool(true)))
	}
	if index == j.Here {
		keys = append(keys, s.hereKeys(j)...)
	}
	return pack.KV("pmix.node.arr", pack.InfoArray(keys))
}

// rankKeys says where a rank is, given its share and its local rank.
func (s *Server) rankKeys(j *store.Job, index, local, rank int) pack.Infos {
	share := &j.Layout.Shares[index]
	app, first := j.AppOf(rank)
	keys := pack.Infos{
		pack.KV("pmix.rank", rankValue(rank)),
		pack.KV("pmix.grank", rankValue(rank)),
		pack.KV("pmix.appnum", u32(app)),
		pack.KV("pmix.apprank", rankValue(rank-first)),
		pack.KV("pmix.lrank", u16(local)),
		pack.KV("pmix.nrank", u16(share.FirstNodeRank+local)),
		pack.KV("pmix.hname", pack.Text(share.Node)),
		pack.KV("pmix.nodeid", u32(int(share.Vpid))),
		// Open MPI finds a set's members by asking this of every rank.
		pack.KV(keyPsetName, pack.Text(cmp.Or(j.Spec.Apps[app].Pset, j.Namespace))),
	}
	keys = append(keys, parentKeys(j)...)
	if name := j.Spec.Apps[app].Pset; name != "" {
		keys = append(keys, pack.KV(keyPsetNames, pack.Text(name)))
	}
	binding := j.Layout.Binding(index, local)
	// If another node may have moved the rank, its CPUs are fetched with its DeviceKeys.
	if cpus := cpuset.FromMask(binding.CPUs); !cpus.Empty() && (index == j.Here || !binding.Movable()) {
		keys = append(keys, pack.KV(keyCPUs, pack.Text("hwloc:"+cpus.String())))
		if t := s.Topology(); t != nil && index == j.Here {
			keys = append(keys, pack.KV(keyLocality, pack.Text(t.Locality(cpus))))
		}
	}
	return keys
}
