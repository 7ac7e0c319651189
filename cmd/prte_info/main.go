// Command prte_info describes this installation, under the name that PRRTE 3 has for prte-info.
package main

import (
	"os"

	"github.com/goprte/goprte/internal/cli/prteinfo"
)

func main() { os.Exit(prteinfo.Main("prte_info", os.Args[1:], os.Stdout, os.Stderr)) }
