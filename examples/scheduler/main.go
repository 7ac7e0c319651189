// Scheduler is a small example of a scheduler built on package client.
//
// It reads one shell command a line from standard input, and runs each on a
// node of its own in a running DVM. It learns which nodes there are, and which
// of them are up, from the inventory's stream, so it follows the DVM as that
// grows, shrinks and drains.
//
//	prte --daemonize --hostfile hosts
//	go run ./examples/scheduler < commands
package main

import (
	"bufio"
	"context"
	"flag"
	"fmt"
	"log"
	"os"
	"strings"

	"github.com/goprte/goprte/client"
)

func main() {
	log.SetFlags(0)
	dvm := flag.String("dvm", "", "which DVM to use, as for prun")
	flag.Parse()

	var commands []string
	lines := bufio.NewScanner(os.Stdin)
	for lines.Scan() {
		if line := strings.TrimSpace(lines.Text()); line != "" {
			commands = append(commands, line)
		}
	}
	if err := lines.Err(); err != nil {
		log.Fatal("scheduler: ", err)
	}
	if err := schedule(context.Background(), *dvm, commands); err != nil {
		log.Fatal("scheduler: ", err)
	}
}

// An ending says that the command on a node has ended.
type ending struct {
	node string
	err  error
}

func schedule(ctx context.Context, dvm string, queue []string) error {
	// Cancelling ends the goroutines below, and closing the client their jobs.
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	c, err := client.Dial(ctx, dvm)
	if err != nil {
		return err
	}
	defer c.Close()
	updates := make(chan *client.ResourceUpdate)
	go func() { cancel(follow(ctx, c, updates)) }()

	nodes := inventory{}
	busy := map[string]bool{}
	endings := make(chan ending, len(queue))
	failed := 0
	for len(queue) > 0 || len(busy) > 0 {
		select {
		case <-ctx.Done():
			return context.Cause(ctx)
		case u := <-updates:
			if err := nodes.apply(u); err != nil {
				return err
			}
		case e := <-endings:
			delete(busy, e.node)
			if e.err != nil {
				log.Printf("scheduler: on %s: %v", e.node, e.err)
				failed++
			}
		}
		for _, node := range nodes.up() {
			if len(queue) > 0 && !busy[node] {
				command := queue[0]
				queue = queue[1:]
				busy[node] = true
				go func() { endings <- ending{node, run(ctx, c, node, command)} }()
			}
		}
	}
	if failed > 0 {
		return fmt.Errorf("%d commands failed", failed)
	}
	return nil
}

// follow passes on the inventory's updates until the stream or ctx ends.
func follow(ctx context.Context, c *client.Client, updates chan<- *client.ResourceUpdate) error {
	stream, err := c.Acquire(ctx)
	if err != nil {
		return err
	}
	defer stream.Close()
	for {
		u, err := stream.Next(ctx)
		if err != nil {
			return fmt.Errorf("lost the inventory: %w", err)
		}
		select {
		case updates <- u:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

func run(ctx context.Context, c *client.Client, node, command string) error {
	spec, err := client.NewSpec("sh", "-c", command)
	if err != nil {
		return err
	}
	spec.Queue = true
	app := &spec.Apps[0]
	app.Procs = 1
	app.BindTo = "none"
	app.Hosts.Lists = []string{node}
	job, err := c.Spawn(ctx, spec)
	if err != nil {
		return err
	}
	defer job.Close()
	result, err := job.Wait(ctx, os.Stdout, os.Stderr)
	if err == nil && result.Err != nil {
		err = fmt.Errorf("%q: %w", command, result.Err)
	}
	return err
}
