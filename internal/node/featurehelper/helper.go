// Package featurehelper is the node's side of package features: it runs the site's
// programs that read and set features, and the one that reboots the node.
//
// A helper runs for at most the configuration's ExecTime. Each program finds the
// node's name in PRTE_NODE_NAME. An error is the reason to drain the node.
package featurehelper

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"syscall"

	"github.com/goprte/goprte/internal/proc"
	"github.com/goprte/goprte/internal/resource/features"
)

// Read asks the helpers of a node for its state. conf may be nil. If a helper
// fails, the state holds what the others said.
func Read(ctx context.Context, conf *features.Config, node string) (features.State, error) {
	var state features.State
	if conf = conf.For(node); conf == nil {
		return state, nil
	}
	// A helper that serves several features is asked once.
	answers := map[string][]string{}
	var failure error
	ask := func(args ...string) []string {
		key := strings.Join(args, "\x00")
		if _, asked := answers[key]; !asked {
			out, err := run(ctx, conf, node, args)
			if err != nil {
				out = ""
				failure = errors.Join(failure, fmt.Errorf("cannot read features: %w", err))
			}
			answers[key] = strings.Fields(out)
		}
		return answers[key]
	}
	for _, f := range conf.Features {
		if !f.KeyValue {
			state.Available = append(state.Available, f.Name)
			if slices.Contains(ask(f.Helper), f.Name) {
				state.Active = append(state.Active, f.Name)
			}
			continue
		}
		prefix := f.Name + "="
		for _, pair := range ask(f.Helper) {
			if strings.HasPrefix(pair, prefix) {
				state.Available = append(state.Available, pair)
			}
		}
		switch values := ask(f.Helper, f.Name); len(values) {
		case 0:
		case 1:
			state.Active = append(state.Active, prefix+strings.TrimPrefix(values[0], prefix))
		default:
			const text = "cannot read features: %s gave %d values for the key %s, which can have one"
			failure = errors.Join(failure, fmt.Errorf(text,
				f.Helper, len(values), f.Name))
		}
	}
	return state, failure
}

// Set sets features with one call each, and stops at the first that fails.
func Set(ctx context.Context, conf *features.Config, node string, set []string) error {
	for _, name := range set {
		f, found := conf.Find(node, name)
		if !found {
			return fmt.Errorf("cannot set the feature %s: no helper controls it on %s", name, node)
		}
		if _, err := run(ctx, conf, node, []string{f.Helper, name}); err != nil {
			return fmt.Errorf("cannot set the feature %s: %w", name, err)
		}
	}
	return nil
}

// Reboot runs RebootProgram, with the features that were set in
// PRTE_NODE_FEATURES. No error means only that the node may be going down: the
// program may return at once, never, or be killed by the shutdown that it began.
func Reboot(ctx context.Context, conf *features.Config, node string, set []string) error {
	if conf == nil || len(conf.RebootProgram) == 0 {
		return errors.New("cannot reboot: the features file names no RebootProgram")
	}
	// Stopping a slow shutdown halfway would help nobody. BootTime is its bound.
	late := fmt.Errorf("still running after BootTime (%v)", conf.BootTime)
	ctx, cancel := context.WithTimeoutCause(ctx, conf.BootTime, late)
	defer cancel()
	_, err := proc.Run(ctx, &proc.Command{
		Args: conf.RebootProgram, Outlive: true,
		Env: environ(nodeVar+node, "PRTE_NODE_FEATURES="+strings.Join(set, ",")),
	})
	var exit *proc.ExitError
	killed := errors.As(err, &exit) && (exit.Status.Signal == syscall.SIGTERM || exit.Status.Signal == syscall.SIGKILL)
	if err == nil || killed {
		return nil
	}
	return fmt.Errorf("cannot reboot: %w", err)
}

const nodeVar = "PRTE_NODE_NAME="

func run(ctx context.Context, conf *features.Config, node string, args []string) (string, error) {
	late := fmt.Errorf("still running after ExecTime (%v)", conf.ExecTime)
	ctx, cancel := context.WithTimeoutCause(ctx, conf.ExecTime, late)
	defer cancel()
	out, err := proc.Run(ctx, &proc.Command{Args: args, Env: environ(nodeVar + node)})
	return string(out), err
}

// environ is the daemon's environment with vars in place of its PRTE_ ones.
func environ(vars ...string) []string {
	return append(slices.DeleteFunc(os.Environ(), func(v string) bool { return strings.HasPrefix(v, "PRTE_") }), vars...)
}
