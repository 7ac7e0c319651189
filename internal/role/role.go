// Package role is the contract between launchers and the daemons that they
// start. Every goprte executable that can form a DVM takes the daemon's role when
// its first argument is Flag:
//
//	EXE --prted login BUILD
//	EXE --prted callback BUILD --contact ADDRS --launch ID [options]
//
// BUILD identifies the controller's build. An executable of another build
// says so on standard error and exits with StatusWrongBuild. Otherwise a login
// daemon prints Greeting and speaks the link protocol on standard input and
// output. A callback daemon takes these options:
//
//	--node NAME         the node's name, where each node has its own command
//	--node-var VAR      or the variable that holds it; the default is the host name
//	--index-var VAR     the variable that holds the task's index in the plan, from 0;
//	                    give it only if the manager keeps the plan's order
//	--secret-file FILE  where the DVM's secret is, if not in SecretVar
//	--unlink            the executable is a copy made for this launch: remove it
package role

// Flag, and the words that may follow it. A Keeper is no daemon, but cleans up
// after one.
const (
	Flag     = "--prted"
	Login    = "login"
	Callback = "callback"
	Keeper   = "keeper"
)

// What a daemon says to its launcher, and is told by it.
const (
	Greeting         = "\ngoprte daemon ready\n"
	StatusWrongBuild = 86
	SecretVar        = "PRTE_DVM_SECRET"
)

// DefaultPort is where a controller waits for daemons that the site starts.
const DefaultPort = 7817
