package cmdline

// foreignOptions are those of Hydra, Intel MPI and older Open MPI that have no
// counterpart here. They are listed so that a script's author learns what to do.
var foreignOptions = []Option{
	{Names: []string{"rmk"}, Tools: jobs, Refused: true,
		Help: "the resource manager is found by itself; --prtemca ras NAME chooses one"},
	{Names: []string{"demux", "localhost", "novm", "disable-x"}, Tools: jobs, Refused: true,
		Help: "it tunes another launcher's inner workings; leave it out"},
	{Names: []string{"enable-x"}, Tools: jobs, Refused: true,
		Help: "X11 is not forwarded; give the ranks a display with -x DISPLAY=HOST:0"},
	{Names: []string{"localonly"}, Tools: jobs, Refused: true, Help: "use --host 'localhost:*'"},
	{Names: []string{"usize"}, Tools: jobs, Refused: true,
		Help: "the universe's size is the number of slots; set those with --host NAME:N"},
	{Names: []string{"print-all-exitcodes"}, Tools: jobs, Refused: true,
		Help: "the first failure is reported; --enable-recovery lets every rank run to its end"},
	{Names: []string{"ordered-output"}, Tools: jobs, Refused: true, Help: "lines always arrive whole; leave it out"},
	{Names: []string{"loadbalance"}, Tools: jobs, Refused: true, Help: "use --map-by node, or --map-by package:SPAN"},
	{Names: []string{"slot-list"}, Tools: jobs, Refused: true, Help: "use --cpu-list, or a rankfile"},
	{Names: []string{"check_mpi", "check-mpi", "trace", "gtool", "aps"}, Tools: jobs, Refused: true,
		Help: "Intel's tools are not built in; put the tool before the program, or its library in -x LD_PRELOAD=FILE"},
	{Names: []string{"IB", "psm2", "ofi", "prot"}, Tools: jobs, Refused: true,
		Help: "the MPI library chooses its network; set its own variable or parameter with -x or --mca"},
}
