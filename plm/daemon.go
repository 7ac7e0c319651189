package plm

// A Daemon tells a launcher what to run on each node.
type Daemon struct {
	// Executable is the absolute path of the controller's own executable.
	Executable string
	// Command replaces Executable on the nodes when the user named a daemon
	// with --launch-agent or --prefix. It is run as it is, and nothing is sent.
	Command []string
	// Args follow the executable: its role, and the options that are the same for
	// every launch. A batch launcher adds those of its own.
	Args []string
	// Secret is for daemons that dial. It must never appear in an argument
	// list or a log.
	Secret string
	// Outlive keeps a manager's commands running if this process dies, for a DVM that another may
	// take over. They end with their daemons.
	Outlive bool
}
