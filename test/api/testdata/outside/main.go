// Outside uses package client from another module, which cannot import internal/.
package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"

	"github.com/goprte/goprte/client"
)

func main() {
	ctx := context.Background()
	c, err := client.Dial(ctx, os.Getenv("PRTE_DVM"))
	check(err)
	defer c.Close()

	nodes, err := c.Nodes(ctx)
	check(err)
	for _, node := range nodes {
		if node.State == client.NodeUp && node.Slots > 0 {
			fmt.Println(node.Name, "is up")
		}
	}

	spec, err := client.NewSpec("printenv", "GREETING")
	check(err)
	app := &spec.Apps[0]
	app.Env = append(app.Env, client.EnvEdit{Op: client.EnvPrepend, Name: "GREETING", Value: "hello", Separator: " "})
	job, err := c.Spawn(ctx, spec)
	check(err)
	_, err = job.Wait(ctx, os.Stdout, os.Stderr)
	check(err)

	_, err = c.Reserve(ctx, client.Claim{Nodes: 9, Inherit: client.InheritNone})
	if refusal, ok := errors.AsType[*client.Error](err); ok {
		fmt.Println(refusal.Code)
	}
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}
