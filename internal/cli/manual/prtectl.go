package manual

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/cobra/doc"
	"github.com/spf13/pflag"

	"github.com/goprte/goprte/internal/cli/prtectl"
)

// PrtectlManPages returns the page of prtectl and one for each of its verbs, by
// names such as "prtectl-jobs".
func PrtectlManPages(version string) (map[string]string, error) {
	root := prtectl.Root()
	root.DisableAutoGenTag = true
	verbs := root.Commands()

	// cobra/doc only names the verbs, and knows nothing of exit statuses.
	root.Long = root.Short + ". Each verb has a page of its own, such as prtectl-jobs(1).\n\n"
	for _, verb := range verbs {
		root.Long += fmt.Sprintf("**%s**\n: %s\n\n", verb.Name(), verb.Short)
	}
	root.Long += "# EXIT STATUS\n\n"
	for _, exit := range exitStatuses {
		root.Long += fmt.Sprintf("**%s**\n: %s\n\n", exit.status, exit.meaning)
	}
	root.PersistentFlags().VisitAll(suitManual)
	for _, verb := range verbs {
		verb.Long = cmp.Or(verb.Long, verb.Short+".")
		verb.Flags().VisitAll(suitManual)
	}

	pages := map[string]string{}
	for _, command := range append([]*cobra.Command{root}, verbs...) {
		name := strings.ReplaceAll(command.CommandPath(), " ", "-")
		header := &doc.GenManHeader{Source: "goprte " + version, Manual: "goprte manual"}
		var page strings.Builder
		if err := doc.GenMan(command, header, &page); err != nil {
			return nil, err
		}
		pages[name] = page.String()
	}
	return pages, nil
}

// suitManual shows an argument's name, as --help does, where cobra/doc shows the
// default. That of --dvm would come from the environment of whoever made the page.
func suitManual(flag *pflag.Flag) {
	if flag.NoOptDefVal == "" {
		argument, usage := pflag.UnquoteUsage(flag)
		flag.DefValue = strings.Replace(argument, "string", "VALUE", 1)
		flag.Usage = usage
	}
	flag.Usage = strings.ReplaceAll(flag.Usage, "\n", " ")
}
