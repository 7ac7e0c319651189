// Command prterun forms a DVM, runs one job or a file of tasks in it, and ends it.
// It also works linked as mpirun or mpiexec.
package main

import (
	"os"

	"github.com/goprte/goprte/internal/cli/prte"
)

func main() { os.Exit(prte.Prterun(os.Args)) }
