package pmix

import (
	"fmt"

	"github.com/goprte/goprte/internal/rank/pmix/pack"
)

// Everything that depends on the version of a peer's library is in this file.
// Releases change their messages and keep the name of their encoding.

// Version is the release of OpenPMIx that the server says it is.
const Version = "4.2.2"

// A version is the release of a peer's library.
type version struct {
	text   string
	number int // 40202 for 4.2.2
}

func parseVersion(text string) version {
	var major, minor, patch int
	// What does not scan stays 0, and a suffix such as "rc2" does not matter.
	_, _ = fmt.Sscanf(text, "%d.%d.%d", &major, &minor, &patch)
	return version{text, major*10000 + minor*100 + patch}
}

func (v version) String() string { return fmt.Sprintf("libpmix %.40s", v.text) }

// RemedyForAge is what to do about a libpmix older than 3, which is not served.
const RemedyForAge = "Use Open MPI 4 or later, or rebuild the MPI library --with-pmix=DIR on libpmix 3 or later."

// encodingNamed returns what a hello's name for an encoding stands for. Those that stand
// for the same one differ only in how many types they have.
func encodingNamed(name string) (_ pack.Encoding, known bool) {
	switch name {
	case "v41", "v51", "v61":
		return pack.Compact, true
	case "v21", "v3":
		return pack.Fixed, true
	}
	return 0, false
}

// hasDeviceType reports whether the encoding of that name has pack.TypeDevice.
func hasDeviceType(name string) bool { return name == "v51" || name == "v61" }

// nonDescribed is the type of buffer whose fields do not carry their types.
const nonDescribed = 1

// checkDialect says why a peer that sent this hello cannot be served.
func (h *hello) checkDialect() error {
	switch _, known := encodingNamed(h.encoding); {
	case h.version.number < 30000:
		return fmt.Errorf("%v is too old. %s", h.version, RemedyForAge)
	case !known:
		return fmt.Errorf("%v chose the encoding %.16q, which this server does not know", h.version, h.encoding)
	case h.bufferType != nonDescribed:
		return fmt.Errorf("%v chose fully described buffers; set PMIX_MCA_bfrops_base_default_type=1", h.version)
	case h.security != "native" && h.security != "munge":
		// A tool picks munge wherever munged runs. Neither credential is read, since
		// the kernel says who the peer is; other modules would want a handshake.
		return fmt.Errorf("%v chose %.16q credentials; set PMIX_MCA_psec=native", h.version, h.security)
	case h.store != "hash" && h.kind != kindSingleton: // which could not be told, and reads ours regardless
		return fmt.Errorf("%v chose the store %.16q; set PMIX_MCA_gds=hash", h.version, h.store)
	}
	return nil
}

// reader reads what the library has written.
func (v version) reader(b []byte) *pack.Reader {
	r := pack.NewReader(b)
	r.BareNullArrays = v.number >= 60000
	return r
}

// readsNodeArrays reports whether a library looks for its node's keys in pmix.node.arr.
// Before that, they were keys of the job.
func (v version) readsNodeArrays() bool { return v.number >= 30105 }

// takesNewKeys reports whether a library is known to store a reserved key that is newer
// than itself. At such a key, 4.2 drops the rest of the job's information.
func (v version) takesNewKeys() bool { return v.number >= 50008 }

// groupsListMembers reports whether a destruct request and a construct reply do.
func (v version) groupsListMembers() bool { return v.number >= 40204 }

// readsPartialLookup reports whether a library reads the names that follow a partial success.
func (v version) readsPartialLookup() bool { return v.number >= 70000 }

// addedMembersCall reports whether the members that a construct adds can call it too.
// Before that, a call had to list the members.
func (v version) addedMembersCall() bool { return v.number >= 60000 }

// asksForInvitationID reports whether PMIx_Group_invite passes on the wish for a context id.
func (v version) asksForInvitationID() bool { return v.number >= 70000 }

// writeGroup writes what follows the status of a construct that succeeded.
func (v version) writeGroup(w *pack.Writer, members []pack.Proc, hasID bool, id uint64) {
	if v.groupsListMembers() {
		w.Procs(members)
	}
	if v.number >= 60000 {
		w.One().Bool(hasID)
	}
	if hasID || !v.groupsListMembers() {
		w.One().Uint(id)
	}
}

// groupForm is the form of what writeGroup writes.
func (v version) groupForm() (form pack.Form) {
	if v.groupsListMembers() {
		form = append(form, pack.ListOf(pack.TypeProc))
	}
	if v.number >= 60000 {
		form = append(form, pack.Single(pack.TypeBool))
	}
	return append(form, pack.Single(pack.TypeSize))
}

// expectsTaggedOutput reports whether a tool leaves it to the server to add
// the tags that it asked for.
func (v version) expectsTaggedOutput() bool { return v.number >= 50004 && v.number < 60000 }
