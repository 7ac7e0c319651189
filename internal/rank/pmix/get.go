package pmix

import (
	"cmp"
	"slices"
	"strings"

	"github.com/goprte/goprte/internal/rank/pmix/pack"
	"github.com/goprte/goprte/internal/rank/store"
	"github.com/goprte/goprte/internal/transport/wire"
)

// The first get for a rank is answered for the ranks around it too, which
// turns an all-to-all's round trips from one a peer into one a batch.
const (
	batchRanks = 64
	batchBytes = 256 << 10
)

type batch struct {
	job   wire.JobID
	first int
}

// writeData adds to the reply to a get what fill writes about one process.
func writeData(w *pack.Writer, about pack.Proc, fill func(*pack.Writer)) {
	blob := new(pack.Writer).One().Proc(about)
	fill(blob)
	w.One().Blob(blob.Bytes())
}

// withJob refuses the request unless the job exists. An empty name is the peer's own.
func (c *conn) withJob(r *request, namespace string, f func(*store.Job)) {
	c.node.Describe(cmp.Or(namespace, c.peer.Job), func(j *store.Job) {
		if j == nil {
			r.finish(statusNotFound)
		} else {
			f(j)
		}
	})
}

// get replies with what there is about a process, whether or not that has the
// key: the library looks for it in what it was sent.
func (c *conn) get(r *request) {
	namespace := r.One().Text()
	rank := uint32(r.One().Uint())
	infos := r.Infos()
	key := ""
	if r.More() {
		key = r.One().Text()
	}
	if r.malformed() {
		return
	}
	c.withJob(r, namespace, func(j *store.Job) {
		if rank != pack.RankUndefined || isReserved(key) {
			c.getRank(r, j, rank, key, infos)
			return
		}
		j.Holder(key, func(holder int, found bool) { // a key that only one rank puts
			if found {
				rank = uint32(holder)
			}
			c.getRank(r, j, rank, key, infos)
		})
	})
}

func (c *conn) getRank(r *request, j *store.Job, rank uint32, key string, infos pack.Infos) {
	reserved := isReserved(key)
	if rank > pack.MaxRank {
		c.getJob(r, j, key, infos)
		return
	}
	_, ofGroup := infos.Get(keyContextID) // see groupEntries
	want := store.Want{
		Rank:      int(rank),
		Key:       key,
		Wait:      !reserved && !ofGroup && !infos.Flag("pmix.immediate"),
		Timeout:   seconds(infos, "pmix.timeout"),
		Collected: !reserved,
		Fresh:     ofGroup || infos.Flag("pmix.get.refresh"),
		Devices:   isDeviceKey(key) || key == keyCPUs || key == keyLocality || key == keyIncarnation,
	}
	c.await(r, j, want, func(a store.Answer) { r.reply(c.rankReply(j, int(rank), a)) })
}

// await refuses the request unless the rank exists and answers in time.
func (c *conn) await(r *request, j *store.Job, w store.Want, then func(store.Answer)) {
	if w.Rank >= j.Layout.Size {
		r.finish(statusNotFound)
		return
	}
	j.Await(w, func(a store.Answer) {
		if a.Outcome != wire.OutcomeOK {
			r.finish(statusOfOutcome(a.Outcome))
		} else {
			then(a)
		}
	})
}

func (c *conn) rankReply(j *store.Job, rank int, a store.Answer) *pack.Writer {
	w := statusOK.begin()
	write := func(rank int, committed, devices []wire.Entry) {
		writeData(w, pack.Proc{Namespace: j.Namespace, Rank: uint32(rank)}, func(w *pack.Writer) {
			if share, local := j.Layout.Find(rank); j != c.job || share != j.Here {
				w.Pairs(c.rankKeys(j, share, local, rank))
			}
			c.writeDevices(w, devices)
			writeEntries(w, committed)
		})
	}
	write(rank, c.visible(j, rank, a.Committed), a.Devices)
	b := batch{j.Job, rank - rank%batchRanks}
	if !c.firstTime(b) {
		return w
	}
	for other := b.first; other < min(b.first+batchRanks, j.Layout.Size); other++ {
		committed, _ := j.Committed(other)
		committed = c.visible(j, other, committed)
		size := w.Len()
		for _, e := range committed {
			size += len(e.Key) + len(e.Value)
		}
		if other != rank && len(committed) > 0 && size <= batchBytes {
			write(other, committed, nil)
		}
	}
	return w
}

// visible returns what a rank has committed for the peer. What the peer itself has
// put is left out, since what it holds may be newer.
func (c *conn) visible(j *store.Job, rank int, entries []wire.Entry) []wire.Entry {
	if j == c.job && rank == c.peer.Rank {
		wasPut := func(e wire.Entry) bool { return !strings.HasPrefix(e.Key, groupEntryPrefix) }
		return slices.DeleteFunc(slices.Clone(entries), wasPut)
	}
	return entries
}

func (c *conn) firstTime(b batch) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.batched == nil {
		c.batched = map[batch]bool{}
	}
	first := !c.batched[b]
	c.batched[b] = true
	return first
}

// getJob answers a get about a job, one of its apps, or the node that the
// qualifiers name.
func (c *conn) getJob(r *request, j *store.Job, key string, qualifiers pack.Infos) {
	keys := jobKeys(j)
	if text := c.askedOfJob(j, key); text != "" {
		keys = append(keys, pack.KV(key, pack.Text(text)))
	}
	share := j.Here
	if name := qualifiers.Text("pmix.hname"); name != "" {
		share = shareOn(j, name)
	} else if id, ok := qualifiers.Int("pmix.nodeid"); ok {
		share = j.Layout.On(wire.Vpid(id))
	}
	if share >= 0 {
		keys = append(keys, c.nodeKeys(j, share))
	}
	w := statusOK.begin()
	writeData(w, wholeJob(j.Namespace), func(w *pack.Writer) {
		w.Pairs(keys)
		if isDeviceKey(key) && j == c.job {
			c.writeDevices(w, c.DeviceKeys(j, c.peer.Rank))
		}
	})
	r.reply(w)
}

// askedOfJob returns the value of a key that is sent only to those who ask for it, or "".
func (c *conn) askedOfJob(j *store.Job, key string) string {
	switch key {
	case "pmix.nlist":
		return nodeList(j)
	case "pmix.ltopo": // the old name for what every rank is sent
		return string(c.xml())
	case keyPsetNames:
		return strings.Join(psetsOf(j), ",")
	}
	return ""
}

func shareOn(j *store.Job, node string) int {
	return slices.IndexFunc(j.Layout.Shares, func(s wire.Share) bool { return strings.EqualFold(s.Node, node) })
}

// refresh sends all that can change about a process. The request names no key.
func (c *conn) refresh(r *request) {
	namespace := r.One().Text()
	rank := uint32(r.One().Uint())
	if r.malformed() {
		return
	}
	c.withJob(r, namespace, func(j *store.Job) {
		w := statusOK.begin()
		if rank > pack.MaxRank {
			if j == c.job {
				c.writeDevices(w, c.DeviceKeys(j, c.peer.Rank))
			}
			r.reply(w)
			return
		}
		c.await(r, j, store.Want{Rank: int(rank), Fresh: true, Devices: true}, func(a store.Answer) {
			c.writeDevices(w, a.Devices)
			writeEntries(w, c.visible(j, int(rank), a.Committed))
			r.reply(w)
		})
	})
}
