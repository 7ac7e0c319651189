package pmix

import (
	"errors"

	"github.com/goprte/goprte/internal/api"
	"github.com/goprte/goprte/internal/rank/pmix/pack"
	"github.com/goprte/goprte/internal/transport/wire"
)

// A status is a PMIx status, or the code of an event.
type status int

const (
	statusOK             status = 0
	statusError          status = -1
	statusUnpackFailure  status = -20
	statusNoPermission   status = -23
	statusTimeout        status = -24
	statusUnreachable    status = -25
	statusBadParameter   status = -27
	statusOutOfResource  status = -29
	statusNotFound       status = -46
	statusNotSupported   status = -47
	statusPartial        status = -52
	statusDuplicateKey   status = -53
	statusGroupAborted   status = -165
	statusInputComplete  status = -173
	statusNotExecutable  status = -177
	statusFailedToMap    status = -179
	statusCanceled       status = -180
	statusFailedToLaunch status = -181
	statusKilledBySignal status = -184
	statusNonZeroExit    status = -187
	statusNoSuchProgram  status = -190

	eventPsetDefined     status = -55
	eventHeartbeatMissed status = -109
	eventFileUnchanged   status = -110
	eventUsageUpdate     status = -114
	eventRankTerminated  status = -111
	eventJobEnd          status = -145
	eventGroupInvited    status = -159
	eventGroupAccepted   status = -161
	eventLaunchComplete  status = -174
	eventFabricUpdated   status = -175
	eventJobStart        status = -191
	eventTimeoutWarning  status = -194
	eventDVMReady        status = -195
	eventDVMChangeFailed status = -196
	eventRankSignalled   status = -402
	eventRankExited      status = -404
)

// begin starts a reply.
func (s status) begin() *pack.Writer { return new(pack.Writer).One().Int(int64(s)) }

func (s status) value() pack.Value { return pack.Int(pack.TypeStatus, int(s)) }

func statusOfOutcome(outcome wire.Outcome) status {
	return [...]status{
		wire.OutcomeOK:          statusOK,
		wire.OutcomePartial:     statusPartial,
		wire.OutcomeNotFound:    statusNotFound,
		wire.OutcomeTimeout:     statusTimeout,
		wire.OutcomeUnreachable: statusUnreachable,
		wire.OutcomeDuplicate:   statusDuplicateKey,
		wire.OutcomeInvalid:     statusBadParameter,
		wire.OutcomeFull:        statusOutOfResource,
		wire.OutcomeAborted:     statusGroupAborted,
		wire.OutcomeDenied:      statusNoPermission,
	}[outcome]
}

func statusOfError(err error) status {
	if err == nil {
		return statusOK
	}
	var e *api.Error
	if !errors.As(err, &e) {
		return statusError
	}
	switch e.Code {
	case api.CodeInvalid:
		return statusBadParameter
	case api.CodeNotFound:
		return statusNotFound
	case api.CodeNoPermission:
		return statusNoPermission
	case api.CodeNoRoom:
		return statusOutOfResource
	case api.CodeUnsupported:
		return statusNotSupported
	case api.CodeTimeout:
		return statusTimeout
	case api.CodeStopped:
		return statusCanceled
	case api.CodeNodeLost, api.CodeDVMLost:
		return statusUnreachable
	case api.CodeCannotStart:
		return statusOfLaunch(e.Status)
	case api.CodeRankFailed:
		if e.Status > api.StatusSignalBase {
			return statusKilledBySignal
		}
		return statusNonZeroExit
	}
	return statusError
}

func statusOfLaunch(exit int) status {
	switch exit {
	case api.StatusNotFound:
		return statusNoSuchProgram
	case api.StatusNotExecutable:
		return statusNotExecutable
	}
	return statusFailedToLaunch
}
