package pmix

import (
	"cmp"
	"context"
	"path/filepath"
	"slices"
	"time"

	"golang.org/x/sys/unix"

	"github.com/goprte/goprte/internal/rank/pmix/pack"
)

const keyMonitorID = "pmix.monitor.id"

// A runningMonitor is one of any kind. Its goroutine ends with its context, when it is
// cancelled, or the peer finalizes or leaves.
type runningMonitor struct {
	id     string
	ctx    context.Context
	cancel context.CancelFunc
}

// await lets a period pass, and reports whether the monitor still runs.
func (m runningMonitor) await(period time.Duration) bool {
	select {
	case <-m.ctx.Done():
	case <-time.After(period):
	}
	return m.ctx.Err() == nil
}

// A monitor looks for a peer's signs of life, and raises an event when they stop.
type monitor struct {
	id     string
	period time.Duration
	// drops is how many periods in a row may pass without a sign.
	drops int64
	// sample returns something that changes with each sign.
	sample func() sign
	// code, eventRange and infos make the event.
	code       status
	eventRange byte
	infos      pack.Infos
}

// A sign is a count of heartbeats, or what is watched of a file.
type sign struct {
	beats, size        int64
	accessed, modified unix.Timespec
}

func (c *conn) monitor(r *request) {
	what := r.One().Info()
	code := r.One().Int()
	directives := r.Infos()
	if r.malformed() {
		return
	}
	var m *monitor
	switch what.Key {
	case "pmix.monitor.cancel":
		r.finish(c.cancelMonitors(what.Value.Text()))
		return
	case "pmix.monitor.mbeat":
		m = c.heartbeatMonitor(directives)
	case "pmix.monitor.fmon":
		m = c.fileMonitor(what.Value.Text(), directives)
	default:
		c.monitorUsage(r, what, status(code), directives)
		return
	}
	if m == nil || m.period == 0 || m.drops < 0 {
		r.finish(statusBadParameter)
		return
	}
	eventRange, _ := directives.Int("pmix.range")
	m.eventRange = cmp.Or(byte(eventRange), rangeNamespace)
	m.code = cmp.Or(status(code), m.code)
	m.id = directives.Text(keyMonitorID)
	m.infos = append(m.infos, pack.KV(keyAffected, pack.ProcValue(procOf(c.peer.Proc))))
	if m.id != "" {
		m.infos = append(m.infos, pack.KV(keyMonitorID, pack.Text(m.id)))
	}
	if targets, ok := directives.Get(keyEventRange); ok {
		m.infos = append(m.infos, pack.KV(keyEventRange, targets))
	}
	r.finish(c.startMonitor(m))
}

func (c *conn) heartbeatMonitor(directives pack.Infos) *monitor {
	m := &monitor{code: eventHeartbeatMissed, period: seconds(directives, "pmix.monitor.btime")}
	m.drops, _ = directives.Int("pmix.monitor.bdrop")
	m.sample = func() sign { return sign{beats: c.heartbeats.Load()} }
	return m
}

// fileMonitor returns nil if the directives do not say what to watch.
func (c *conn) fileMonitor(path string, directives pack.Infos) *monitor {
	// The standard makes two of these strings, which say yes by being there.
	asked := func(key string) bool { return directives.Flag(key) || directives.Text(key) != "" }
	size, accessed, modified := asked("pmix.monitor.fsize"), asked("pmix.monitor.faccess"), asked("pmix.monitor.fmod")
	if c.job != nil && path != "" && !filepath.IsAbs(path) {
		app, _ := c.job.AppOf(c.peer.Rank)
		dir := c.job.Spec.Apps[app].Dir
		if !filepath.IsAbs(dir) {
			dir = filepath.Join(c.job.Spec.Dir, dir)
		}
		path = filepath.Join(dir, path)
	}
	if !filepath.IsAbs(path) || !size && !accessed && !modified {
		return nil
	}
	m := &monitor{code: eventFileUnchanged, period: seconds(directives, "pmix.monitor.ftime")}
	m.drops, _ = directives.Int("pmix.monitor.fdrop")
	m.infos = pack.Infos{pack.KV("pmix.monitor.fmon", pack.Text(path))}
	m.sample = func() (s sign) {
		var stat unix.Stat_t
		_ = unix.Stat(path, &stat) // a file that is not there shows no life
		if size {
			s.size = stat.Size
		}
		if accessed {
			s.accessed = stat.Atim
		}
		if modified {
			s.modified = stat.Mtim
		}
		return s
	}
	return m
}

// addMonitor lists one, unless another that runs has its id.
func (c *conn) addMonitor(id string) (m runningMonitor, fresh bool) {
	c.monitors = slices.DeleteFunc(c.monitors, func(m runningMonitor) bool { return m.ctx.Err() != nil })
	if id != "" && slices.ContainsFunc(c.monitors, func(other runningMonitor) bool { return other.id == id }) {
		return m, false
	}
	m.id = id
	m.ctx, m.cancel = context.WithCancel(c.ctx)
	c.monitors = append(c.monitors, m)
	return m, true
}

func (c *conn) startMonitor(m *monitor) status {
	if _, ok := c.addressed(m.code, m.eventRange, m.infos); !ok {
		return statusBadParameter
	}
	running, fresh := c.addMonitor(m.id)
	if !fresh {
		return statusDuplicateKey
	}
	c.background(func() { m.watch(running.ctx, func() { c.alert(m) }) })
	return statusOK
}

// watch calls alert once in each silence that lasts too long.
func (m *monitor) watch(ctx context.Context, alert func()) {
	last := m.sample()
	var missed int64
	for {
		// Each period is a whole one, however late the last ended.
		select {
		case <-ctx.Done():
			return
		case <-time.After(m.period):
		}
		if now := m.sample(); now != last {
			last = now
			missed = 0
			continue
		}
		if missed == m.drops {
			alert()
		}
		missed++
	}
}

// alert raises a monitor's event as if the peer had, except that the peer gets it too.
func (c *conn) alert(m *monitor) {
	c.deliver(event{code: m.code, source: procOf(c.peer.Proc), infos: m.infos}, true)
	if n, ok := c.addressed(m.code, m.eventRange, m.infos); ok && m.eventRange != rangeProcess {
		c.dispatch(n, m.eventRange)
	}
}

// cancelMonitors stops the monitor with an id, or all if that is empty.
func (c *conn) cancelMonitors(id string) status {
	before := len(c.monitors)
	c.monitors = slices.DeleteFunc(c.monitors, func(m runningMonitor) bool {
		chosen := id == "" || m.id == id
		if chosen {
			m.cancel()
		}
		return chosen
	})
	if id != "" && len(c.monitors) == before {
		return statusNotFound
	}
	return statusOK
}
