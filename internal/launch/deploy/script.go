package deploy

import (
	_ "embed"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/goprte/goprte/internal/build"
	"github.com/goprte/goprte/internal/shell"
)

// The script reports on standard output, in lines of mark, a verb and maybe an
// argument. Any other line is a login script's.
const (
	mark       = "goprte-bootstrap:"
	stderrMark = "goprte-bootstrap begins"

	verbHello        = "hello"   // the login is complete
	verbAsk          = "asks"    // it waits for a line, to show that input reaches it
	verbNoDirectory  = "lost"    // it cannot enter the directory
	verbRun          = "run"     // it becomes the daemon; the argument is a source
	verbNoExecutable = "lacks"   // it waits for the installer; the argument is "uname -sm"
	verbSend         = "send"    // the installer waits for the executable
	verbNoCache      = "nowhere" // the installer found no usable folder
)

// Where the executable that runs came from.
const (
	sourceNamed    = "named"    // the user's own command
	sourceFound    = "found"    // the cache or our own path, taken on trust
	sourceVerified = "verified" // the cache, checked by hash
)

//go:embed install.sh
var installScript string

// functions is what both scripts begin with.
func (r *Remote) functions(m method) string {
	args := r.daemon.Args
	if m.call != nil {
		args = slices.Concat(args, m.call.Args)
	}
	return `say() { echo; echo "` + mark + ` $*"; }; ` +
		`ours() { if [ -h "$1" ]; then false; else [ -O "$1" ]; fi; }; ` +
		`run() { say ` + verbRun + ` $1; shift; exec "$@" ` + shell.Join(args) + `; }; `
}

// command is what the login shell runs. Whichever shell that is, it only has to
// become sh. The script is one line, for csh's sake, and until it finds that the
// node lacks the executable it uses only builtins: it costs no fork, and the
// daemon ends up as sshd's own child.
func (r *Remote) command(m method, byProgram bool) string {
	var s strings.Builder
	s.WriteString(r.functions(m) + "echo " + stderrMark + " >&2; say " + verbHello + "; ")
	if byProgram && m.call == nil {
		s.WriteString("say " + verbAsk + "; read -r _line || exit 1; ")
	}
	if r.Chdir != "" {
		fmt.Fprintf(&s, "cd -- %s || { say %s; exit 1; }; ", remotePath(r.Chdir), verbNoDirectory)
	}
	if r.LibraryPath != "" {
		fmt.Fprintf(&s, `export LD_LIBRARY_PATH=%s"${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}"; `, shell.Quote(r.LibraryPath))
	}
	if len(r.daemon.Command) > 0 {
		fmt.Fprintf(&s, "run %s %s", sourceNamed, shell.Join(r.daemon.Command))
		return "exec /bin/sh -c " + shell.Quote(s.String())
	}
	if !m.verify {
		// The cache comes first: it holds this build only if our own path failed.
		s.WriteString(r.tryCache() + tryPath(r.daemon.Executable))
	}
	fmt.Fprintf(&s, "say %s $(uname -sm); exec /bin/sh -s", verbNoExecutable)
	return "exec /bin/sh -c " + shell.Quote(s.String())
}

// tryCache runs a cached copy, which was verified before it got its name.
func (r *Remote) tryCache() string {
	return fmt.Sprintf(`for _dir in %s; do _exe=$_dir/%s; `+
		`ours "$_dir" && ours "$_exe" && [ -x "$_exe" ] && run %s "$_exe"; done; `,
		r.cacheDirs(), cacheName(), sourceFound)
}

// tryPath runs whatever the node has at path. Below a folder where anyone may
// write, such as /tmp, that must be the user's own.
func tryPath(path string) string {
	if !filepath.IsAbs(path) || strings.Contains(path, "\n") {
		return ""
	}
	var checks, below string
	for part := path; part != "/"; part = filepath.Dir(part) {
		below = "ours " + shell.Quote(part) + " && " + below
		if info, err := os.Stat(filepath.Dir(part)); err != nil || info.Mode()&0o002 != 0 {
			checks = below
		}
	}
	return fmt.Sprintf("%s[ -x %s ] && run %s %[2]s; ", checks, shell.Quote(path), sourceFound)
}

// installer is one compound command, so that sh has read all of it before it
// asks for the executable on the same stream.
func (r *Remote) installer(exe *executable, verify bool) string {
	preamble := r.functions(method{})
	if !verify {
		preamble += r.tryCache() // another node may have filled it meanwhile
	}
	return fmt.Sprintf("{ %s_name=%s _size=%d _sum=%x; set -- %s\n%s}\n",
		preamble, cacheName(), exe.size, exe.sum, r.cacheDirs(), installScript)
}

func cacheName() string { return "prted-" + build.ID() }

// cacheDirs lists the folders to try, as shell words.
func (r *Remote) cacheDirs() string {
	if r.CacheDir != "" {
		return remotePath(filepath.Clean(r.CacheDir)) // a final slash would hide a link
	}
	return `"${XDG_CACHE_HOME:-$HOME/.cache}/goprte" "/tmp/goprte-cache-$LOGNAME" "/var/tmp/goprte-cache-$LOGNAME"`
}

// remotePath quotes path, in which a leading "~" is the home folder on the node.
func remotePath(path string) string {
	if path == "~" || strings.HasPrefix(path, "~/") {
		return `"$HOME"` + shell.Quote(path[1:])
	}
	return shell.Quote(path)
}
