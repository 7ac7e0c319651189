package manual

import (
	"fmt"
	"strings"

	"github.com/spf13/pflag"

	"github.com/goprte/goprte/internal/cli/prteinfo"
)

// InfoManPage returns the page of prte-info, which is installed under a name.
func InfoManPage(name, version string) string {
	var r roff
	r.begin(name, prteinfo.Summary, version)
	fmt.Fprintf(&r, ".B %s\n%s\n.SH OPTIONS\n", name, escape("[OPTION]..."))
	new(prteinfo.Options).Flags(name).VisitAll(func(flag *pflag.Flag) {
		argument, usage := pflag.UnquoteUsage(flag)
		r.item(strings.TrimSpace("--"+flag.Name+" "+argument), usage+".")
	})
	r.WriteString(".SH SEE ALSO\n.BR prterun (1)\n")
	return r.String()
}
