// Command prte-info describes this installation.
package main

import (
	"os"

	"github.com/goprte/goprte/internal/cli/prteinfo"
)

func main() { os.Exit(prteinfo.Main("prte-info", os.Args[1:], os.Stdout, os.Stderr)) }
