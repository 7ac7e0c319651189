package personality

// Hydra is the mpiexec of MPICH and MVAPICH.
var Hydra = Personality{
	Names:    []string{"hydra", "mpich"},
	Launcher: "HYDRA, the mpiexec of MPICH",
	Spellings: []string{
		"f", "hosts", "ppn", "genv", "env", "genvall", "envall", "genvnone", "envnone", "genvlist", "envlist",
		"configfile", "prepend-rank", "prepend-pattern", "outfile-pattern", "errfile-pattern", "launcher-exec", "rmk",
		"usize", "membind", "iface", "disable-auto-cleanup", "print-all-exitcodes",
	},
}

// Intel is Intel MPI's mpiexec, which began as Hydra.
var Intel = Personality{
	Names:     []string{"intel", "impi"},
	Launcher:  "the mpiexec of the Intel(R) MPI Library",
	Spellings: []string{"bootstrap", "bootstrap-exec", "bootstrap-exec-args", "perhost", "grr", "rr", "print-rank-map"},
}
