package topo

import (
	"context"
	"os"
	"os/exec"
	"slices"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/goprte/goprte/test/need"
)

// The test runs itself again in new network and mount namespaces, where it may pull cables.
func TestALinkThatFailsAndReturns(t *testing.T) {
	const inside = "GOPRTE_TEST_IN_NAMESPACE"
	need.Root(t)
	ip := need.Program(t, "ip")
	if os.Getenv(inside) == "" {
		cmd := exec.Command(os.Args[0], "-test.run=^"+t.Name()+"$")
		cmd.Env = append(os.Environ(), inside+"=1")
		cmd.SysProcAttr = &syscall.SysProcAttr{Unshareflags: unix.CLONE_NEWNET | unix.CLONE_NEWNS}
		out, err := cmd.CombinedOutput()
		if cmd.Process == nil {
			need.Missing(t, "leave to make namespaces")
		}
		require.NoError(t, err, "%s", out)
		return
	}
	run := func(args ...string) {
		out, err := exec.Command(ip, args...).CombinedOutput()
		require.NoError(t, err, "%s", out)
	}
	require.NoError(t, unix.Mount("sysfs", "/sys", "sysfs", 0, ""))
	run("link", "add", "near", "type", "veth", "peer", "name", "far")
	run("address", "add", "192.0.2.1/24", "dev", "near")

	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	seen := make(chan []Device, 1000)
	done := make(chan error)
	go func() {
		done <- WatchLinks(ctx, func() {
			devices, _ := DiscoverDevices("", "n1")
			seen <- devices
		})
	}()
	await := func(up bool) {
		for {
			select {
			case devices := <-seen:
				expected := func(d Device) bool {
					return d.OSName == "near" && d.Up == up && d.Virtual && d.Endpoint == "192.0.2.1"
				}
				if slices.ContainsFunc(devices, expected) {
					return
				}
			case err := <-done:
				t.Fatalf("the link was never seen with Up=%v: %v", up, err)
			}
		}
	}
	await(false)
	run("link", "set", "near", "up")
	for range 2 {
		run("link", "set", "far", "up")
		await(true)
		run("link", "set", "far", "down")
		await(false)
	}
	cancel()
	require.NoError(t, <-done)
}
