// Command prted is the node daemon, for sites that install it or start it
// themselves.
package main

import (
	"os"

	"github.com/goprte/goprte/internal/cli/prte"
)

func main() { os.Exit(prte.Prted(os.Args)) }
