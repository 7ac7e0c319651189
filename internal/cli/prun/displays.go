package prun

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/goprte/goprte/client"
	"github.com/goprte/goprte/internal/api"
	"github.com/goprte/goprte/internal/cli/cmdline"
	"github.com/goprte/goprte/internal/cli/command"
	"github.com/goprte/goprte/internal/cli/display"
)

// Displays shows what --display asked for. The zero Displays shows nothing.
type Displays struct {
	Console *command.Console
	Want    cmdline.Display
	// Records is the style of the job's output.
	Records api.Style

	// held is the map as JSON. It waits for the displays of the job's end, to make one object.
	held bytes.Buffer
}

// stdout is where displays go. That is standard error if they would keep the job's
// records on standard output from being parsed.
func (d *Displays) stdout() io.Writer {
	if d.Records.XML || d.Records.JSONL && !d.Want.JSON {
		return d.Console.Stderr
	}
	return d.Console.Stdout
}

// ShowMap shows the displays that come before a job's output.
func (d *Displays) ShowMap(m *api.Map) error {
	if !d.Want.Any() {
		return nil
	}
	if d.Want.JSON && d.atEnd() {
		return display.Write(&d.held, d.Console.Stderr, m, d.Want.Options)
	}
	return display.Write(d.stdout(), d.Console.Stderr, m, d.Want.Options)
}

// atEnd reports whether anything is to be shown when the job has ended.
func (d *Displays) atEnd() bool { return d.Want.Timing || d.Want.Usage }

// ShowEnd shows where the time went, and what the job cost. The result is nil for a DVM alone.
func (d *Displays) ShowEnd(phases []api.Phase, result *api.Result) error {
	if !d.atEnd() {
		return nil
	}
	if d.Want.JSON {
		return d.endAsJSON(phases, result)
	}
	var text string
	if d.Want.Timing {
		text += d.Console.Name + ": timing\n" + timing(phases)
	}
	if d.Want.Usage {
		text += d.Console.Name + ": usage\n" + display.Usage(result)
	}
	_, err := io.WriteString(d.Console.Stderr, text)
	return err
}

func timing(phases []api.Phase) string {
	var text strings.Builder
	var total time.Duration
	row := func(name string, d time.Duration, slowest string) {
		if slowest != "" {
			slowest = "  slowest: " + slowest
		}
		fmt.Fprintf(&text, "  %-20s %10.2f ms%s\n", name, d.Seconds()*1e3, slowest)
	}
	for _, phase := range phases {
		row(phase.Name, phase.Duration, phase.Slowest)
		total += phase.Duration
	}
	row("total", total, "")
	return text.String()
}

func (d *Displays) endAsJSON(phases []api.Phase, result *api.Result) (err error) {
	object := map[string]json.RawMessage{}
	if d.held.Len() > 0 {
		if err := json.Unmarshal(d.held.Bytes(), &object); err != nil {
			return err
		}
	}
	if d.Want.Timing {
		object["timing"], err = json.Marshal(append([]api.Phase{}, phases...))
	}
	if d.Want.Usage && err == nil {
		object["usage"], err = json.Marshal(display.NewUsageRecord(result))
	}
	if err != nil {
		return err
	}
	return json.NewEncoder(d.stdout()).Encode(object)
}

func (d *Displays) showProctable(ctx context.Context, c *client.Client, id string) error {
	if d.Want.Proctable == "" {
		return nil
	}
	job, err := c.Job(ctx, id)
	if err != nil {
		return err
	}
	var text strings.Builder
	if d.Want.JSON {
		err = json.NewEncoder(&text).Encode(struct {
			Ranks []api.RankInfo `json:"proctable"`
		}{job.Ranks})
	} else {
		table := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
		_, _ = io.WriteString(table, "RANK\tNODE\tPID\tPROGRAM\n")
		for _, r := range job.Ranks {
			fmt.Fprintf(table, "%d\t%s\t%d\t%s\n", r.Rank, r.Node, r.Pid, r.Program)
		}
		err = table.Flush()
	}
	if err != nil {
		return err
	}
	if d.Want.Proctable == "-" {
		_, err = io.WriteString(d.stdout(), text.String())
		return err
	}
	return d.Console.Report(d.Want.Proctable, text.String())
}
