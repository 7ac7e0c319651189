package batchvars

// DescribesPALSTask reports whether a variable is about the one task that PALS started on
// a node, or leads to PALS's own account of that launch. That task is the daemon, so for
// a rank the variable is false whoever set it.
func DescribesPALSTask(name string) bool {
	return Match(name, "PALS_RANKID", "PALS_LOCAL_*", "PALS_DEPTH", "PALS_APINFO", "PALS_SPOOL_DIR", "PALS_FD",
		"PALS_PMI", "ALPS_APP_PE", "ALPS_APP_DEPTH",
		"PMI_CONTROL_*", "PMI_SHARED_SECRET", "PMI_LOCAL_RANK", "PMI_LOCAL_SIZE", "PMI_UNIVERSE_SIZE")
}
