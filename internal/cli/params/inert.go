package params

import (
	"path"
	"strings"
)

// An Inert is a group of parameters, of PRRTE's or of ORTE's, that change nothing here.
type Inert struct {
	// Names are separated by spaces, and may hold "*".
	Names string
	// Usual lists the values that ask for what is so anyway, and earn no warning. 0 and 1
	// stand for every spelling of false and true, and "*" for any value.
	Usual  string
	Reason string
}

// Inerts lists the parameters that are known but have no effect.
var Inerts = []Inert{
	{"prte_keep_fqdn_hostnames", "1", "node names are always kept as written"},
	{"prte_strip_prefix prte_retain_aliases prte_hostname_alias_index prte_show_resolved_nodenames", "0",
		"node names are always kept as written"},
	{"prte_do_not_resolve", "1", "a node's name goes to the launcher as written"},
	{"prte_hetero_nodes prte_uniform_nodes", "*", "every node reports its own topology, and equal ones travel once"},
	{"prte_allocation_required", "0", "a job runs without an allocation too; to insist on one, name it with plm"},
	{"prte_set_default_slots_override", "0", "a stated count always holds; give the counts with --host NAME:N"},
	{"prte_no_vm state_novm_select", "0", "every node gets a daemon; name only the nodes that the job needs"},
	{"prte_soft_locations", "0", "named hosts are always binding; leave out --host to use any"},
	{"prte_elastic_mode", "1", "a DVM can always grow and shrink"},
	{"prte_persistent prte_bootstrap", "0", "prte is the DVM that persists, and --key-file admits a site's daemons"},

	{"routed", "radix", "daemons always form a tree; rml_base_radix sets its width, and routed=direct flattens it"},
	{"oob rml prte_mgmt_transports prte_coll_transports", "tcp oob ^ud ^usock ^ofi",
		"daemons talk through their ssh connections or over TLS"},
	{"prte_disable_ipv?_family oob_tcp_disable_ipv?_family", "0", "choose the addresses with prte_if_include"},
	{"prte_net_private_ipv4", "", "choose the addresses with prte_if_include"},
	{"prte_fwd_mpirun_port", "0", "choose the ports with prte_static_ipv4_ports"},
	{"oob_tcp_keepalive_* prte_keepalive_*", "",
		"links have heartbeats; prte_link_timeout sets how long one may be silent"},
	{"oob_tcp_peer_* oob_tcp_retry_delay oob_tcp_max_recon_attempts prte_peer_* prte_retry_* prte_max_recon_attempts " +
		"prte_connect_max_time rml_base_max_retries", "",
		"prte_startup_timeout and --wait-for-hosts set how long a daemon is waited for"},
	{"oob_tcp_rcvbuf oob_tcp_sndbuf prte_rcvbuf prte_sndbuf prte_max_msg_size relm_base_cache_* iof_base_output_limit",
		"0", "links and output have flow control of their own; leave it out"},

	{"plm_ssh_assume_same_shell prte_assume_same_shell", "1", "the remote command does not depend on the login shell"},
	{"plm_ssh_pass_environ_mca_params", "1", "daemons get their settings from the controller"},
	{"prte_leave_session_attached", "1", "what daemons print is always shown"},
	{"plm_ssh_delay", "0", "plm_ssh_num_concurrent limits the logins that are under way at once"},
	{"plm_ssh_force_ssh plm_ssh_force_rsh plm_ssh_disable_qrsh plm_ssh_disable_tmrsh", "0",
		"to use ssh under a resource manager, set plm=ssh"},
	{"plm_ssh_disable_llspawn", "*", "LoadLeveler's llspawn is never used"},
	{"plm_ssh_daemonize_*", "0", "daemons stay under the command that started them; leave it out"},
	{"plm_slurm_warning plm_tm_want_path_check prte_silence_shared_fs schizo_*_warn_deprecations " +
		"prte_suppress_override_warning", "*", "there is no such warning"},
	{"plm_pals_aprun plm_alps_*", "", "the launch command is found on PATH, and plm_pals_args adds to it"},
	{"plm_*_priority", "", "choose the launcher with plm"},
	{"ras_*_priority", "", "choose the resource manager with ras"},
	{"ras_base_multiplier", "1", "for made-up nodes, use --launcher local or --do-not-launch with --host"},
	{"ras_simulator_* ras_testrm_*", "", "for made-up nodes, use --do-not-launch with --host and --topology"},
	{"ras_slurm_use_entire_allocation ras_pbs_smp", "0", "to use more than the manager's slots, add --oversubscribe"},
	{"ras_lsf_skip_affinity_file", "0", "--bind-to overrules the manager's binding"},
	{"ras_slurm_* ras_flux_* ras_pmix_* ras_gridengine_show_jobid", "0",
		"the allocation is read from the environment; -v says which, and prtectl adds nodes"},

	{"rmaps rmaps_*_priority", "", "choose the mapping with --map-by"},
	{"rmaps_dist_device", "", "use --map-by device=NAME"},
	{"rmaps_rank_file_physical", "0", "a rankfile's indexes are logical; --display cpus shows them"},
	{"rmaps_resilient_*", "", "a failed rank restarts on its own node; see --max-restarts"},
	{"hwloc_base_mem_alloc_policy hwloc_default_mem_alloc_policy", "none", "put numactl before the program"},
	{"hwloc_base_mem_bind_failure_action hwloc_default_mem_bind_failure_action", "silent warn",
		"put numactl before the program"},
	{"prte_daemon_cores prte_progress_thread_cpus prte_bind_progress_thread_reqd", "0",
		"daemons are not bound; keep ranks off a core with --cpu-list"},
	{"odls_base_scatter_cpusets", "0", "choose the CPUs with --map-by and --bind-to"},

	{"odls_base_sigkill_timeout", "", "use --grace SECONDS"},
	{"odls_base_signal_direct_children_only", "0", "a signal goes to the rank's whole process group; leave it out"},
	{"prte_set_max_sys_limits", "0", "set limits with ulimit, before the command or in --exec-agent"},
	{"prte_no_session_dirs", "", "choose where session folders go with prte_tmpdir_base"},
	{"prte_top_session_dir prte_jobfam_session_dir", "", "choose where session folders go with prte_tmpdir_base"},
	{"filem_raw_flatten_directory_trees", "0", "preloaded files keep their relative paths; name them without folders"},
	{"prte_map_stddiag_to_stderr", "1", "the library's messages go to standard error"},
	{"prte_map_stddiag_to_stdout", "0", "use --merge-stderr-to-stdout"},
	{"prte_base_user_debugger prte_debugger_*", "0",
		"the runtime runs no debugger; see --stop-on-exec and --get-stack-traces"},
	{"prte_timeout_for_stack_trace", "0", "stacks are waited for about ten seconds, and silent nodes are named"},
	{"prte_enable_instant_on_support", "0", "set the library's pmix_base_async_modex"},
	{"prte_signal prte_stacktrace_output prte_report_silent_errors prte_progress_thread_debug plm_pals_debug", "0",
		"for diagnostics use -v or --debug-daemons"},
	{"pmix_system_server pmix_system_controller pmix_session_server pmix_tool_support pmix_no_foreign_tools " +
		"pmix_remote_connections pmix_wait_for_server ess_tool_*", "0",
		"tools reach a DVM of their own user with --dvm, and --wait-to-connect waits for one"},
	{"schizo schizo_proxy schizo_base_*", "ompi ^orte", "use --personality"},
	{"errmgr ess filem grpcomm iof odls regx relm rtc snapc sstore state errmgr_* grpcomm_* regx_* rtc_* snapc_* " +
		"sstore_* odls_base_cutoff odls_base_*_threads odls_base_fork_publish_delay odls_default_maxfd rml_base_dead_dmns " +
		"state_base_check_fds prte_num_worker_threads prte_stat_history_size prte_hostname_cutoff prte_node_regex " +
		"prte_daemon_fail* prte_daemon_spin pmix_allow_client_clones pmix_generate_distances pmix_hwloc_shared_memory " +
		"pmix_lazy_procdata pmix_require_pid_match", "",
		"it tunes another launcher's inner workings; leave it out"},
	{"prte_param_files prte_override_param_file", "", "name files of parameters with --tune"},
}

// libraryNames are in the runtime's frameworks, but are read by Open MPI's library, or set
// for it by a launcher. They belong to the ranks.
const libraryNames = "orte_base_help_aggregate orte_create_session_dirs orte_precondition_transports orte_ess_* " +
	"orte_launch orte_app_num orte_num_nodes orte_num_restarts orte_bound_at_launch orte_base_applied_binding " +
	"orte_*_uri orte_cpu_* ess_base_* ess_singleton_*"

// matches reports whether one of the patterns, which spaces separate, matches name.
func matches(patterns, name string) bool {
	for pattern := range strings.SplitSeq(patterns, " ") {
		if pattern == name {
			return true
		}
		if strings.ContainsAny(pattern, "*?") {
			if ok, _ := path.Match(pattern, name); ok {
				return true
			}
		}
	}
	return false
}

// isUsual reports whether a value asks for what is so anyway.
func (i *Inert) isUsual(text string) bool {
	if on, err := ParseBool(text); err == nil && on {
		text = "1"
	} else if err == nil {
		text = "0"
	}
	return text == "" || i.Usual == "*" || hasWord(i.Usual, text)
}
