package taskfile

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
)

// A Task is a line of JSON.
type Task struct {
	Command  []string          `json:"command"`
	Name     string            `json:"name,omitempty"`
	Options  []string          `json:"options,omitempty"`
	Env      map[string]string `json:"env,omitempty"`
	Dir      string            `json:"dir,omitempty"`
	After    []string          `json:"after,omitempty"`
	Priority *int              `json:"priority,omitempty"`
}

// IsJSON reports whether a line is meant as a Task.
func IsJSON(line string) bool { return strings.HasPrefix(strings.TrimSpace(line), "{") }

// ParseTask reads a line of JSON. With an error, the Task has what could be read.
func ParseTask(line string) (t Task, err error) {
	var object map[string]json.RawMessage
	if err := json.Unmarshal([]byte(strings.TrimSpace(line)), &object); err != nil {
		return t, fmt.Errorf("a line that begins with { must be one whole JSON object: %w", err)
	}
	for _, key := range slices.Sorted(maps.Keys(object)) {
		err = cmp.Or(err, t.read(key, object[key]))
	}
	if err != nil {
		return t, err
	}
	return t, t.check(line)
}

func (t *Task) read(key string, value json.RawMessage) error {
	var ok bool
	want := "a string"
	switch key {
	case "name":
		ok = json.Unmarshal(value, &t.Name) == nil
	case "dir":
		ok = json.Unmarshal(value, &t.Dir) == nil
	case "priority":
		// A table's column with gaps is written as 1.0.
		want, ok = "a whole number", json.Unmarshal(bytes.TrimSuffix(value, []byte(".0")), &t.Priority) == nil
	case "env":
		var nullable map[string]*string
		want = "an object whose values are strings"
		ok = json.Unmarshal(value, &nullable) == nil && !slices.Contains(slices.Collect(maps.Values(nullable)), nil) &&
			json.Unmarshal(value, &t.Env) == nil
	case "command", "options", "after":
		var nullable []*string
		into := map[string]*[]string{"command": &t.Command, "options": &t.Options, "after": &t.After}[key]
		want = "a list of strings"
		ok = json.Unmarshal(value, &nullable) == nil && !slices.Contains(nullable, nil) && json.Unmarshal(value, into) == nil
	default:
		return fmt.Errorf("unknown key %q; a task has command, name, options, env, dir, after and priority", key)
	}
	if !ok {
		return fmt.Errorf("%q must be %s, not %.60s", key, want, value)
	}
	return nil
}

func (t *Task) check(line string) error {
	if len(t.Command) == 0 || t.Command[0] == "" {
		return errors.New(`"command" must list a program and its arguments`)
	}
	texts := slices.Concat(t.Command, t.Options, t.After, []string{t.Name, t.Dir})
	for name, value := range t.Env {
		if name == "" || strings.Contains(name, "=") {
			return fmt.Errorf(`"env": %q is no name for a variable`, name)
		}
		texts = append(texts, name, value)
	}
	all := strings.Join(texts, "")
	switch written := strings.Count(line, "\ufffd") + strings.Count(strings.ToLower(line), `\ufffd`); {
	case strings.Contains(all, "\x00"):
		return errors.New(`a string holds \u0000, which no program can be given`)
	case strings.Count(all, "\ufffd") > written: // The decoder has put it in place of something.
		return errors.New("a string is not Unicode; write the file as UTF-8, and give other bytes on a plain line")
	}
	return nil
}

// Words say what the task is, however its line was spaced and ordered.
func (t *Task) Words() []string {
	canonical, _ := json.Marshal(t) // It has only strings and a number.
	return []string{string(canonical)}
}
