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
	Names:             []string{"ompi4"},
	Launcher:          "the mpirun of Open MPI 4",
	NumberedOutput:    true,
	Spellings:         []string{"debug-devel"},
	OpenMPIParameters: true,
	ScriptTerminal:    true,
}
