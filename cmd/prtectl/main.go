// Command prtectl looks at and steers a DVM.
package main

import (
	"os"

	"github.com/goprte/goprte/internal/cli/prtectl"
)

func main() { os.Exit(prtectl.Main(os.Args[1:])) }
