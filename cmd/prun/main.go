// Command prun runs a job, or a file of tasks, in a running DVM.
package main

import (
	"os"

	"github.com/goprte/goprte/internal/cli/prun"
)

func main() { os.Exit(prun.Main(os.Args[1:])) }
