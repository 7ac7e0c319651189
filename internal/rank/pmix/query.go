package pmix

import (
	"cmp"
	"slices"
	"strings"

	"github.com/goprte/goprte/internal/api"
	"github.com/goprte/goprte/internal/rank/pmix/pack"
)

// A queryHandler finds the answer to one key of a query.
type queryHandler func(c *conn, qualifiers pack.Infos) (pack.Value, error)

type queryKey struct {
	key string
	ask queryHandler
}

func queryKeys() []queryKey {
	return []queryKey{
		{"pmix.qry.keys", askKeys},
		{"pmix.qry.ns", askNamespaces},
		{"pmix.qry.nsinfo", askNamespaceInfo},
		{"pmix.qry.jst", askJobStatus},
		{"pmix.qry.ptable", func(c *conn, q pack.Infos) (pack.Value, error) { return c.processTable(q, "") }},
		{"pmix.qry.lptable", func(c *conn, q pack.Infos) (pack.Value, error) {
			return c.processTable(q, cmp.Or(q.Text("pmix.hname"), c.Node))
		}},
		{"pmix.qry.aslots", askFreeSlots},
		{"pmix.qry.psetnum", counting((*conn).psetNames)},
		{"pmix.qry.psets", listing((*conn).psetNames)},
		{"pmix.qry.pmems", askPsetMembers},
		{"pmix.qry.pgrpnum", counting((*conn).groupNames)},
		{"pmix.qry.pgrp", listing((*conn).groupNames)},
		{"pmix.qry.pgrpmems", askGroupMembers},
		{"pmix.qry.debug", askDebugSupport},
		{"pmix.qry.spawn", askSpawnSupport},
		{"pmix.job.size", askJobSize},
		{keySlots, askSlots},
		{"pmix.query.allc", askAllocation},
		{"pmix.query.alloc", ofReservation(allocationStatus)},
		{"pmix.query.alloc.ids", askAllocationIDs},
		{"pmix.query.alloc.prop", ofReservation(allocationProperties)},
		{"pmix.srvr.uri", askServerURI},
	}
}

var errNoAnswer = api.Errorf(api.CodeNotFound, "there is no such thing")

func (c *conn) query(r *request) {
	queries := pack.List(r.Reader, (*pack.Reader).Query)
	if r.malformed() {
		return
	}
	c.background(func() {
		var answers pack.Infos
		var failure error
		known := queryKeys()
		for _, q := range queries {
			for _, key := range q.Keys {
				i := slices.IndexFunc(known, func(k queryKey) bool { return k.key == key })
				if i < 0 {
					failure = api.Errorf(api.CodeUnsupported, "unknown key")
				} else if value, err := known[i].ask(c, q.Qualifiers); err != nil {
					failure = err
				} else {
					answers = append(answers, pack.KV(key, value))
				}
			}
		}
		switch {
		case failure == nil:
			r.reply(statusOK.begin().Infos(answers))
		case len(answers) > 0:
			r.reply(statusPartial.begin().Infos(answers))
		default:
			r.finish(statusOfError(failure))
		}
	})
}

func askKeys(*conn, pack.Infos) (pack.Value, error) {
	var keys []string
	for _, k := range queryKeys() {
		keys = append(keys, k.key)
	}
	return pack.Text(strings.Join(keys, ",")), nil
}

func counting(names func(*conn) ([]string, error)) queryHandler {
	return func(c *conn, _ pack.Infos) (pack.Value, error) {
		list, err := names(c)
		return pack.Uint(pack.TypeSize, len(list)), err
	}
}

func listing(names func(*conn) ([]string, error)) queryHandler {
	return func(c *conn, _ pack.Infos) (pack.Value, error) {
		list, err := names(c)
		return pack.Text(strings.Join(list, ",")), err
	}
}

// subject returns the job that a query's qualifiers name, or "".
func subject(qualifiers pack.Infos) string {
	if v, _ := qualifiers.Get("pmix.procid"); len(v.Procs()) == 1 {
		return v.Procs()[0].Namespace
	}
	return qualifiers.Text("pmix.nspace")
}

func (c *conn) activeJobs() ([]api.JobInfo, error) {
	jobs, err := c.client().Jobs(c.ctx)
	return slices.DeleteFunc(slices.Clone(jobs), func(j api.JobInfo) bool { return j.State == api.JobEnded }), err
}

func (c *conn) namespaces() (names []string, err error) {
	jobs, err := c.activeJobs()
	for _, j := range jobs {
		names = append(names, j.ID)
	}
	return names, err
}

func askNamespaces(c *conn, q pack.Infos) (pack.Value, error) {
	return listing((*conn).namespaces)(c, q)
}

func askNamespaceInfo(c *conn, qualifiers pack.Infos) (pack.Value, error) {
	jobs, err := c.activeJobs()
	var list pack.Infos
	for _, j := range jobs {
		if cmp.Or(subject(qualifiers), j.ID) == j.ID {
			list = append(list, pack.KV("pmix.qry.nsinfo", pack.InfoArray(pack.Infos{
				pack.KV("pmix.nspace", pack.Text(j.ID)),
				pack.KV("pmix.cmd.line", pack.Text(strings.Join(j.Command, " "))),
				pack.KV("pmix.job.size", u32(j.Size)),
			})))
		}
	}
	return pack.InfoArray(list), err
}

func askJobStatus(c *conn, qualifiers pack.Infos) (pack.Value, error) {
	j, err := c.client().Job(c.ctx, cmp.Or(subject(qualifiers), c.peer.Job))
	if err == nil && j.Exit != nil && *j.Exit != 0 {
		return statusNonZeroExit.value(), nil
	}
	return statusOK.value(), err
}

func askFreeSlots(c *conn, _ pack.Infos) (pack.Value, error) {
	s, err := c.client().Status(c.ctx)
	if err != nil {
		return pack.Value{}, err
	}
	return u32(max(s.Slots-s.Used, 0)), nil
}

// processTable lists a job's ranks on one node, or on all if node is empty.
func (c *conn) processTable(qualifiers pack.Infos, node string) (pack.Value, error) {
	j, err := c.client().Job(c.ctx, cmp.Or(subject(qualifiers), c.peer.Job))
	if err != nil {
		return pack.Value{}, err
	}
	ranks := slices.DeleteFunc(slices.Clone(j.Ranks), func(r api.RankInfo) bool { return node != "" && r.Node != node })
	return pack.Array(pack.TypeProcInfo, ranks, func(w *pack.Writer, r api.RankInfo) {
		w.Proc(pack.Proc{Namespace: j.ID, Rank: uint32(r.Rank)}).Text(r.Node).Text(r.Program)
		w.Raw(pack.Pid(r.Pid).Payload).Byte(processState(r.State))
	}), nil
}

// The values of pmix_proc_state_t that a rank can have.
const (
	procStateUndef      = 0
	procStateLaunching  = 2
	procStateRunning    = 5
	procStateConnected  = 6
	procStateTerminated = 20
)

func processState(s api.RankState) byte {
	switch s {
	case api.RankStarting:
		return procStateLaunching
	case api.RankRunning, api.RankFinalized:
		return procStateRunning
	case api.RankInitialized, api.RankInFence:
		return procStateConnected
	case api.RankExited:
		return procStateTerminated
	}
	return procStateUndef
}
