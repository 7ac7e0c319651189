package doctor

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"

	"golang.org/x/sys/unix"

	"github.com/goprte/goprte/internal/build"
	"github.com/goprte/goprte/internal/transport/dialback"
	"github.com/goprte/goprte/internal/transport/role"
)

// ProbeFlag, as the first argument, gives an executable the probe's role.
const ProbeFlag = "--doctor-probe"

// A probeRequest is the first question to a probe, and facts its answer. The
// second is a list of endpoints, and the answer says which of them it reached.
type probeRequest struct {
	Dir, Program      string
	Path, LibraryPath string
}

type facts struct {
	Results  []result
	MPI      string // empty if unknown
	Endpoint endpoint
}

type stdio struct {
	io.Reader
	io.WriteCloser
}

// Probe is the probe's main, and returns its exit status. args follow ProbeFlag.
func Probe(args []string) int {
	if len(args) == 0 || args[0] != build.ID() {
		fmt.Fprintln(os.Stderr, "this probe is of another build")
		return role.StatusWrongBuild
	}
	if len(args) > 1 && args[1] == role.Callback {
		return probeForManager(args[2:])
	}
	stream, err := dialback.Greet(stdio{Reader: os.Stdin, WriteCloser: os.Stdout}, args[1:])
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		return 1
	}
	return answerQuestions(stream)
}

// answerQuestions serves the doctor until it hangs up, and returns the probe's exit status.
func answerQuestions(stream io.ReadWriter) int {
	var (
		request   probeRequest
		endpoints []endpoint
	)
	questions := json.NewDecoder(stream)
	answers := json.NewEncoder(stream)
	if questions.Decode(&request) != nil {
		return 1
	}
	// The work is on other goroutines so that the end of input ends us even if
	// it hangs. The doctor asks again only when it has had an answer.
	go func() { _ = answers.Encode(examine(request)) }()
	for questions.Decode(&endpoints) == nil {
		go func(endpoints []endpoint) { _ = answers.Encode(reach(endpoints)) }(endpoints)
		endpoints = nil
	}
	return 0
}

func examine(e probeRequest) (f facts) {
	self, _ := os.Executable() // only to show
	var files, memory unix.Rlimit
	_ = unix.Getrlimit(unix.RLIMIT_NOFILE, &files) // neither can fail
	_ = unix.Getrlimit(unix.RLIMIT_MEMLOCK, &memory)
	adapters, _ := filepath.Glob("/sys/class/infiniband/*")
	f.Results = []result{
		passed(CheckArchitecture, runtime.GOOS+"/"+runtime.GOARCH),
		passed(CheckDaemon, "runs from "+filepath.Dir(self)),
		examineDirectory(e.Dir),
		examineDescriptors(files.Max, runtime.NumCPU()),
		examineLockedMemory(memory.Cur, len(adapters) > 0),
	}
	var err error
	if f.Endpoint, err = listen(); err != nil {
		fault := failed(CheckConnections, "cannot listen: "+err.Error(), "Allow TCP servers on the host.")
		f.Results = append(f.Results, fault)
	}
	if e.Program != "" {
		var results []result
		results, f.MPI = examineProgram(e)
		f.Results = append(f.Results, results...)
	}
	return f
}

func examineDirectory(dir string) result {
	if _, err := os.Stat(dir + "/."); err != nil {
		return failed(CheckDirectory, fmt.Sprintf("cannot enter %s: %v", dir, bare(err)),
			"Share or make that folder, or choose another with --wdir.")
	}
	return passed(CheckDirectory, dir)
}

// bare drops the operation and path from an error.
func bare(err error) error {
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		return pathErr.Err
	}
	return err
}

// examineDescriptors allows for a daemon with a rank on every CPU and a full set
// of children. The hard limit counts, since the daemon raises the soft one.
func examineDescriptors(limit uint64, cpus int) result {
	const perRank, besides = 6, 512
	if need := uint64(max(1024, besides+perRank*cpus)); limit < need {
		return failed(CheckDescriptors, fmt.Sprintf("the hard limit is %d, and a full node needs %d", limit, need),
			"Raise nofile in /etc/security/limits.conf, or LimitNOFILE for sshd's service.")
	}
	return passed(CheckDescriptors, fmt.Sprint("up to ", limit))
}

// examineLockedMemory minds a limit only where RDMA would have to pin buffers.
func examineLockedMemory(limit uint64, hasRDMA bool) result {
	switch {
	case limit == unix.RLIM_INFINITY:
		return passed(CheckLockedMemory, "unlimited")
	case hasRDMA && limit < 1<<30:
		return failed(CheckLockedMemory, fmt.Sprintf("%d KiB is too little for the host's RDMA adapter", limit>>10),
			"Set memlock to unlimited in /etc/security/limits.conf, or LimitMEMLOCK for sshd's service.")
	}
	return passed(CheckLockedMemory, fmt.Sprintf("%d KiB", limit>>10))
}
