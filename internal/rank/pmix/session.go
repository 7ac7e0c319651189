package pmix

import (
	"cmp"
	"errors"
	"math"
	"slices"
	"syscall"

	"github.com/goprte/goprte/internal/api"
	"github.com/goprte/goprte/internal/rank/pmix/pack"
)

const (
	keySessionID = "pmix.session.id"
	keyControlID = "pmix.ssnctrl.id"

	// everySession stands for all that there are, and for a new one, for the next number.
	everySession = math.MaxUint32
)

// The operations on a session.
const (
	sessionInstantiate = "pmix.ssn.inst"
	sessionExtend      = "pmix.ssn.xtend"
	sessionTerminate   = "pmix.ssn.terminate"
	sessionSignal      = "pmix.ssn.sig"
	sessionPause       = "pmix.ssn.pause"
	sessionResume      = "pmix.ssn.resume"
	sessionPreempt     = "pmix.ssn.preempt"
	sessionRestore     = "pmix.ssn.restore"
)

// controlSession maps PMIx's sessions onto reservations, whose numbers are their ids.
func (c *conn) controlSession(r *request) {
	number := uint32(r.One().Uint())
	directives := r.Infos()
	if r.malformed() {
		return
	}
	c.background(func() {
		results, err := c.applyToSession(number, directives)
		if err != nil {
			c.printError("cannot control session %d: %v", number, err)
			r.finish(statusOfError(err))
			return
		}
		if id, given := directives.Get(keyControlID); given {
			results = append(results, pack.KV(keyControlID, id))
		}
		r.reply(statusOK.begin().Infos(results))
	})
}

func (c *conn) applyToSession(number uint32, directives pack.Infos) (results pack.Infos, err error) {
	operation, err := sessionOperation(directives)
	if err != nil {
		return nil, err
	}
	if operation == sessionInstantiate {
		return c.instantiate(number, directives)
	}
	sessions, err := c.client().Reservations(c.ctx)
	if number != everySession {
		sessions = slices.DeleteFunc(slices.Clone(sessions), func(r api.Reservation) bool { return r.Number != number })
		if len(sessions) == 0 {
			return nil, cmp.Or(err, error(api.Errorf(api.CodeNotFound, "no reservation has that number")))
		}
	}
	for _, r := range sessions {
		var failure error
		switch operation {
		case sessionExtend:
			results, failure = c.extendSession(&r, directives)
		case sessionTerminate:
			failure = c.terminateSession(&r)
		default:
			failure = c.signalSession(&r, operation, directives)
		}
		err = errors.Join(err, failure)
	}
	return results, err
}

func sessionOperation(directives pack.Infos) (string, error) {
	var named []string
	for _, info := range directives {
		switch info.Key {
		case sessionInstantiate, sessionExtend, sessionTerminate, sessionPause, sessionResume, sessionPreempt, sessionRestore:
			if info.Value.Bool() {
				named = append(named, info.Key)
			}
		case sessionSignal:
			named = append(named, info.Key)
		case "pmix.ssn.pvnnds", "pmix.ssn.pvnimg":
			return "", api.Errorf(api.CodeUnsupported, "nodes cannot be provisioned")
		}
	}
	if len(named) != 1 {
		return "", api.Errorf(api.CodeInvalid, "the request must name one operation, and names %d", len(named))
	}
	return named[0], nil
}

// sessionClaim reads the nodes and the time, which may come in an array of their own.
func sessionClaim(directives pack.Infos) (api.Claim, error) {
	resources, _ := directives.Get("pmix.ssn.res")
	return claimOf(slices.Concat(directives, resources.Infos()))
}

// instantiate makes a reservation that lasts until it is terminated or, if it is made to run
// a job, until that job and its descendants have ended.
func (c *conn) instantiate(number uint32, directives pack.Infos) (pack.Infos, error) {
	claim, err := sessionClaim(directives)
	if err != nil {
		return nil, err
	}
	if number != everySession {
		claim.Number = number
	}
	apps, _ := directives.Get("pmix.ssn.app")
	if len(apps.Apps()) == 0 {
		claim.Keep = c.job == nil
		made, err := c.client().Reserve(c.ctx, claim)
		return reservationInfos(made), err
	}
	jobInfos, _ := directives.Get("pmix.ssn.job")
	launch, err := c.translate(jobInfos.Infos(), apps.Apps())
	if err != nil {
		return nil, err
	}
	owner := c.Dial(c.actsAs()) // Its end leaves the reservation to the job.
	defer owner.Close()
	claim.Inherit = api.InheritChild
	made, err := owner.Reserve(c.ctx, claim)
	if err != nil {
		return nil, err
	}
	launch.Spec.Targets = []api.Target{{ID: made.ID}}
	launch.Spec.Detach = true
	launch.Spec.Stdin = api.StdinNone
	job, _, err := launch.Start(c.ctx, owner)
	if err != nil {
		return nil, errors.Join(err, owner.Release(c.ctx, api.Target{ID: made.ID}))
	}
	return append(reservationInfos(made), pack.KV("pmix.nspace", pack.Text(job.ID))), nil
}

func (c *conn) extendSession(r *api.Reservation, directives pack.Infos) (pack.Infos, error) {
	claim, err := sessionClaim(directives)
	if err != nil {
		return nil, err
	}
	extended, err := c.client().Extend(c.ctx, api.Target{ID: r.ID}, claim)
	return reservationInfos(extended), err
}

// terminateSession returns once the session's jobs have ended and its nodes are given up.
func (c *conn) terminateSession(r *api.Reservation) error {
	cause := api.Errorf(api.CodeStopped, "session %d was terminated", r.Number)
	for _, job := range r.Jobs {
		if err := c.client().Stop(c.ctx, job, cause.WithStatus(api.StatusSignalBase+int(syscall.SIGTERM))); err != nil {
			return err
		}
	}
	for _, job := range r.Jobs {
		_, _ = c.client().Wait(c.ctx, job) // Any failure is the release's too.
	}
	err := c.client().Release(c.ctx, api.Target{ID: r.ID})
	if statusOfError(err) == statusNotFound { // It has ended with its jobs.
		return nil
	}
	return err
}

// signalSession signals the session's jobs, or those of them that the directives name.
// Jobs that are preempted are only stopped, and keep their slots.
func (c *conn) signalSession(r *api.Reservation, operation string, directives pack.Infos) (err error) {
	signal := syscall.SIGCONT
	if n, given := directives.Int(sessionSignal); given {
		signal = syscall.Signal(n)
	} else if operation == sessionPause || operation == sessionPreempt {
		signal = syscall.SIGSTOP
	}
	var jobs []string
	for _, info := range directives {
		if info.Key == "pmix.nspace" {
			jobs = append(jobs, info.Value.Text())
		}
	}
	if jobs == nil {
		jobs = r.Jobs
	}
	for _, job := range jobs {
		if !slices.Contains(r.Jobs, job) {
			return api.Errorf(api.CodeNotFound, "job %s does not run in session %d", job, r.Number)
		}
		err = errors.Join(err, c.client().Signal(c.ctx, job, signal))
	}
	return err
}
