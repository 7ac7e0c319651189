package pmix

import (
	"github.com/goprte/goprte/internal/rank/pmix/pack"
)

// A command opens a request, and says what it asks for.
type command byte

// The commands that are served, named as in OpenPMIx's pmix_globals.h: cmdFenceNB is
// its PMIX_FENCENB_CMD.
const (
	cmdReq            command = 0
	cmdAbort          command = 1
	cmdCommit         command = 2
	cmdFenceNB        command = 3
	cmdGetNB          command = 4
	cmdFinalize       command = 5
	cmdPublishNB      command = 6
	cmdLookupNB       command = 7
	cmdUnpublishNB    command = 8
	cmdSpawnNB        command = 9
	cmdConnectNB      command = 10
	cmdDisconnectNB   command = 11
	cmdNotify         command = 12
	cmdRegEvents      command = 13
	cmdDeregEvents    command = 14
	cmdQuery          command = 15
	cmdLog            command = 16
	cmdAlloc          command = 17
	cmdJobControl     command = 18
	cmdMonitor        command = 19
	cmdIOFPull        command = 22
	cmdIOFPush        command = 23
	cmdGroupConstruct command = 24
	cmdGroupLeave     command = 27
	cmdGroupDestruct  command = 28
	cmdIOFDereg       command = 29
	cmdRefreshCache   command = 33
	cmdSessionControl command = 35
	cmdResolvePeers   command = 37
	cmdResolveNode    command = 38
)

// handler returns what serves the command, or refuses it as not supported.
func (cmd command) handler() func(*conn, *request) {
	switch cmd {
	case cmdReq:
		return (*conn).init
	case cmdAbort:
		return (*conn).abort
	case cmdCommit:
		return (*conn).commit
	case cmdFenceNB:
		return (*conn).fence
	case cmdGetNB:
		return (*conn).get
	case cmdFinalize:
		return (*conn).finalize
	case cmdPublishNB:
		return (*conn).publish
	case cmdLookupNB:
		return (*conn).lookup
	case cmdUnpublishNB:
		return (*conn).unpublish
	case cmdSpawnNB:
		return (*conn).spawn
	case cmdConnectNB:
		return (*conn).connect
	case cmdDisconnectNB:
		return (*conn).disconnect
	case cmdNotify:
		return (*conn).notify
	case cmdRegEvents:
		return (*conn).registerEvents
	case cmdDeregEvents:
		return (*conn).deregisterEvents
	case cmdQuery:
		return (*conn).query
	case cmdLog:
		return (*conn).log
	case cmdAlloc:
		return (*conn).allocate
	case cmdJobControl:
		return (*conn).control
	case cmdMonitor:
		return (*conn).monitor
	case cmdIOFPull:
		return (*conn).pullOutput
	case cmdIOFPush:
		return (*conn).pushStdin
	case cmdGroupConstruct:
		return (*conn).constructGroup
	case cmdGroupLeave:
		return (*conn).leaveGroup
	case cmdGroupDestruct:
		return (*conn).destructGroup
	case cmdIOFDereg:
		return (*conn).stopPulling
	case cmdRefreshCache:
		return (*conn).refresh
	case cmdSessionControl:
		return (*conn).controlSession
	case cmdResolvePeers:
		return (*conn).resolvePeers
	case cmdResolveNode:
		return (*conn).resolveNodes
	}
	return func(_ *conn, r *request) { r.finish(statusNotSupported) }
}

// A request is the fields of a message that are yet to be read, and the way to
// answer it. Each is answered once, at any time, from any goroutine.
type request struct {
	*pack.Reader
	conn    *conn
	tag     uint32
	command command
}

// malformed refuses the request if its fields could not be read.
func (r *request) malformed() bool {
	if err := r.Err(); err != nil {
		r.conn.printError("cannot understand PMIx command %d from %v: %v", r.command, r.conn.version, err)
		r.finish(statusUnpackFailure)
	}
	return r.Err() != nil
}

// finish answers with nothing but a status.
func (r *request) finish(s status) { r.reply(s.begin()) }

func (r *request) reply(w *pack.Writer) { r.send(w.Bytes()) }
