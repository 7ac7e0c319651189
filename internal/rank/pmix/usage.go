package pmix

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	"github.com/goprte/goprte/internal/api"
	"github.com/goprte/goprte/internal/proc"
	"github.com/goprte/goprte/internal/rank/pmix/pack"
)

// A usageKind is one of the things whose use of resources can be monitored.
type usageKind struct {
	// request is the key that asks for it, record that of each record, and stamp that of its time.
	request, record, stamp string
	// read returns a record for each target, which begins with what names that. It may
	// return some together with an error.
	read func(c *conn, ctx context.Context, t *usageTargets) ([]pack.Infos, error)
}

func usageKinds() []usageKind {
	return []usageKind{
		{"pmix.monitor.presuse", "pmix.proc.res", "pmix.proc.samptime", (*conn).rankUsage},
		{"pmix.monitor.ndresuse", "pmix.node.res", "pmix.node.samptime", (*conn).nodeUsage},
		{"pmix.monitor.dkresuse", "pmix.disk.res", "pmix.disk.samptime", (*conn).diskUsage},
		{"pmix.monitor.netresuse", "pmix.net.res", "pmix.net.samptime", (*conn).networkUsage},
	}
}

// usageTargets are what a request's directives name. An empty list leaves nothing out.
type usageTargets struct {
	procs                  []pack.Proc
	hosts, disks, networks []string
	nodeIDs                []int
}

func (c *conn) usageTargets(directives pack.Infos) (t *usageTargets, understood bool) {
	t = new(usageTargets)
	for _, d := range directives {
		switch d.Key {
		case "pmix.monitor.tgtproc":
			t.procs = append(t.procs, d.Value.Procs()...)
		case "pmix.monitor.tgtnode":
			t.hosts = append(t.hosts, d.Value.Texts()...)
		case "pmix.monitor.tgtndids":
			t.nodeIDs = append(t.nodeIDs, d.Value.Ints()...)
		case "pmix.monitor.tgtdks":
			t.disks = append(t.disks, d.Value.Texts()...)
		case "pmix.monitor.tgtnets":
			t.networks = append(t.networks, d.Value.Texts()...)
		case "pmix.monitor.tgtpid":
			return nil, false
		}
	}
	if directives.Flag("pmix.monitor.local") {
		t.hosts = []string{c.Node}
		t.nodeIDs = nil
	}
	return t, true
}

// monitorUsage answers with a sample and, if given a rate, goes on to send the peer one as
// an event in each period.
func (c *conn) monitorUsage(r *request, what pack.Info, code status, directives pack.Infos) {
	kinds := usageKinds()
	i := slices.IndexFunc(kinds, func(k usageKind) bool { return k.request == what.Key })
	targets, understood := c.usageTargets(directives)
	if i < 0 || !understood {
		r.finish(statusNotSupported)
		return
	}
	id := directives.Text(keyMonitorID)
	running, fresh := c.addMonitor(id)
	if !fresh {
		r.finish(statusDuplicateKey)
		return
	}
	sample := func(ctx context.Context) (pack.Infos, error) {
		records, err := kinds[i].read(c, ctx, targets)
		return kinds[i].report(records, what.Value.Infos()), err
	}
	period := seconds(directives, "pmix.monitor.resrate")
	c.background(func() {
		first, err := sample(c.ctx)
		failed := err != nil && len(first) == 0
		if failed || period == 0 {
			running.cancel()
		}
		switch {
		case failed:
			r.finish(statusOfError(err))
		case err != nil:
			r.reply(statusPartial.begin().Infos(first))
		default:
			r.reply(statusOK.begin().Infos(first))
		}
		for running.await(period) {
			update, _ := sample(running.ctx) // What cannot be read now is left out.
			if id != "" {
				update = append(update, pack.KV(keyMonitorID, pack.Text(id)))
			}
			if running.ctx.Err() == nil {
				c.deliver(event{code: cmp.Or(code, eventUsageUpdate), source: procOf(c.peer.Proc), infos: update}, false)
			}
		}
	})
}

// report stamps the records, and keeps of each its name and the wanted keys, or all if none is.
func (k usageKind) report(records []pack.Infos, wanted pack.Infos) (report pack.Infos) {
	now := pack.KV(k.stamp, pack.Uint(pack.TypeTime, uint64(time.Now().Unix())))
	for _, record := range records {
		figures := slices.DeleteFunc(record[1:], func(i pack.Info) bool {
			_, asked := wanted.Get(i.Key)
			return len(wanted) > 0 && !asked
		})
		report = append(report, pack.KV(k.record, pack.InfoArray(slices.Concat(record[:1], figures, pack.Infos{now}))))
	}
	return report
}

func megabytes(bytes int64) pack.Value { return pack.Float(float64(bytes) / (1 << 20)) }

var errSilentNode = api.Errorf(api.CodeTimeout, "a node does not answer")

// chosenNodes returns those that the targets name by host or by id, or else all that have a daemon.
func (c *conn) chosenNodes(ctx context.Context, t *usageTargets) (map[string]api.Node, error) {
	nodes, err := c.client().Nodes(ctx)
	chosen := map[string]api.Node{}
	for _, n := range nodes {
		if n.Vpid == nil {
			continue
		}
		named := slices.ContainsFunc(t.hosts, func(host string) bool { return strings.EqualFold(host, n.Name) })
		if named || slices.Contains(t.nodeIDs, int(*n.Vpid)) || len(t.hosts)+len(t.nodeIDs) == 0 {
			chosen[n.Name] = n
		}
	}
	if err == nil && len(chosen) == 0 {
		err = errNoAnswer
	}
	return chosen, err
}

// eachRank visits the ranks that the targets name, or else those of every job, unless they have ended.
func (c *conn) eachRank(ctx context.Context, t *usageTargets, visit func(pack.Proc, api.RankInfo)) (err error) {
	var jobs []string
	named := map[pack.Proc]bool{}
	for _, p := range t.procs {
		named[p] = true
		jobs = append(jobs, p.Namespace)
	}
	if len(jobs) == 0 {
		jobs, err = c.namespaces()
	}
	slices.Sort(jobs)
	for _, id := range slices.Compact(jobs) {
		job, failure := c.client().Job(ctx, id)
		if failure != nil {
			err = failure
			continue
		}
		for _, rank := range job.Ranks {
			p := pack.Proc{Namespace: id, Rank: uint32(rank.Rank)}
			if rank.State != api.RankExited && (len(named) == 0 || named[p] || named[wholeJob(id)]) {
				visit(p, rank)
			}
		}
	}
	return err
}

func (c *conn) rankUsage(ctx context.Context, t *usageTargets) (records []pack.Infos, err error) {
	nodes, err := c.chosenNodes(ctx, t)
	if err != nil {
		return nil, err
	}
	var silent error
	err = c.eachRank(ctx, t, func(p pack.Proc, rank api.RankInfo) {
		switch _, chosen := nodes[rank.Node]; {
		case chosen && rank.State == api.RankUnknown:
			silent = errSilentNode
		case chosen && rank.Pid != 0:
			records = append(records, pack.Infos{
				pack.KV("pmix.procid", pack.ProcValue(p)),
				pack.KV("pmix.hname", pack.Text(rank.Node)),
				pack.KV("pmix.ppid", pack.Pid(rank.Pid)),
				pack.KV("pmix.proc.time", pack.Timeval(time.Duration(rank.CPUSeconds*float64(time.Second)))),
				pack.KV("pmix.proc.rss", megabytes(rank.RSS)),
			})
		}
	})
	return records, cmp.Or(err, silent)
}

// hostingNodes is chosenNodes, less those that have none of the targets' processes, if there are any.
func (c *conn) hostingNodes(ctx context.Context, t *usageTargets) (map[string]api.Node, error) {
	nodes, err := c.chosenNodes(ctx, t)
	if err != nil || len(t.procs) == 0 {
		return nodes, err
	}
	hosting := map[string]api.Node{}
	err = c.eachRank(ctx, t, func(_ pack.Proc, rank api.RankInfo) {
		if n, chosen := nodes[rank.Node]; chosen {
			hosting[n.Name] = n
		}
	})
	return hosting, err
}

func (c *conn) nodeUsage(ctx context.Context, t *usageTargets) (records []pack.Infos, err error) {
	nodes, err := c.hostingNodes(ctx, t)
	if err != nil {
		return nil, err
	}
	loads, err := c.client().Loads(ctx)
	for _, load := range loads {
		if n, chosen := nodes[load.Node]; chosen {
			records = append(records, pack.Infos{
				pack.KV("pmix.hname", pack.Text(n.Name)),
				pack.KV("pmix.nodeid", u32(int(*n.Vpid))),
				pack.KV("pmix.node.la", pack.Float(load.Average)),
				pack.KV("pmix.node.mtot", megabytes(load.Memory)),
				pack.KV("pmix.node.mfree", megabytes(load.Memory-load.MemoryUsed)),
			})
		}
	}
	if err == nil && len(records) < len(nodes) {
		err = errSilentNode
	}
	return records, err
}

func (c *conn) diskUsage(ctx context.Context, t *usageTargets) ([]pack.Infos, error) {
	columns := []string{
		"rdscomp", "rdsmrgd", "rdsct", "rdms", "wtscomp", "wtsmrgd", "wtsct", "wtms", "ios", "ioms", "iowght",
	}
	if err := c.onlyHere(ctx, t); err != nil {
		return nil, err
	}
	rows, err := proc.DiskCounters()
	return counterRecords(rows, t.disks, "pmix.disk.", columns), err
}

func (c *conn) networkUsage(ctx context.Context, t *usageTargets) ([]pack.Infos, error) {
	columns := []string{0: "rcb", 1: "rcp", 2: "rcerr", 8: "sntb", 9: "sntp", 10: "snterr"}
	if err := c.onlyHere(ctx, t); err != nil {
		return nil, err
	}
	rows, err := proc.NetworkCounters()
	return counterRecords(rows, t.networks, "pmix.net.", columns), err
}

// onlyHere fails if the targets name another node, or a process on one.
func (c *conn) onlyHere(ctx context.Context, t *usageTargets) error {
	if len(t.procs)+len(t.nodeIDs) == 0 && (len(t.hosts) == 0 || slices.Equal(t.hosts, []string{c.Node})) {
		return nil
	}
	nodes, err := c.hostingNodes(ctx, t)
	delete(nodes, c.Node)
	if len(nodes) > 0 {
		return api.Errorf(api.CodeUnsupported, "only this node's disks and interfaces are monitored")
	}
	return err
}

// counterRecords makes one for each row that is named, or for all. columns has the ends of their keys.
func counterRecords(rows []proc.Counters, names []string, prefix string, columns []string) (records []pack.Infos) {
	for _, row := range rows {
		if len(names) > 0 && !slices.Contains(names, row.Name) {
			continue
		}
		record := pack.Infos{pack.KV(prefix+"id", pack.Text(row.Name))}
		for i, key := range columns {
			if key != "" && i < len(row.Values) {
				record = append(record, pack.KV(prefix+key, pack.Uint(pack.TypeUint64, row.Values[i])))
			}
		}
		records = append(records, record)
	}
	return records
}
