// Command prte starts a persistent DVM.
package main

import (
	"os"

	"github.com/goprte/goprte/internal/cli/prte"
)

func main() { os.Exit(prte.Prte(os.Args)) }
