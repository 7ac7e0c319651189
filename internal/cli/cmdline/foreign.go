package cmdline

// foreignOptions are those of Hydra, Intel MPI and older Open MPI that have no
// counterpart here. They are listed so that a script's author learns what to do.
var foreignOptions = []Option{
	{
		Names: []string{"novm"}, Tools: jobs, Refused: true,
		Help: "it tunes another launcher's inner workings; leave it out",
	},
	{Names: []string{"rankmap", "order-nodes"}, Tools: jobs, Refused: true, whole: true,
		Help: "list the hosts in the order wanted, once for each rank, in a file for -machinefile"},
	{Names: []string{"mem", "mem-per-cpu"}, Tools: jobs, Refused: true, whole: true, Help: "use --mem-per-rank SIZE"},
	{Names: []string{"gpus-per-proc"}, Tools: jobs, Refused: true, whole: true, Help: "use --map-by device=gpu:NDEV=N"},
	{Names: []string{"nameserver"}, Tools: jobs, Refused: true, whole: true,
		Help: "jobs that share published names run in one DVM; see prte"},
	{Names: []string{"pmi-port"}, Tools: jobs, Refused: true, whole: true, Help: "ranks find PMI by PMI_FD; leave it out"},
	{Names: []string{"gdb", "mps", "gtoolfile"}, Tools: jobs, Refused: true, whole: true,
		Help: "Intel's tools are not built in; put the tool before the program"},
	{Names: []string{"enable-x"}, Tools: jobs, Refused: true,
		Help: "X11 is not forwarded; give the ranks a display with -x DISPLAY=HOST:0"},
	{Names: []string{"localonly"}, Tools: jobs, Refused: true, Help: "use --host 'localhost:*'"},
	{Names: []string{"loadbalance"}, Tools: jobs, Refused: true, Help: "use --map-by node, or --map-by package:SPAN"},
	{Names: []string{"slot-list"}, Tools: jobs, Refused: true, Help: "use --cpu-list, or a rankfile"},
	{Names: []string{"check_mpi", "check-mpi", "trace", "gtool", "aps"}, Tools: jobs, Refused: true,
		Help: "Intel's tools are not built in; put the tool before the program, or its library in -x LD_PRELOAD=FILE"},
	{Names: []string{"IB", "psm2", "ofi", "prot"}, Tools: jobs, Refused: true,
		Help: "the MPI library chooses its network; set its own variable or parameter with -x or --mca"},
}
