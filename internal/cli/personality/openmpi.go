package personality

// OpenMPI5 is Open MPI 5's mpirun, which is PRRTE with Open MPI's parameters.
var OpenMPI5 = Personality{
	Names:             []string{"ompi", "ompi5"},
	Launcher:          "the mpirun of Open MPI 5",
	OpenMPIParameters: true,
	ScriptTerminal:    true,
}

// OpenMPI4 is the mpirun of Open MPI 4, whose runtime was ORTE.
var OpenMPI4 = Personality{
	Names:    []string{"ompi4"},
	Launcher: "the mpirun of Open MPI 4",
	Spellings: []string{
		"debug-devel", "d", "cartofile", "cf", "debugger", "tv", "display-diffable-map", "do-not-resolve",
		"enable-instant-on-support", "fwd-mpirun-port", "hnp", "index-argv-by-rank", "novm", "ompi-server",
		"report-events", "use-regexp", "xml-file", "bind-to-socket",
	},
	PlaceAsORTE:       true,
	NumberedOutput:    true,
	OpenMPIParameters: true,
	ScriptTerminal:    true,
}
