// Command pterm ends a DVM.
package main

import (
	"os"

	"github.com/goprte/goprte/internal/cli/pterm"
)

func main() { os.Exit(pterm.Main(os.Args[1:])) }
