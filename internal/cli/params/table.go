package params

// An ID names a parameter that has an effect.
type ID uint8

// The parameters that have an effect, in the order of the manual.
const (
	MapBy ID = iota
	RankBy
	BindTo
	Oversubscribe
	HWThreads
	ForwardEnvironment
	ForwardLimits
	EnvList
	EnvListDelimiter
	AbortOnExitStatus
	AllowUnfinalized
	RankStdout
	Personality

	DefaultHostfile
	DefaultHost
	DefaultSlots
	MaxDaemons
	TopologyFile
	SysfsRoot
	ClaimCores
	ClaimScope
	ExecAgent
	TmpDir
	LocalTmpDir
	RemoteTmpDir

	Launcher
	Allocator
	LaunchHere
	LaunchAgent
	LaunchTimeout
	SSHAgent
	SSHArgs
	SSHNoTreeSpawn
	SSHConcurrency
	SSHLibraryPath
	SSHDir
	SSHConnectTimeout
	SSHCacheDir
	SlurmArgs
	LSFArgs
	PALSArgs
	PBSArgs
	SGEArgs
	FluxArgs

	IncludeInterfaces
	ExcludeInterfaces
	Ports
	Radix
	LinkTimeout
	FenceBroadcast
	Verbose

	// Count is the number of IDs.
	Count
)

// A Kind is the type of a parameter's value.
type Kind uint8

// The values of Kind.
const (
	Text Kind = iota
	Bool
	Number
	Seconds
)

// A Param describes one parameter.
type Param struct {
	// Names holds its name and then its other spellings, separated by spaces.
	// Every plm_rsh_X also stands for plm_ssh_X, and every orte_X for prte_X.
	Names string
	Kind  Kind
	// Default is for the manual. The part of the runtime that uses a parameter
	// supplies the value when it is not set.
	Default string
	Help    string
	// Job is set if it acts on each job, and so works with prun. The others
	// act when a DVM is formed.
	Job bool
}

// Summary returns the help and the default in one phrase.
func (p Param) Summary() string {
	if p.Default == "" {
		return p.Help
	}
	return p.Help + " (default " + p.Default + ")"
}

// Table describes the parameters that have an effect.
var Table = [Count]Param{
	MapBy: {Names: "rmaps_default_mapping_policy mapby map_by rmaps_base_mapping_policy", Job: true,
		Help: "The default of --map-by. Its OVERSUBSCRIBE also holds for jobs with a mapping of their own"},
	RankBy: {Names: "rmaps_default_ranking_policy rankby rank_by rmaps_base_ranking_policy", Job: true,
		Help: "The default of --rank-by"},
	BindTo: {Names: "hwloc_default_binding_policy bindto bind_to hwloc_base_binding_policy", Job: true,
		Help: "The default of --bind-to"},
	Oversubscribe: {Names: "rmaps_base_oversubscribe", Kind: Bool, Default: "0", Job: true,
		Help: "Allow more ranks than slots, as --oversubscribe does"},
	HWThreads: {Names: "hwloc_base_use_hwthreads_as_cpus", Kind: Bool, Default: "0", Job: true,
		Help: "Count hardware threads as CPUs, as --use-hwthread-cpus does"},
	ForwardEnvironment: {Names: "prte_fwd_environment", Kind: Bool, Default: "1", Job: true,
		Help: "Give ranks the submitter's environment"},
	ForwardLimits: {Names: "prte_fwd_limits", Kind: Bool, Default: "1", Job: true,
		Help: "Give ranks the submitter's umask and soft limits for stack, core files and locked memory"},
	EnvList: {Names: "mca_base_env_list", Job: true,
		Help: "Variables for the ranks, each NAME or NAME=VALUE as for -x, which overrules them"},
	EnvListDelimiter: {Names: "mca_base_env_list_delimiter", Default: ";", Job: true, Help: "What separates those"},
	AbortOnExitStatus: {Names: "state_base_error_non_zero_exit prte_abort_on_non_zero_status",
		Kind: Bool, Default: "1", Job: true,
		Help: "End a job when one of its ranks exits non-zero"},
	AllowUnfinalized: {Names: "prte_allowed_exit_without_sync", Kind: Bool, Default: "0", Job: true,
		Help: "Let a rank exit with status 0 without calling MPI_Finalize"},
	Personality: {Names: "personality", Job: true, Help: "The default of --personality"},
	RankStdout: {Names: "iof_base_stdout", Default: "auto", Job: true,
		Help: "The ranks' standard output: pty or pipe for all, or auto for the least that keeps a program's last lines"},

	DefaultHostfile: {Names: "prte_default_hostfile",
		Help: "A hostfile that forms the pool where no resource manager gives one"},
	DefaultHost: {Names: "prte_default_dash_host",
		Help: "The same as a list, in the syntax of --host"},
	DefaultSlots: {Names: "prte_set_default_slots", Default: "cores",
		Help: "The slots of a node without a count: cores, hwthreads, packages, numas or a number"},
	MaxDaemons: {Names: "prte_max_vm_size", Kind: Number,
		Help: "Start at most this many daemons, and leave the pool's later nodes inactive"},
	TopologyFile: {Names: "hwloc_use_topo_file hwloc_base_use_topo_file hwloc_base_topo_file rmaps_base_topology",
		Help: "hwloc XML that stands for every node's hardware. A node that has a file of that name uses its own"},
	SysfsRoot: {Names: "sysfs_root", Default: "/",
		Help: "Daemons read the hardware from sys and proc under this folder"},
	ClaimCores: {Names: "prte_claim_cores", Kind: Bool, Default: "1",
		Help: "Claim the cores of bound ranks, and move default bindings off those that your other runs have claimed"},
	ClaimScope: {Names: "prte_claim_scope",
		Help: "Any word. Only runs that give the same one see each other's claims"},
	ExecAgent: {Names: "odls_base_exec_agent prte_fork_agent",
		Help: "A command put before each rank's own, in jobs that name none"},
	TmpDir: {Names: "prte_tmpdir_base", Default: "$TMPDIR",
		Help: "Where session folders are made"},
	LocalTmpDir: {Names: "prte_local_tmpdir_base",
		Help: "The same for the controller's node alone"},
	RemoteTmpDir: {Names: "prte_remote_tmpdir_base",
		Help: "The same for the other nodes alone"},

	Launcher: {Names: "plm",
		Help: "How daemons are started: ssh, slurm, lsf, pals, pbs, sge, flux, local or isolated; ^NAME rules one out"},
	Allocator: {Names: "ras",
		Help: "Whose allocation is read: slurm, lsf, pbs, sge or flux; ^NAME rules one out"},
	LaunchHere: {Names: "ras_base_launch_orted_on_hn", Kind: Bool,
		Help: "Have the resource manager start a daemon on this node too; the default in a Slurm job of several nodes"},
	LaunchAgent: {Names: "prte_launch_agent",
		Help: "The daemon's command on other nodes, in place of finding or sending this executable"},
	LaunchTimeout: {Names: "prte_startup_timeout", Kind: Seconds, Default: "60",
		Help: "How long a new daemon may take to report"},
	SSHAgent: {Names: "plm_ssh_agent prte_ssh_agent prte_rsh_agent pls_ssh_agent pls_rsh_agent",
		Help: "A remote shell to run in place of the built-in ssh client, with any arguments; a colon separates candidates"},
	SSHArgs: {Names: "plm_ssh_args",
		Help: "More arguments for ssh, such as -p 2222"},
	SSHNoTreeSpawn: {Names: "plm_ssh_no_tree_spawn", Kind: Bool, Default: "0",
		Help: "Log in to every node from the controller, not from other nodes"},
	SSHConcurrency: {Names: "plm_ssh_num_concurrent", Kind: Number, Default: "128",
		Help: "How many logins, or commands for one node, may be under way at once"},
	SSHLibraryPath: {Names: "plm_ssh_pass_libpath",
		Help: "A folder to put first in the daemons' LD_LIBRARY_PATH"},
	SSHDir: {Names: "plm_ssh_chdir",
		Help: "The folder in which daemons start"},
	SSHConnectTimeout: {Names: "plm_ssh_connect_timeout", Kind: Seconds,
		Help: "How long one login may take"},
	SSHCacheDir: {Names: "plm_ssh_cache_dir",
		Help: "Where nodes keep the executable that is sent to them"},
	SlurmArgs: {Names: "plm_slurm_args",
		Help: "More arguments for srun. What Slurm injects through the environment displaces no other source"},
	LSFArgs:  {Names: "plm_lsf_args", Help: "More arguments for blaunch"},
	PALSArgs: {Names: "plm_pals_args", Help: "More arguments for the mpiexec or aprun of PALS"},
	PBSArgs:  {Names: "plm_pbs_args", Help: "More arguments for the launch command of PBS"},
	SGEArgs:  {Names: "plm_sge_args", Help: "More arguments for qrsh"},
	FluxArgs: {Names: "plm_flux_args", Help: "More arguments for the launch command of Flux"},

	IncludeInterfaces: {Names: "prte_if_include oob_tcp_if_include oob_tcp_include",
		Help: "The only interfaces or CIDR blocks on which daemons dial one another"},
	ExcludeInterfaces: {Names: "prte_if_exclude oob_tcp_if_exclude oob_tcp_exclude",
		Help: "Interfaces or CIDR blocks to avoid; not together with prte_if_include"},
	Ports: {Names: "prte_dynamic_ipv4_ports prte_static_ipv4_ports prte_dynamic_ipv6_ports prte_static_ipv6_ports " +
		"oob_tcp_dynamic_ipv4_ports oob_tcp_static_ipv4_ports oob_tcp_dynamic_ipv6_ports oob_tcp_static_ipv6_ports",
		Help: "Ports and ranges on which daemons listen, such as 7000-7010,7100"},
	Radix: {Names: "rml_base_radix routed_radix", Kind: Number, Default: "64",
		Help: "How many children a daemon has in the tree"},
	LinkTimeout: {Names: "prte_link_timeout", Kind: Seconds, Default: "10",
		Help: "How long a link may be silent before its node counts as lost"},
	FenceBroadcast: {Names: "prte_fence_broadcast", Kind: Number, Default: "4194304",
		Help: "The most bytes that a fence hands to every node. Above it, or with 0, nodes fetch what their ranks ask for"},
	Verbose: {Names: "plm_base_verbose ras_base_verbose rmaps_base_verbose oob_base_verbose", Kind: Number, Default: "0",
		Help: "From 1, say what was chosen and why, as -v does; from 10, log every step. " +
			"The runtime's other names that end in _verbose do the same"},
}

// runtimeFrameworks begin the names of PRRTE's and ORTE's parameters, and pmixFrameworks
// those of PMIx. Any other name given to --mca is the MPI library's.
const (
	runtimeFrameworks = "prte orte errmgr ess filem grpcomm iof odls oob plm ras regx relm rmaps rml routed rtc schizo " +
		"snapc sstore state"
	pmixFrameworks = "pmix bfrops gds pcompress pdl pgpu pif plog pmdl pnet preg psec psensor psquash pstat ptl"
)
