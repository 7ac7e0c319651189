package client

import (
	"context"

	"github.com/goprte/goprte/internal/transport/wire"
)

// Stacks says where the ranks of a running job are. Each rank is in one of the results or,
// with AllThreads, in one for each distinct stack that it has. Ranks that have ended, or
// whose nodes have not answered in about ten seconds, have a Note and no Frames. An empty job
// means the only one that runs, and gives CodeInvalid if there are more or none.
func (c *Client) Stacks(ctx context.Context, job string, options StackOptions) ([]Stack, error) {
	_, facts, err := ask[wire.Facts](ctx, c, &wire.ShowStacks{Job: job, Options: options})
	if err != nil {
		return nil, err
	}
	return facts.Stacks, nil
}
