package prte

import (
	"context"
	"log/slog"
	"slices"
	"strings"
	"time"

	"github.com/goprte/goprte/internal/cli/command"
)

// A logHandler prints the controller's diagnostics as the command's own messages.
type logHandler struct {
	con   *command.Console
	level slog.Level
	attrs []slog.Attr
}

func newLogHandler(con *command.Console, verbose int) logHandler {
	h := logHandler{con: con, level: slog.LevelWarn}
	switch {
	case verbose >= 2:
		h.level = slog.LevelDebug
	case verbose == 1:
		h.level = slog.LevelInfo
	case con.Quiet:
		h.level = slog.LevelError
	}
	return h
}

func (h logHandler) Enabled(_ context.Context, level slog.Level) bool { return level >= h.level }

func (h logHandler) WithAttrs(attrs []slog.Attr) slog.Handler {
	h.attrs = slices.Concat(h.attrs, attrs)
	return h
}

func (h logHandler) WithGroup(string) slog.Handler { return h }

func (h logHandler) Handle(_ context.Context, r slog.Record) error {
	var words []string
	if h.level == slog.LevelDebug {
		words = append(words, r.Time.Format(time.TimeOnly+".000000"))
	}
	words = append(words, r.Message)
	add := func(a slog.Attr) bool {
		words = append(words, a.String())
		return true
	}
	for _, a := range h.attrs {
		add(a)
	}
	r.Attrs(add)
	h.con.Printf("%s", strings.Join(words, " "))
	return nil
}
