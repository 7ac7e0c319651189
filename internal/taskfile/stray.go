package taskfile

import (
	"errors"
	"strings"
)

// Stray returns an error for a plain line that is no command, but a mark of another format.
// Taken as a task, it would fail as a missing program only after others had run.
func Stray(line string) error {
	line = strings.TrimSpace(line)
	switch {
	case line == "[" || strings.HasPrefix(line, "[{") || strings.HasPrefix(line, `["`):
		return errors.New(`a JSON list is no task; give each a line of its own, as {"command": ["program", "argument"]}`)
	case line == "//" || strings.HasPrefix(line, "// "):
		return errors.New("a comment begins with #, not //")
	case strings.HasPrefix(line, "```"):
		return errors.New("this is Markdown's mark for code; remove the line")
	case strings.HasPrefix(line, "\x1b["):
		return errors.New("the line begins with a terminal's colour code; write the file without colours")
	}
	return nil
}
