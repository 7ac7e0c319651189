package controller

import "time"

// LaunchOptions are the parameters of the launchers.
type LaunchOptions struct {
	// SSHAgent is plm_ssh_agent, or nil if it is not set.
	SSHAgent *string
	// SSHArgs is plm_ssh_args, split into words.
	SSHArgs []string
	// SSHConcurrency is plm_ssh_num_concurrent, or zero for the default.
	SSHConcurrency int
	// SSHDir and SSHLibraryPath are plm_ssh_chdir and plm_ssh_pass_libpath.
	SSHDir, SSHLibraryPath string
	// SSHConnectTimeout and SSHCacheDir are plm_ssh_connect_timeout and
	// plm_ssh_cache_dir.
	SSHConnectTimeout time.Duration
	SSHCacheDir       string
	// WaitForHosts is how long to keep trying hosts that are still coming up.
	WaitForHosts time.Duration
	// SlurmArgs holds every value of plm_slurm_args by its source, since Slurm
	// injects one into the environment that must displace no other.
	SlurmArgs ArgSources
	// ManagerArgs is plm_NAME_args for the other managers, by launcher name.
	ManagerArgs map[string]string
}

// ArgSources holds a parameter's unsplit value from each of its sources.
type ArgSources struct{ CommandLine, Environment, File string }
