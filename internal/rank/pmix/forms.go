package pmix

import (
	"bytes"

	"github.com/goprte/goprte/internal/rank/pmix/pack"
)

// The handlers and the store know only the compact encoding, so that ranks on different
// libraries can read each other's data. A peer that speaks another has its messages
// recoded as they pass, for which each message's form is spelled out here.

// forms returns the form of a request, its command included, and that of the reply.
func (cmd command) forms(v version) (request, reply pack.Form) {
	var (
		one   = pack.Single
		code  = one(pack.TypeStatus)
		text  = one(pack.TypeString)
		size  = one(pack.TypeSize)
		rank  = one(pack.TypeRank)
		uid   = one(pack.TypeUint32)
		procs = pack.ListOf(pack.TypeProc)
		infos = pack.ListOf(pack.TypeInfo)
		pairs = pack.PairRun()
	)
	reply = pack.Form{code}
	switch cmd {
	case cmdReq:
		reply = pack.Form{text, pairs}
	case cmdAbort:
		request = pack.Form{code, text, procs}
	case cmdCommit:
		request = pack.Form{pack.Repeated(one(pack.TypeScope), pack.Nested(pack.TypeBuffer, pairs))}
	case cmdFenceNB, cmdDisconnectNB:
		request = pack.Form{procs, infos}
	case cmdGetNB:
		request = pack.Form{text, rank, infos, text}
		reply = pack.Form{code, pack.Repeated(pack.Nested(pack.TypeBytes, one(pack.TypeProc), pairs))}
	case cmdPublishNB:
		request = pack.Form{uid, infos}
	case cmdLookupNB, cmdUnpublishNB:
		request = pack.Form{uid, pack.KeyList(), infos}
		reply = pack.Form{code, pack.ListOf(pack.TypePdata)}
	case cmdSpawnNB:
		request = pack.Form{infos, pack.ListOf(pack.TypeApp)}
		reply = pack.Form{code, text, pairs}
	case cmdConnectNB:
		request = pack.Form{procs, infos}
		reply = pack.Form{code, pack.Repeated(pack.Nested(pack.TypeBytes, text, pairs))}
	case cmdNotify:
		request = pack.Form{code, one(pack.TypeDataRange), infos}
	case cmdRegEvents:
		request = pack.Form{pack.ListOf(pack.TypeStatus), infos}
	case cmdDeregEvents:
		request = pack.Form{pack.Repeated(code)}
	case cmdQuery:
		request = pack.Form{pack.ListOf(pack.TypeQuery)}
		reply = pack.Form{code, infos}
	case cmdLog:
		request = pack.Form{one(pack.TypeTime), infos, infos}
	case cmdAlloc:
		request = pack.Form{one(pack.TypeAllocDirective), infos}
		reply = pack.Form{code, infos}
	case cmdJobControl:
		request = pack.Form{procs, infos}
		reply = pack.Form{code, infos}
	case cmdMonitor:
		request = pack.Form{one(pack.TypeInfo), code, infos}
		reply = pack.Form{code, infos}
	case cmdIOFPull:
		request = pack.Form{procs, infos, one(pack.TypeIOFChannel), size}
		reply = pack.Form{code, size}
	case cmdIOFPush:
		request = pack.Form{procs, infos, one(pack.TypeBytes)}
	case cmdIOFDereg:
		request = pack.Form{infos, size}
	case cmdGroupConstruct:
		request = pack.Form{text, procs, infos}
		reply = append(reply, v.groupForm()...)
	case cmdGroupLeave:
		request = pack.Form{text, infos}
	case cmdGroupDestruct:
		request = pack.Form{text, infos}
		if v.groupsListMembers() {
			request = pack.Form{text, procs, infos}
		}
	case cmdRefreshCache:
		request = pack.Form{text, rank}
		reply = pack.Form{code, pairs}
	case cmdResolvePeers:
		request = pack.Form{text, text}
		reply = pack.Form{code, procs}
	case cmdResolveNode:
		request = pack.Form{text}
		reply = pack.Form{code, text}
	}
	return append(pack.Form{one(pack.TypeCommand)}, request...), reply
}

// unaskedForm returns the form of a message that answers nothing.
func unaskedForm(tag uint32) pack.Form {
	one := pack.Single
	infos := pack.ListOf(pack.TypeInfo)
	if tag == tagEvent {
		return pack.Form{one(pack.TypeCommand), one(pack.TypeStatus), one(pack.TypeProc), infos}
	}
	return pack.Form{one(pack.TypeProc), one(pack.TypeIOFChannel), one(pack.TypeSize), infos, one(pack.TypeBytes)}
}

// newRequest reads a message's command. The request keeps no part of message.
func (c *conn) newRequest(tag uint32, message []byte) *request {
	r := &request{conn: c, tag: tag}
	if c.encoding == pack.Compact {
		r.Reader = c.version.reader(bytes.Clone(message))
		r.command = command(r.One().Byte())
		return r
	}
	head, _ := pack.Form{pack.Single(pack.TypeCommand)}.Recode(message, c.encoding, pack.Compact) // again below
	r.command = command(pack.NewReader(head).One().Byte())
	form, _ := r.command.forms(c.version)
	message, err := form.Recode(message, c.encoding, pack.Compact)
	r.Reader = pack.NewReader(message)
	r.One().Byte()
	if err != nil {
		r.Fail(err)
	}
	return r
}

// send answers with a message that is given in parts.
func (r *request) send(parts ...[]byte) {
	c := r.conn
	if c.encoding == pack.Compact {
		c.send(r.tag, parts...)
		return
	}
	_, form := r.command.forms(c.version)
	message, err := form.Recode(bytes.Join(parts, nil), pack.Compact, c.encoding)
	if err != nil { // it holds what a newer library committed
		c.Logger.Warn("cannot encode a PMIx reply", "library", c.version, "command", r.command, "error", err)
		message, _ = pack.Form{pack.Single(pack.TypeStatus)}.Recode(statusError.begin().Bytes(), pack.Compact, c.encoding)
	}
	c.send(r.tag, message)
}

// sendUnasked sends an event or output.
func (c *conn) sendUnasked(tag uint32, message []byte) {
	if c.encoding != pack.Compact {
		var err error
		if message, err = unaskedForm(tag).Recode(message, pack.Compact, c.encoding); err != nil {
			c.Logger.Warn("cannot encode a PMIx message", "library", c.version, "tag", tag, "error", err)
			return
		}
	}
	c.send(tag, message)
}
