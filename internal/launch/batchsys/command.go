package batchsys

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/goprte/goprte/internal/proc"
)

// CommandTimeout is how long a manager's command may take to answer.
const CommandTimeout = 30 * time.Second

// Ask runs a manager's command for at most CommandTimeout, and returns its output. A
// nil env is ours.
func Ask(ctx context.Context, env []string, args ...string) (string, error) {
	ctx, cancel := context.WithTimeoutCause(ctx, CommandTimeout, fmt.Errorf("no answer within %v", CommandTimeout))
	defer cancel()
	out, err := proc.Run(ctx, &proc.Command{Args: args, Env: env})
	return string(out), err
}

// Without removes from env, in place, the variables whose names drop accepts.
func Without(env []string, drop func(name string) bool) []string {
	return slices.DeleteFunc(env, func(variable string) bool {
		name, _, _ := strings.Cut(variable, "=")
		return drop(name)
	})
}
