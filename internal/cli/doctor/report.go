package doctor

import (
	"cmp"
	"fmt"
	"io"
	"net/netip"
	"slices"
	"strings"
	"text/tabwriter"
	"unicode"

	"github.com/goprte/goprte/internal/resource/hostlist"
)

// A Check is one thing that the doctor looks at.
type Check string

// The checks. A host that fails one of the first four gets no others.
const (
	CheckLogin        Check = "login"
	CheckHostKey      Check = "host key"
	CheckArchitecture Check = "architecture"
	CheckDaemon       Check = "daemon"
	CheckDirectory    Check = "directory"
	CheckDescriptors  Check = "descriptors"
	CheckLockedMemory Check = "locked memory"
	CheckConnections  Check = "connections"
	CheckProgram      Check = "program"
	CheckLibraries    Check = "libraries"
	CheckMPI          Check = "mpi"
	CheckPMIx         Check = "pmix"
)

func (c Check) order() int {
	return slices.Index([]Check{
		CheckLogin, CheckHostKey, CheckArchitecture, CheckDaemon, CheckDirectory, CheckDescriptors,
		CheckLockedMemory, CheckConnections, CheckProgram, CheckLibraries, CheckMPI, CheckPMIx,
	}, c)
}

// A result is the outcome of one check on one host.
type result struct {
	Check  Check  `json:"check"`
	OK     bool   `json:"ok"`
	Detail string `json:"detail,omitempty"`
	Remedy string `json:"remedy,omitempty"`
}

func passed(check Check, detail string) result {
	return result{Check: check, OK: true, Detail: detail}
}

func failed(check Check, detail, remedy string) result {
	return result{Check: check, Detail: detail, Remedy: remedy}
}

// A Finding is a result that some hosts share.
type Finding struct {
	result
	Hosts []string `json:"hosts"`
}

// A Report is what Run found. It is its own JSON form.
type Report struct {
	// OK says that no host has a fault.
	OK       bool      `json:"ok"`
	Findings []Finding `json:"findings"`
}

func summarize(hosts []*probedHost) Report {
	report := Report{OK: true, Findings: []Finding{}}
	index := map[result]int{}
	for _, h := range hosts {
		for _, r := range h.results {
			i, seen := index[r]
			if !seen {
				i = len(report.Findings)
				index[r] = i
				report.Findings = append(report.Findings, Finding{result: r})
			}
			report.Findings[i].Hosts = append(report.Findings[i].Hosts, h.target.Node)
			report.OK = report.OK && r.OK
		}
	}
	slices.SortStableFunc(report.Findings, func(a, b Finding) int { return cmp.Compare(a.Check.order(), b.Check.order()) })
	return report
}

// anonymous replaces a host's name and any IPv4 address in text, so that hosts
// with the same fault have the same words.
func anonymous(text, host string) string {
	separates := func(r rune) bool {
		return !unicode.IsLetter(r) && !unicode.IsDigit(r) && !strings.ContainsRune(".-_", r)
	}
	var out strings.Builder
	for text != "" {
		end := strings.IndexFunc(text+" ", separates)
		word := strings.TrimRight(text[:end], ".")
		if _, err := netip.ParseAddr(word); err == nil || word != "" && strings.EqualFold(word, host) {
			out.WriteString("HOST")
			text = text[len(word):]
			continue
		}
		out.WriteString(text[:max(end, 1)])
		text = text[max(end, 1):]
	}
	return out.String()
}

// WriteTable writes the report for people.
func (r Report) WriteTable(w io.Writer) error {
	var text strings.Builder
	table := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "CHECK\tRESULT\tHOSTS\tDETAIL")
	faulty := map[string]bool{}
	for _, f := range r.Findings {
		outcome := "ok"
		detail := f.Detail
		if !f.OK {
			outcome = "FAULT"
			for _, host := range f.Hosts {
				faulty[host] = true
			}
		}
		if f.Remedy != "" {
			detail += "\n-> " + f.Remedy
		}
		detail = strings.ReplaceAll(detail, "\n", "\n\t\t\t")
		fmt.Fprintf(table, "%s\t%s\t%s\t%s\n", f.Check, outcome, hostlist.Compress(f.Hosts), detail)
	}
	switch len(faulty) {
	case 0:
		fmt.Fprintln(table, "\nNo fault found.")
	case 1:
		fmt.Fprintln(table, "\n1 host has a fault.")
	default:
		fmt.Fprintf(table, "\n%d hosts have a fault.\n", len(faulty))
	}
	table.Flush()
	for line := range strings.Lines(text.String()) {
		if _, err := fmt.Fprintln(w, strings.TrimRight(line, " \n")); err != nil {
			return err
		}
	}
	return nil
}
