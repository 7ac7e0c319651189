// Package role is the contract between launchers and the daemons that they
// start. Every goprte executable that can form a DVM takes the daemon's role when
// its first argument is Flag:
//
//	EXE --prted login BUILD [--dial-back NAME ADDRS]
//	EXE --prted callback BUILD --contact ADDRS --launch ID [options]
//
// BUILD identifies the controller's build. An executable of another build
// says so on standard error and exits with StatusWrongBuild. Otherwise a login
// daemon prints Greeting and speaks the link protocol on standard input and
// output, or on the connection that package dialback makes. A callback daemon takes
// these options:
//
//	--node NAME         the node's name, where each node has its own command
//	--node-var VAR      or the variable that holds it; the default is the host name
//	--index-var VAR     the variable that holds the task's index in the plan, from 0;
//	                    give it only if the manager keeps the plan's order
//	--secret-file FILE  where the DVM's secret is, if not in SecretVar
//	--unlink            the executable is a copy made for this launch: remove it
package role

// Flag, and the words that may follow it.
const (
	Flag     = "--prted"
	Login    = "login"
	Callback = "callback"
)

// Keeper takes the place of Flag for the process that cleans up after a daemon. It
// does not hold "prte", since a kill by that name must leave the keeper to its work.
const Keeper = "--keeper"

// Requested reports whether a whole argument list asks for a role.
func Requested(argv []string) bool { return len(argv) > 1 && (argv[1] == Flag || argv[1] == Keeper) }

// What a daemon says to its launcher, and is told by it.
const (
	Greeting         = "\ngoprte daemon ready\n"
	StatusWrongBuild = 86
	SecretVar        = "PRTE_DVM_SECRET"
)

// DefaultPort is where a controller waits for daemons that the site starts.
const DefaultPort = 7817
