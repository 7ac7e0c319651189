package personality

// Hydra is the mpiexec of MPICH and MVAPICH.
var Hydra = Personality{
	Names:    []string{"hydra", "mpich"},
	Launcher: "HYDRA, the mpiexec of MPICH",
	Spellings: []string{
		"f", "hosts", "ppn", "genv", "env", "genvall", "envall", "genvnone", "envnone", "genvlist", "envlist",
		"configfile", "prepend-rank", "prepend-pattern", "outfile-pattern", "errfile-pattern", "launcher-exec", "rmk",
		"usize", "membind", "iface", "disable-auto-cleanup", "print-all-exitcodes", "skip-launch-node",
	},
	Deals:            true,
	AllowUnfinalized: true,
	OutliveExits:     true,
	RankPrefix:       "[%r] ",
	RankDefaults:     hydraRankDefaults,
	Variables: []Variable{
		{Name: "HYDRA_HOST_FILE", Option: "f"},
		{Name: "HYDRA_BOOTSTRAP", Option: "launcher"},
		{Name: "HYDRA_LAUNCHER", Option: "launcher"},
		{Name: "HYDRA_BOOTSTRAP_EXEC", Option: "launcher-exec"},
		{Name: "HYDRA_LAUNCHER_EXEC", Option: "launcher-exec"},
		{Name: "HYDRA_LAUNCHER_EXTRA_ARGS", Option: "bootstrap-exec-args"},
		{Name: "HYDRA_RMK", Option: "rmk"},
		{Name: "HYDRA_IFACE", Option: "iface"},
		{Name: "HYDRA_BINDING", Option: "bind-to"},
		{Name: "HYDRA_MAPPING", Option: "map-by"},
		{Name: "HYDRA_MEMBIND", Option: "membind"},
		{Name: "HYDRA_DEBUG", Option: "verbose"},
		{Name: "HYDRA_TOPO_DEBUG", Option: "report-bindings"},
		{Name: "HYDRA_ENV", Option: "fwd-environment"},
		{Name: "MPIEXEC_PREFIX_DEFAULT", Option: "prepend-rank"},
		{Name: "MPIEXEC_PORT_RANGE", Option: "port-range"},
		{Name: "MPIEXEC_PORTRANGE", Option: "port-range"},

		{Name: "HYDRA_CONFIG_FILE", Advice: "put its options on the command line"},
		{Name: "HYDRA_PROXY_RETRY_COUNT", Advice: "use --wait-for-hosts"},
		{Name: "HYDRA_LAUNCHER_SSH_LIMIT", Advice: "the parameter plm_ssh_num_concurrent limits the logins"},
		{Name: "HYDRA_LAUNCHER_SSH_LIMIT_TIME", Advice: "the parameter plm_ssh_num_concurrent limits the logins"},
		{Name: "HYDRA_USE_STRACE", Advice: "use --launch-agent"},
		{Name: "HYDRA_USE_VALGRIND", Advice: "use --launch-agent"},
		{Name: "HYDRA_USE_DDD", Advice: "use --launch-agent"},
		{Name: "MPIEXEC_TIMEOUT_SIGNAL", Advice: noTimeoutSignal},
	},
}

// Intel is Intel MPI's mpiexec, which began as Hydra.
var Intel = Personality{
	Names:    []string{"intel", "impi"},
	Launcher: "the mpiexec of the Intel(R) MPI Library",
	Spellings: []string{
		"bootstrap", "bootstrap-exec", "bootstrap-exec-args", "perhost", "grr", "rr", "print-rank-map", "hosts-group",
		"gwdir", "silent-abort", "prepend-timestamp",
	},
	Deals:            true,
	DealsByCores:     true,
	PinsToDomains:    true,
	SharesWorkDir:    true,
	AllowUnfinalized: true,
	OutliveExits:     true,
	RankPrefix:       "[%r] ",
	RankDefaults:     hydraRankDefaults,
	Variables: []Variable{
		{Name: "I_MPI_HYDRA_HOST_FILE", Option: "f"},
		{Name: "I_MPI_HYDRA_HOSTS_GROUP", Option: "hosts-group"},
		{Name: "HYDRA_PPN", Option: "ppn"},
		{Name: "I_MPI_PERHOST", Option: "ppn"},
		{Name: "HYDRA_LAUNCHER", Option: "launcher"},
		{Name: "I_MPI_HYDRA_BOOTSTRAP", Option: "launcher"},
		{Name: "HYDRA_LAUNCHER_EXEC", Option: "launcher-exec"},
		{Name: "I_MPI_HYDRA_BOOTSTRAP_EXEC", Option: "launcher-exec"},
		{Name: "I_MPI_HYDRA_BOOTSTRAP_EXEC_EXTRA_ARGS", Option: "bootstrap-exec-args"},
		{Name: "I_MPI_HYDRA_RMK", Option: "rmk"},
		{Name: "I_MPI_HYDRA_IFACE", Option: "iface"},
		{Name: "I_MPI_HYDRA_DEBUG", Option: "verbose"},
		{Name: "I_MPI_HYDRA_ENV", Option: "fwd-environment"},
		{Name: "I_MPI_MPIEXEC_TIMEOUT", Option: "timeout"},
		{Name: "I_MPI_JOB_TIMEOUT", Option: "timeout"},
		{Name: "I_MPI_JOB_STARTUP_TIMEOUT", Option: "spawn-timeout"},
		{Name: "I_MPI_FAULT_CONTINUE", Option: "enable-recovery"},
		{Name: "MPIEXEC_PORT_RANGE", Option: "port-range"},
		{Name: "I_MPI_PORT_RANGE", Option: "port-range"},

		{Name: "I_MPI_HYDRA_BRANCH_COUNT", Advice: "the parameter rml_base_radix sets the tree's width"},
		{Name: "I_MPI_HYDRA_NAMESERVER", Advice: oneNameServer},
		{Name: "I_MPI_JOB_TIMEOUT_SIGNAL", Advice: noTimeoutSignal},
		{Name: "MPIEXEC_TIMEOUT_SIGNAL", Advice: noTimeoutSignal},
		{Name: "I_MPI_JOB_ABORT_SIGNAL", Advice: noTimeoutSignal},
		{Name: "I_MPI_GTOOL", Advice: "put the tool before the program"},
		{Name: "I_MPI_PIN_CELL", Advice: "use I_MPI_PIN_DOMAIN=core, or 1 for a thread"},
		{Name: "I_MPI_BIND_NUMA", Advice: "use -membind"},
		{Name: "I_MPI_HBW_POLICY", Advice: "use -membind"},
		{Name: "I_MPI_OFFLOAD_DEVICES", Advice: "use --map-by device=gpu"},
		{Name: "I_MPI_OFFLOAD_CELL_LIST", Advice: "use --map-by device=gpu"},
	},
}

var hydraRankDefaults = []string{"GFORTRAN_UNBUFFERED_PRECONNECTED=y"}

const (
	noTimeoutSignal = "ranks get SIGTERM, and SIGKILL after --grace"
	oneNameServer   = "jobs that share published names run in one DVM; see prte"
)
