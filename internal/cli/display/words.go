package display

import (
	"fmt"
	"strings"
	"time"

	"github.com/goprte/goprte/internal/api"
)

// Event puts an event in a line for people, with its local time in the given layout.
func Event(e *api.Event, layout string) string {
	var name, exit string
	if e.Name != "" {
		name = "(" + e.Name + ")"
	}
	if e.Exit != nil {
		exit = fmt.Sprintf("exit %d", *e.Exit)
	}
	detail := OneLine(strings.Join([]string{e.Job, name, e.Node, e.Device, e.Reservation, exit, e.Message}, " "))
	return strings.TrimSpace(fmt.Sprintf("%s  %-19s %s", e.Time.Local().Format(layout), e.Type, detail))
}

// OneLine keeps what users and programs wrote from upsetting a table or a terminal.
func OneLine(text string) string {
	return strings.Join(strings.FieldsFunc(text, func(r rune) bool { return r <= ' ' || 0x7f <= r && r <= 0x9f }), " ")
}

// Bytes gives a size as one word, such as 305M, in powers of 1024.
func Bytes(n int64) string {
	size, units := float64(n)/1024, "KMGTP"
	for ; size >= 999.5 && len(units) > 1; units = units[1:] {
		size /= 1024
	}
	if size < 9.95 && n > 0 {
		return fmt.Sprintf("%.1f%c", size, units[0])
	}
	return fmt.Sprintf("%.0f%c", size, units[0])
}

// Duration gives a time as one word, with no more digits than people read.
func Duration(d time.Duration) string {
	if d < time.Minute {
		return fmt.Sprintf("%.2fs", d.Seconds())
	}
	return d.Round(time.Second).String()
}

// Count returns "1 task" or "2 tasks".
func Count(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}
