package client

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/goprte/goprte/internal/api"
	"github.com/goprte/goprte/internal/resource/batchvars"
	"github.com/goprte/goprte/internal/transport/link"
	"github.com/goprte/goprte/internal/transport/rendezvous"
	"github.com/goprte/goprte/internal/transport/wire"
)

// Dial connects to one of the user's DVMs through its daemon on this host.
// which takes the forms of the --dvm option:
//
//	NAME, ns:NAME          the DVM's name, or that of one of its jobs
//	pid:N, pid:file:F      the controller's process id, or a file that holds it
//	uri:U, uri:file:F      a URI from --report-uri, or a file that holds it
//	file:F                 such a file, or a PMIx rendezvous file
//	"", search             the DVM of the enclosing job, else of this
//	                       batch job, else the user's only one, unless that
//	                       is another batch job's
//
// A tool that was started by a rank of that DVM acts as the rank's job.
func Dial(ctx context.Context, which string) (*Client, error) {
	matches, pid, err := matcher(which)
	if err != nil {
		return nil, err
	}
	if here, ok := enclosing(); ok && (matches == nil || matches(here.DVM)) {
		if c, err := dial(here); err == nil {
			return c, nil
		}
	}
	found, others, err := rendezvous.List()
	if err != nil {
		return nil, err
	}
	if matches == nil {
		found = narrow(ctx, found)
	} else {
		found = matching(ctx, found, matches, pid)
	}
	switch {
	case len(found) == 1 && matches == nil:
		return dialOwn(ctx, found[0])
	case len(found) == 1:
		return dial(found[0])
	case len(found) > 1:
		var choices strings.Builder
		for _, a := range found {
			choices.WriteString("\n  --dvm " + a.DVM)
		}
		return nil, api.Errorf(CodeNotFound, "%d DVMs are running; choose one:%s", len(found), choices.String())
	case matches == nil:
		return nil, api.Errorf(CodeNotFound, `you have no DVM with a daemon on this host; start one with "prte --daemonize"`)
	}
	for name, uid := range others {
		if matches(name) {
			return nil, api.Errorf(CodeNoPermission, "permission denied: DVM %s belongs to uid %d", name, uid)
		}
	}
	return nil, api.Errorf(CodeNotFound, `no DVM with a daemon on this host matches %q; "prtectl dvms" lists yours`, which)
}

// matching chooses among DVMs by their names, which end in the process id of the prte that began
// them. One with a journal has had other processes since, and is asked.
func matching(ctx context.Context, all []rendezvous.Address, matches func(string) bool, pid int) []rendezvous.Address {
	found := slices.DeleteFunc(slices.Clone(all), func(a rendezvous.Address) bool { return !matches(a.DVM) })
	if len(found) > 0 || pid == 0 {
		return found
	}
	return slices.DeleteFunc(all, func(a rendezvous.Address) bool {
		status := probe(ctx, a)
		return status == nil || status.Pid != pid && status.PrtePid != pid
	})
}

// dialOwn connects to a DVM that the user did not name, unless it is another batch
// job's. That job's work, or its DVM's end, must not come from this one by accident.
func dialOwn(ctx context.Context, a rendezvous.Address) (*Client, error) {
	ours := batchvars.Jobs(os.Getenv)
	if len(ours) == 0 {
		return dial(a)
	}
	theirs := batchJobOf(probe(ctx, a))
	if theirs != "" && !slices.ContainsFunc(ours, func(job batchvars.Job) bool { return job.ID == theirs }) {
		const text = "this is batch job %s, and the only DVM here, %s, belongs to batch job %s; " +
			`start one with "prte --daemonize", or use that one with --dvm %[2]s`
		return nil, api.Errorf(CodeNotFound, text, ours[0].ID, a.DVM, theirs)
	}
	return dial(a)
}

func batchJobOf(status *Status) string {
	if status == nil {
		return ""
	}
	return cmp.Or(status.BatchJob, status.Allocation)
}

// List sums up each of the user's DVMs that has a daemon on this host. One that
// does not answer, as when it is suspended, has only its Name set.
func List(ctx context.Context) ([]Status, error) {
	found, _, err := rendezvous.List()
	var list []Status
	for _, a := range found {
		if status := probe(ctx, a); status != nil {
			list = append(list, *status)
		}
	}
	return list, err
}

// probe returns nil if the DVM has gone.
func probe(ctx context.Context, a rendezvous.Address) *Status {
	c, err := dial(a)
	if err != nil {
		return nil
	}
	defer c.Close()
	ctx, cancel := context.WithTimeout(ctx, 5*time.Second)
	defer cancel()
	status, err := c.Status(ctx)
	if err != nil && ctx.Err() != nil {
		return &Status{Name: a.DVM}
	}
	return status
}

func dial(a rendezvous.Address) (*Client, error) {
	socket, err := rendezvous.Dial(a)
	if err != nil {
		return nil, api.Errorf(CodeDVMLost, "cannot reach DVM %s: %v", a.DVM, err)
	}
	hello := &wire.Hello{Protocol: wire.Protocol}
	if here, ok := enclosing(); ok && here.DVM == a.DVM {
		hello.Job = os.Getenv(api.JobVar)
	}
	conn := link.New(socket)
	conn.Send(hello)
	return New(conn), nil
}

// enclosing returns the daemon of the rank that this process descends from.
func enclosing() (rendezvous.Address, bool) {
	dvm, _, isJob := strings.Cut(os.Getenv(api.JobVar), "@")
	vpid, err := strconv.ParseUint(os.Getenv(api.DaemonVar), 10, 32)
	return rendezvous.Address{DVM: dvm, Vpid: uint32(vpid)}, isJob && err == nil
}

// narrow chooses among DVMs when the user named none. Persistent ones come
// before those of prterun, and then those of this allocation before the rest.
func narrow(ctx context.Context, found []rendezvous.Address) []rendezvous.Address {
	prefer := func(wanted func(rendezvous.Address) bool) {
		if len(found) < 2 {
			return
		}
		kept := slices.DeleteFunc(slices.Clone(found), func(a rendezvous.Address) bool { return !wanted(a) })
		if len(kept) > 0 {
			found = kept
		}
	}
	prefer(func(a rendezvous.Address) bool { return strings.HasPrefix(a.DVM, "prte-") })
	ours := batchvars.Jobs(os.Getenv)
	for _, job := range ours {
		prefer(func(a rendezvous.Address) bool { return batchJobOf(probe(ctx, a)) == job.ID })
	}
	if len(ours) > 0 {
		prefer(func(a rendezvous.Address) bool { return batchJobOf(probe(ctx, a)) == "" })
	}
	return found
}

// matcher returns the test of a DVM's name that which stands for, or nil if it
// names no DVM in particular, and the process id if it gives one.
func matcher(which string) (matches func(string) bool, pid int, err error) {
	form, value, _ := strings.Cut(which, ":")
	switch form {
	case "", "search", "system-first":
		return nil, 0, nil
	case "system":
		return nil, 0, api.Errorf(CodeUnsupported, "there is no system-wide DVM: each belongs to one user")
	case "pid", "uri", "ns":
	default:
		value = which
	}
	if path, inFile := strings.CutPrefix(value, "file:"); inFile {
		data, err := os.ReadFile(path)
		if err != nil {
			return nil, 0, fmt.Errorf("cannot learn which DVM to use: %w", err)
		}
		value, _, _ = strings.Cut(strings.TrimSpace(string(data)), "\n")
	}
	value = strings.TrimSpace(value)
	if pid, err := strconv.Atoi(value); err == nil {
		return func(name string) bool { return strings.HasSuffix(name, "-"+value) }, pid, nil
	} else if form == "pid" {
		return nil, 0, api.Errorf(CodeInvalid, "%q is not a process id", value)
	}
	dvm, _, _ := strings.Cut(value, "@")
	return func(name string) bool { return name == dvm }, 0, nil
}
