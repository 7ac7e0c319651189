package pmix

import (
	"fmt"

	"github.com/goprte/goprte/internal/rank/pmix/pack"
)

// Everything that depends on the version of a peer's library is in this file.
// All versions call their encoding "v41" or later, whatever they change.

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

// checkDialect says why a peer that sent this hello cannot be served.
func (h *hello) checkDialect() error {
	const nonDescribed = 1
	switch {
	case h.version.number < 40100:
		return fmt.Errorf("%v is too old; the program needs libpmix 4.1 or later "+
			"(for Open MPI 4, build it --with-pmix=DIR)", h.version)
	case h.encoding != "v41" && h.encoding != "v51" && h.encoding != "v61":
		// The later two only add types.
		return fmt.Errorf("%v chose the encoding %.16q, which this server does not know", h.version, h.encoding)
	case h.bufferType != nonDescribed:
		return fmt.Errorf("%v chose fully described buffers; set PMIX_MCA_bfrops_base_default_type=1", h.version)
	case h.security != "native" && h.security != "munge":
		// A tool picks munge wherever munged runs. Neither credential is read, since
		// the kernel says who the peer is; other modules would want a handshake.
		return fmt.Errorf("%v chose %.16q credentials; set PMIX_MCA_psec=native", h.version, h.security)
	case h.store != "hash":
		return fmt.Errorf("%v chose the store %.16q; set PMIX_MCA_gds=hash", h.version, h.store)
	}
	return nil
}

// groupsListMembers reports whether a destruct request and a construct reply do.
func (v version) groupsListMembers() bool { return v.number >= 40204 }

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

// expectsTaggedOutput reports whether a tool leaves it to the server to add
// the tags that it asked for.
func (v version) expectsTaggedOutput() bool { return v.number >= 50004 && v.number < 60000 }
