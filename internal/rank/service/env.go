package service

import (
	"cmp"
	"fmt"
	"hash/fnv"
	"strconv"
	"strings"

	"github.com/goprte/goprte/internal/proc"
)

// maxArgv keeps a copy of a long command line from overflowing the environment.
const maxArgv = 4096

// Vars are variables for ranks, each NAME=VALUE.
type Vars struct {
	// Forced say who and where a rank is, and replace any of the same name.
	Forced []string
	// Defaults steer a library, and yield to the user's own.
	Defaults []string
}

// Stale reports whether a variable must not be passed on to ranks, because it
// describes some other launch, or leads a library to some other launcher.
func Stale(name string) bool {
	switch name {
	case "PMI_FD", "PMI_PORT", "PMI_ID", "PMI_RANK", "PMI_SIZE",
		"PMI_SPAWNED", "PMI_JOBID", "PMI_HOSTNAME", "PMI_SUBVERSION",
		"PMIX_NAMESPACE", "PMIX_RANK", "PMIX_ID", "PMIX_SERVER_TMPDIR", "PMIX_SYSTEM_TMPDIR", "PMIX_KEEPALIVE_PIPE",
		"PMIX_LAUNCHER_RNDZ_URI", "PMIX_LAUNCHER_RNDZ_FILE", "PMIX_SERVER_NSPACE", "PMIX_SERVER_RANK",
		"I_MPI_PMI_LIBRARY", "OMPI_PARENT_PORT", "OMPI_FILE_LOCATION",
		"OMPI_MCA_ess", "OMPI_MCA_orte_hnp_uri", "OMPI_MCA_orte_local_daemon_uri", "OMPI_MCA_orte_launch":
		return true
	}
	return strings.HasPrefix(name, "PMIX_SERVER_URI") || strings.HasPrefix(name, "PMIX_DSTORE_") ||
		strings.HasPrefix(name, "OMPI_MCA_ess_base_")
}

func variable(name string, value int) string { return name + "=" + strconv.Itoa(value) }

// Env returns the variables that all of the job's ranks on this node share.
func (j *Job) Env() Vars {
	job := j.job
	size := job.Layout.Size
	local := job.Share().Count()
	var firsts, sizes []string
	first := 0
	for _, app := range job.Spec.Apps {
		firsts = append(firsts, strconv.Itoa(first))
		sizes = append(sizes, strconv.Itoa(app.Procs))
		first += app.Procs
	}
	v := Vars{
		Forced: append(j.server.pmix.Env(),
			"PMIX_NAMESPACE="+job.Namespace, "PRTE_LAUNCHED=1",
			variable("PMI_FD", proc.AsideFd()), variable("PMI_SIZE", size), variable("MPI_LOCALNRANKS", local),
			variable("OMPI_COMM_WORLD_SIZE", size), variable("OMPI_COMM_WORLD_LOCAL_SIZE", local),
			variable("OMPI_WORLD_SIZE", size), variable("OMPI_WORLD_LOCAL_SIZE", local),
			variable("OMPI_UNIVERSE_SIZE", max(job.Universe, size)), variable("OMPI_NUM_APP_CTX", len(sizes)),
			"OMPI_FIRST_RANKS="+strings.Join(firsts, " "), "OMPI_APP_CTX_NUM_PROCS="+strings.Join(sizes, " "),
			variable("OMPI_MCA_num_procs", size), variable("OMPI_MCA_orte_ess_num_procs", size),
		),
		Defaults: []string{
			// Without it Open MPI 4 runs each rank as a job of its own.
			"OMPI_MCA_schizo=^orte",
			// Without it MPICH 5 refuses to choose between the two protocols.
			"MPIR_CVAR_PMI_VERSION=1",
			// Omni-Path needs a key that all ranks that may ever talk share.
			"OMPI_MCA_orte_precondition_transports=" + transportKey(j.server.cfg.DVM),
		},
	}
	if job.Spec.Joined {
		v.Forced = append(v.Forced, "PMI_SPAWNED=1")
	}
	v.Defaults = append(v.Defaults, j.oversubscriptionEnv()...)
	if j.server.sharesHost() {
		// Open MPI 4 names its shared memory by the real host and the local rank.
		if dir, err := j.server.cfg.SessionDir(); err == nil {
			v.Defaults = append(v.Defaults, "OMPI_MCA_btl_vader_backing_directory="+dir)
		}
	}
	if job.ForTorch() {
		torch := j.torchEnv()
		v.Forced = append(v.Forced, torch.Forced...)
		v.Defaults = append(v.Defaults, torch.Defaults...)
	}
	return v
}

// RankEnv returns the rest of a rank's variables, all of them forced.
func (j *Job) RankEnv(rank int) []string {
	job := j.job
	local, _ := job.Share().Local(rank)
	index, _ := job.AppOf(rank)
	app := &job.Spec.Apps[index]
	argv := strings.Join(app.Command[1:], " ")
	env := []string{
		variable("PMIX_RANK", rank), variable("PMI_RANK", rank), variable("MPI_LOCALRANKID", local),
		variable("OMPI_COMM_WORLD_RANK", rank), variable("OMPI_COMM_WORLD_LOCAL_RANK", local),
		variable("OMPI_COMM_WORLD_NODE_RANK", job.Share().FirstNodeRank+local),
		"OMPI_COMMAND=" + app.Command[0], "OMPI_ARGV=" + argv[:min(len(argv), maxArgv)],
		"OMPI_MCA_initial_wdir=" + cmp.Or(app.Dir, job.Spec.Dir),
	}
	if job.ForTorch() {
		env = append(env, torchRankEnv(rank, local)...)
	}
	return env
}

// oversubscriptionEnv makes ranks that wait yield, and not spin, where they outnumber the CPUs or slots.
func (j *Job) oversubscriptionEnv() (env []string) {
	share := j.job.Share()
	ranks := share.Count()
	if share.Oversubscribed { // perhaps by the job that spawned this one
		ranks += share.FirstNodeRank
	}
	t := j.server.cfg.Topology()
	tooFewThreads := t != nil && ranks > t.Threads()
	if tooFewThreads || share.Oversubscribed {
		env = append(env, "OMPI_MCA_mpi_oversubscribe=1")
	}
	if tooFewThreads { // MPICH can only sleep, which is too slow for ranks that have a CPU each
		env = append(env, "MPIR_CVAR_CH4_PROGRESS_THROTTLE=1", "MPIR_CVAR_CH4_PROGRESS_THROTTLE_NO_PROGRESS_COUNT=1")
	}
	return env
}

func hash(s string) uint64 {
	h := fnv.New64a()
	h.Write([]byte(s))
	return h.Sum64()
}

func transportKey(dvm string) string { return fmt.Sprintf("%016x-%016x", hash(dvm), hash(dvm+"@")) }
