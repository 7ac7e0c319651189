package client_test

import (
	"context"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/goprte/goprte/client"
)

// dvm names the DVM that the examples use. It has the nodes a and b.
var dvm string

// TestMain starts that DVM, as a user would:
//
//	prte --daemonize --launcher local --host a:2,b:2 --report-pid FILE
func TestMain(m *testing.M) {
	dir, err := os.MkdirTemp("", "client")
	check(err)
	build := exec.Command("go", "build", "-o", dir, "../cmd/prte")
	build.Env = append(os.Environ(), "CGO_ENABLED=0")
	build.Stderr = os.Stderr
	check(build.Run())
	dvm = "pid:file:" + filepath.Join(dir, "pid")
	check(exec.Command(filepath.Join(dir, "prte"), "--daemonize", "--launcher", "local", "--prtemca", "ras", "none",
		"--host", "a:2,b:2", "--report-pid", filepath.Join(dir, "pid")).Run())

	status := m.Run()
	c, err := client.Dial(context.Background(), dvm)
	check(err)
	check(c.Shutdown(context.Background()))
	check(os.RemoveAll(dir))
	os.Exit(status)
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

// Run a job, and show its output.
func Example() {
	ctx := context.Background()
	c, err := client.Dial(ctx, dvm) // "" finds the user's only DVM.
	check(err)
	defer c.Close()

	spec, err := client.NewSpec("echo", "hello")
	check(err)
	spec.Apps[0].Procs = 3
	job, err := c.Spawn(ctx, spec)
	check(err)
	result, err := job.Wait(ctx, os.Stdout, os.Stderr)
	check(err)
	fmt.Println("status", result.Exit, "on", result.Nodes)
	// Output:
	// hello
	// hello
	// hello
	// status 0 on [a b]
}

// Follow a job's events, and learn why it failed.
func ExampleJob_Next() {
	ctx := context.Background()
	c, err := client.Dial(ctx, dvm)
	check(err)
	defer c.Close()

	job, err := c.Spawn(ctx, &client.Spec{Apps: []client.App{{Command: []string{"no-such-program"}, Procs: 1}}})
	check(err)
	for {
		update, err := job.Next(ctx)
		check(err)
		if update.Event != nil {
			fmt.Println(update.Event.Type)
		}
		if update.Result != nil {
			fmt.Println(update.Result.Exit, update.Result.Err.Code)
			return
		}
	}
	// Output:
	// failed_to_launch
	// job_ended
	// 127 cannot_start
}

// Run many jobs of one rank, as the slots come free.
func ExampleClient_RunTasks() {
	c, err := client.Dial(context.Background(), dvm)
	check(err)
	defer c.Close()

	tasks := func(yield func(*client.Task, error) bool) {
		for _, input := range []string{"1", "2", "3"} {
			if !yield(client.NewTask("test", input, "-lt", "3")) {
				return
			}
		}
	}
	progress, err := c.RunTasks(tasks, client.TaskOptions{}).Wait()
	check(err)
	fmt.Println(progress.Succeeded, "succeeded and", progress.Failed, "failed")
	// Output: 2 succeeded and 1 failed
}

// Bring a node in for a reservation, run there, and give it back.
func ExampleClient_Reserve() {
	ctx := context.Background()
	c, err := client.Dial(ctx, dvm)
	check(err)
	defer c.Close()

	reservation, err := c.Reserve(ctx, client.Claim{Hosts: client.Hosts{Lists: []string{"c:1"}}})
	check(err)
	target := client.Target{ID: reservation.ID}
	job, err := c.Spawn(ctx, &client.Spec{
		Apps:    []client.App{{Command: []string{"printenv", "PRTE_NODE_NAME"}}},
		Targets: []client.Target{target},
	})
	check(err)
	_, err = job.Wait(ctx, os.Stdout, os.Stderr)
	check(err)
	check(c.Release(ctx, target))
	// Output: c
}

// Add a node, and remove it again.
func ExampleClient_Grow() {
	ctx := context.Background()
	c, err := client.Dial(ctx, dvm)
	check(err)
	defer c.Close()

	hosts := client.Hosts{Lists: []string{"d:4"}}
	change, err := c.Grow(ctx, client.Change{Hosts: hosts})
	check(err)              // It was accepted,
	check(change.Wait(ctx)) // and now it is done.
	status, err := c.Status(ctx)
	check(err)
	fmt.Println(status.Slots, "slots")

	change, err = c.Shrink(ctx, hosts)
	check(err)
	check(change.Wait(ctx))
	// Output: 8 slots
}
