package controller

import (
	"cmp"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/vmihailenco/msgpack/v5"

	"github.com/goprte/goprte/client"
	"github.com/goprte/goprte/internal/api"
	"github.com/goprte/goprte/internal/launch/registry"
	"github.com/goprte/goprte/internal/resource/features"
	"github.com/goprte/goprte/internal/resource/place"
	"github.com/goprte/goprte/internal/resource/topo"
	"github.com/goprte/goprte/internal/textfile"
	"github.com/goprte/goprte/internal/transport/role"
	"github.com/goprte/goprte/internal/transport/secure"
	"github.com/goprte/goprte/internal/transport/wire"
	"github.com/goprte/goprte/ras"
	"github.com/goprte/goprte/state"
)

// Defaults for the zero values of a Config.
const (
	defaultRadix          = 64
	defaultLinkTimeout    = 10 * time.Second
	defaultLaunchTimeout  = time.Minute
	defaultControllerWait = 10 * time.Minute
)

// A setup reads a Config and the world around it into the state machine's own.
type setup struct {
	Config
	host  string
	state state.Config

	allocation *ras.Allocation
	// enclosing is the connection to the DVM of the job that this one runs within.
	enclosing *client.Client
	// launcher is the chosen one's name. secret, key and ports are set if daemons dial.
	launcher string
	secret   string
	key      *secure.Key
	ports    string
}

func usage(err error) error {
	if err == nil {
		return nil
	}
	return api.Errorf(api.CodeInvalid, "%v", err)
}

func (s *setup) read() error {
	s.state.Settings = &wire.Settings{
		DVM: s.state.Status.Name, Purpose: s.Purpose, LaunchAgent: s.LaunchAgent,
		Include: s.Network.Include, Exclude: s.Network.Exclude, Ports: s.Network.Ports,
		LinkTimeout: cmp.Or(s.LinkTimeout, defaultLinkTimeout),
		SysfsRoot:   s.SysfsRoot, TmpDir: s.RemoteTmpDir, Debug: s.DebugDaemons, ClaimScope: s.ClaimScope,
		TopologyFile: s.TopologyFile, Broadcast: s.Broadcast,
	}
	if s.Journal != "" {
		s.state.Settings.ControllerWait = cmp.Or(s.ControllerWait, defaultControllerWait)
	}
	s.state.Radix = cmp.Or(s.Radix, defaultRadix)
	s.state.LaunchTimeout = cmp.Or(s.LaunchTimeout, defaultLaunchTimeout) + s.SSH.WaitForHosts
	s.state.Rejoin = s.Rejoin
	s.state.ExecAgent = s.ExecAgent
	s.state.Env = s.Env
	s.state.OwnEnv = os.Environ()
	s.state.ClaimCores = !s.NoClaims
	s.state.FirstJob = s.FirstJob
	for _, step := range []func() error{s.readPolicies, s.readFeatures, s.readPool, s.chooseLauncher} {
		if err := step(); err != nil {
			return err
		}
	}
	s.state.Settings.NeedsDevices = s.Devices || s.state.Policy.NeedsDevices() || s.state.Resources != nil
	return nil
}

func (s *setup) close() {
	if s.enclosing != nil {
		s.enclosing.Close()
	}
}

func (s *setup) readPolicies() (err error) {
	var file []byte
	name := place.MapFileName(s.MapBy)
	if name != "" {
		if file, err = textfile.Read(name); err != nil {
			return usage(err)
		}
	}
	if s.state.Policy, err = place.ParsePolicy(s.MapBy, s.RankBy, s.BindTo, name, file); err != nil {
		return usage(err)
	}
	level := topo.Core
	switch word := strings.ToLower(s.DefaultSlots); word {
	case "", "cores":
		return nil
	case "hwthreads":
		level = topo.Thread
	case "packages", "sockets":
		level = topo.Package
	case "numas":
		level = topo.NUMA
	default:
		count, err := strconv.Atoi(word)
		if err != nil || count < 1 {
			return api.Errorf(api.CodeInvalid,
				"prte_set_default_slots is %q; use cores, hwthreads, packages, numas or a number", s.DefaultSlots)
		}
		s.state.DefaultSlots = count
		return nil
	}
	s.state.SlotLevel = &level
	return nil
}

func (s *setup) readFeatures() error {
	if s.Features.Name == "" {
		return nil
	}
	name, err := filepath.Abs(s.Features.Name)
	if err == nil {
		s.state.Settings.Features, err = features.Parse(name, s.Features.Data, textfile.Read)
	}
	s.state.User = features.User{Name: userName(), UID: os.Geteuid()}
	return usage(err)
}

// followManager takes from the allocation how ranks are to be bound, unless the
// user's defaults say.
func (s *setup) followManager() {
	if s.allocation == nil || s.BindTo != "" || s.MapBy != "" && !strings.HasPrefix(s.MapBy, ":") {
		return
	}
	s.state.Pins = s.allocation.Affinity
	if n := s.allocation.CPUsPerTask; n > 1 {
		policy := s.state.Policy.ForTasks(n, s.allocation.ThreadsPerCore)
		s.state.Suggested = &policy
	} else if s.allocation.UnevenTasks {
		policy := s.state.Policy.Unbound()
		s.state.Suggested = &policy
	}
}

// launchesHere reports whether the manager starts a daemon on the controller's own node.
// Slurm gives some things only to a step, such as the credentials for a network. A
// singleton is running already, and what it spawns on its node has to share its daemon.
func (s *setup) launchesHere() bool {
	switch {
	case s.allocation == nil || s.Singleton:
		return false
	case s.LaunchHere != nil:
		return *s.LaunchHere
	}
	return s.launcher == "slurm" && len(s.allocation.Nodes) > 1
}

func (s *setup) chooseLauncher() (err error) {
	var why string
	switch {
	case s.DoNotLaunch:
		s.state.Mode = state.OnPaper
		s.state.Status.Launcher = "none"
		return nil
	case s.KeyFile != "":
		s.state.Mode = state.BySite
		s.launcher = "site"
		why = "a key file was given"
		if s.secret, err = secure.ReadSecret(s.KeyFile); err != nil {
			return usage(err)
		}
	case s.enclosing != nil:
		s.launcher = "inherited"
		why = "this process was started by a rank of job " + os.Getenv(api.JobVar)
	default:
		if s.launcher, why, err = registry.Choose(os.Getenv, s.Launcher, s.allocation); err != nil {
			return usage(err)
		}
		s.warnOfSSH(why)
	}
	s.Log.Info("launcher " + s.launcher + ": " + why)
	s.state.Status.Launcher = s.launcher
	if s.launcher == "ssh" || s.launcher == "local" || s.launcher == registry.Isolated {
		return s.useLogin()
	}

	s.ports = s.Network.Ports
	if s.state.Mode == state.BySite {
		s.state.Settings.Starter = wire.BySite
		s.ports = cmp.Or(s.ports, strconv.Itoa(role.DefaultPort))
	} else {
		s.state.Settings.Starter = wire.ByManager
		s.state.LaunchLocal = s.launchesHere()
		s.secret = secure.NewSecret()
	}
	s.key, err = secure.NewKey(s.secret)
	return err
}

// warnOfSSH speaks up if a batch job's other nodes are to be reached behind its manager's back.
func (s *setup) warnOfSSH(why string) {
	remote := slices.ContainsFunc(s.state.Nodes, func(n ras.Node) bool { return !n.Local && !n.Inactive })
	if s.launcher == "ssh" && remote && registry.Lacks(os.Getenv, s.Launcher, s.allocation) {
		s.Log.Warn("using ssh, whose daemons the manager neither accounts for nor ends: " + why +
			"; put its command on PATH, or choose ssh with --launcher ssh")
	}
}

func (s *setup) useLogin() (err error) {
	s.state.Settings.Starter = wire.BySSH
	if s.launcher == "local" {
		s.state.Settings.Starter = wire.ByFork
	}
	if s.launcher == registry.Isolated {
		return nil
	}
	if s.allocation != nil && s.LaunchHere != nil && *s.LaunchHere {
		s.Log.Warn("ras_base_launch_orted_on_hn has no effect: it needs a resource manager's launcher, not " + s.launcher)
	}
	if s.NoTreeSpawn {
		s.state.Radix = math.MaxInt
	}
	if s.launcher == "ssh" && strings.TrimSpace(s.SSH.Agent) == "" {
		return api.Errorf(api.CodeInvalid,
			"plm_ssh_agent is empty; name a remote shell such as ssh, or leave the parameter out")
	}
	s.state.LaunchTimeout = max(s.state.LaunchTimeout, 2*s.SSH.ConnectTimeout+s.SSH.WaitForHosts)
	s.state.Settings.SSH, err = msgpack.Marshal(s.SSH)
	return err
}

// userName returns the user's login name, or nothing.
func userName() string {
	table, _ := os.ReadFile("/etc/passwd") // The user may be in a directory service instead.
	for line := range strings.Lines(string(table)) {
		if fields := strings.Split(line, ":"); len(fields) > 2 && fields[2] == strconv.Itoa(os.Geteuid()) {
			return fields[0]
		}
	}
	return os.Getenv("USER")
}
