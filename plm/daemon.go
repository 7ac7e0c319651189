package plm

// The daemon's command line. Every goprte executable that can form a DVM
// takes the daemon's role when its first argument is RoleFlag:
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
const (
	RoleFlag         = "--prted"
	Greeting         = "\ngoprte daemon ready\n"
	StatusWrongBuild = 86
	SecretVar        = "PRTE_DVM_SECRET"
)

// A Daemon tells a launcher what to run on each node.
type Daemon struct {
	// Executable is the absolute path of the controller's own executable.
	Executable string
	// Command replaces Executable on the nodes when the user named a daemon
	// with --launch-agent or --prefix. It is run as it is, and nothing is sent.
	Command []string
	// Args follow the executable: everything up to the options above, except
	// that a callback launcher adds --launch itself.
	Args []string
	// Secret is for callback daemons. It must never appear in an argument
	// list or a log.
	Secret string
}

// DefaultPort is where a controller waits for daemons that the site starts.
const DefaultPort = 7817
