package params

import (
	"slices"
)

// An Equivalent is a parameter that stands for an option, and yields to it.
type Equivalent struct {
	// Names are its spellings, separated by spaces.
	Names string
	// Option is the option's usual name, without dashes. If it takes no value, the
	// parameter is a switch. So is one with a Value, which the option is then given.
	Option, Value string
	// Unless names other options that overrule the parameter.
	Unless string
}

// Equivalents lists the parameters that stand for options.
var Equivalents = []Equivalent{
	{Names: "prte_enable_recovery state_base_recoverable state_base_notify_errors", Option: "enable-recovery",
		Unless: "disable-recovery with-ft"},
	{Names: "prte_max_restarts state_base_max_restarts", Option: "max-restarts"},
	{Names: "state_base_autorestart", Option: "runtime-options", Value: "autorestart"},
	{Names: "state_base_continuous", Option: "continuous"},
	{Names: "runtime_options rtos", Option: "runtime-options"},
	{Names: "prte_report_child_jobs_separately", Option: "report-child-jobs-separately"},
	{Names: "ess_base_forward_signals ess_hnp_forward_signals", Option: "forward-signals"},
	{Names: "prte_do_not_launch", Option: "do-not-launch"},
	{Names: "mca_base_envar_file_prefix mca_base_param_file_prefix", Option: "tune"},

	{Names: "rmaps_base_n_pernode rmaps_ppr_n_pernode", Option: "N", Unless: "pernode npersocket ppn"},
	{Names: "rmaps_base_pernode rmaps_ppr_pernode", Option: "pernode", Unless: "N npersocket ppn"},
	{Names: "rmaps_base_n_persocket rmaps_ppr_n_persocket", Option: "npersocket", Unless: "N pernode ppn"},
	{Names: "rmaps_base_pattern rmaps_ppr_pattern", Option: "ppr", Unless: "map-by"},
	{Names: "rmaps_base_schedule_policy", Option: "map-by"},
	{Names: "rmaps_base_bynode", Option: "bynode", Unless: "map-by"},
	{Names: "rmaps_base_byslot", Option: "byslot", Unless: "map-by"},
	{Names: "rmaps_base_bycore", Option: "bycore", Unless: "map-by"},
	{Names: "rmaps_base_cpus_per_proc rmaps_base_cpus_per_rank", Option: "cpus-per-proc"},
	{Names: "rmaps_base_no_oversubscribe", Option: "nooversubscribe", Unless: "oversubscribe"},
	{Names: "rmaps_base_no_schedule_local", Option: "nolocal"},
	{Names: "rmaps_base_inherit rmaps_default_inherit", Option: "map-by", Value: ":INHERIT"},
	{Names: "prte_rankfile rmaps_rank_file_path", Option: "rankfile"},
	{Names: "hwloc_base_cpu_list hwloc_base_cpu_set hwloc_base_slot_list hwloc_default_cpu_list", Option: "cpu-set"},
	{Names: "hwloc_base_bind_to_core", Option: "bind-to-core", Unless: "bind-to bind-to-socket bind-to-none"},
	{Names: "hwloc_base_bind_to_socket", Option: "bind-to-socket", Unless: "bind-to bind-to-core bind-to-none"},

	{Names: "output", Option: "output"},
	{Names: "prte_tag_output", Option: "tag-output"},
	{Names: "prte_timestamp_output", Option: "timestamp-output"},
	{Names: "prte_xml_output", Option: "xml"},
	{Names: "prte_xml_file", Option: "xml-file"},
	{Names: "prte_xterm", Option: "xterm"},
	{Names: "prte_output_filename", Option: "output-filename"},
	{Names: "iof_base_redirect_app_stderr_to_stdout", Option: "merge-stderr-to-stdout"},
	{Names: "prte_execute_quiet", Option: "quiet"},

	{Names: "display", Option: "display"},
	{Names: "hwloc_base_report_bindings", Option: "report-bindings"},
	{Names: "rmaps_base_display_map rmaps_base_display_devel_map rmaps_base_display_diffable_map", Option: "display-map"},
	{Names: "rmaps_base_display_topo_with_map", Option: "display-topo"},
	{Names: "prte_display_alloc prte_display_devel_alloc ras_base_display_alloc ras_base_display_devel_alloc",
		Option: "display-allocation"},
	{Names: "prte_report_launch_progress state_base_show_launch_progress", Option: "show-progress"},
	{Names: "prte_output_debugger_proctable", Option: "output-proctable", Value: "-"},
	{Names: "prte_debug", Option: "debug"},
	{Names: "prte_debug_daemons", Option: "debug-daemons"},
	{Names: "prte_debug_daemons_file", Option: "debug-daemons-file"},
	{Names: "prte_report_events", Option: "report-events"},
	{Names: "prte_server pmix_server_uri", Option: "ompi-server"},
}

// A Setting is a value that was given to an Equivalent.
type Setting struct {
	*Equivalent
	// Name is as it was typed. Where is "FILE:LINE: " for one from a file.
	Name, Text, Where string
	Source            Source
}

func (s *Set) putEquivalent(setting Setting) {
	i := slices.IndexFunc(s.settings, func(old Setting) bool { return old.Equivalent == setting.Equivalent })
	switch {
	case i < 0:
		s.settings = append(slices.Clip(s.settings), setting)
	case s.settings[i].Source <= setting.Source:
		s.settings = slices.Concat(s.settings[:i], s.settings[i+1:], []Setting{setting})
	}
}

// TakeSetting removes and returns the strongest Setting, if there is any left to act on.
func (s *Set) TakeSetting() (strongest Setting, ok bool) {
	at := 0
	for i, setting := range s.settings {
		if !ok || setting.Source > strongest.Source {
			strongest, at, ok = setting, i, true
		}
	}
	if ok {
		s.settings = slices.Concat(s.settings[:at], s.settings[at+1:])
	}
	return strongest, ok
}
