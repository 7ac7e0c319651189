package prun

import (
	"fmt"
	"strings"
	"time"

	"github.com/goprte/goprte/client"
)

// bar draws the progress of tasks in fewer than width columns. Total is
// negative when it is not known, and there is then no bar and no time left.
func bar(p client.TaskProgress, total int, elapsed time.Duration, width int) string {
	ended := p.Succeeded + p.Failed
	done := ended + p.Skipped
	rate := float64(ended) / elapsed.Seconds()
	text := fmt.Sprintf("%d done", done)
	if total >= 0 {
		text = fmt.Sprintf("%d/%d done", done, total)
	}
	text += fmt.Sprintf(", %d running, %d failed, ", p.Running, p.Failed)
	switch {
	case rate >= 10 || ended == 0:
		text += fmt.Sprintf("%.0f/s", rate)
	case rate >= 1:
		text += fmt.Sprintf("%.1f/s", rate)
	case rate >= 1.0/60:
		text += fmt.Sprintf("%.1f/min", rate*60)
	default:
		text += fmt.Sprintf("%.1f/h", rate*3600)
	}
	if total <= 0 {
		return text
	}
	if ended > 0 && done < total {
		left := time.Duration(float64(total-done) / rate * float64(time.Second))
		text += fmt.Sprintf(", %v left", max(left.Round(time.Second), time.Second))
	}
	// The length depends on the total alone, so that the bar does not jump.
	cells := min(30, width-len(fmt.Sprintf("[] %[1]d/%[1]d done, 000 running, 00 failed, 0000/s, 00m00s left", total)))
	if cells < 5 {
		return text
	}
	full := min(cells*done/total, cells)
	return "[" + strings.Repeat("#", full) + strings.Repeat("-", cells-full) + "] " + text
}
