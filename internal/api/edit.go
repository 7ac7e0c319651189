package api

import "strings"

// Edited returns the value of the named variable after an edit, and whether it is set,
// given the same from before.
func Edited(e EnvEdit, name, value string, set bool) (string, bool) {
	prefix, wild := strings.CutSuffix(e.Name, "*")
	switch {
	case e.Op == EnvUnset && (e.Name == name || wild && strings.HasPrefix(name, prefix)):
		return "", false
	case e.Name != name || e.Op == EnvDefault && set:
		return value, set
	case e.Op == EnvPrepend && value != "":
		return e.Value + e.Separator + value, true
	case e.Op == EnvAppend && value != "":
		return value + e.Separator + e.Value, true
	}
	return e.Value, true
}
