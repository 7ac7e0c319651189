package features

import (
	"errors"
	"fmt"
	"math"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/goprte/goprte/internal/resource/hostlist"
	"github.com/goprte/goprte/internal/textfile"
)

// Limits on a helpers.conf and those that it includes.
const (
	maxConfSize = 1 << 20
	maxFiles    = 64
	maxFeatures = 4096
)

// Slurm's defaults. The weight is above any that a node is likely to be given.
const (
	defaultExecTime     = 10 * time.Second
	defaultBootTime     = 300 * time.Second
	defaultRebootWeight = math.MaxUint32 - 1
)

// Parse reads a helpers.conf. Programs and included files that are named by a
// relative path are looked for beside it, so name should be absolute. read
// fetches the file of an Include line; if it is nil, such lines are refused.
func Parse(name string, data []byte, read func(path string) ([]byte, error)) (*Config, error) {
	p := confParser{
		Config: Config{ExecTime: defaultExecTime, BootTime: defaultBootTime, RebootWeight: defaultRebootWeight},
		read:   read,
		given:  map[string]string{},
	}
	if err := p.file(name, data); err != nil {
		return nil, err
	}
	return &p.Config, nil
}

type confParser struct {
	Config
	read        func(string) ([]byte, error)
	files, size int
	hosts       int               // names that NodeName lists have expanded to
	dir, place  string            // of the line being read
	given       map[string]string // the place of each setting, by lower-case key
	places      []string          // the place of each of Features
}

func (p *confParser) file(name string, data []byte) error {
	p.size += len(data)
	if p.size > maxConfSize {
		return fmt.Errorf("%s: larger than the limit of %d bytes", name, maxConfSize)
	}
	lines, err := textfile.Lines(name, data)
	if err != nil {
		return err
	}
	for i := 0; i < len(lines); i++ {
		place := fmt.Sprintf("%s:%d", name, lines[i].Number)
		text := uncomment(lines[i].Text)
		for strings.HasSuffix(text, `\`) && i+1 < len(lines) {
			i++
			text = text[:len(text)-1] + uncomment(lines[i].Text)
		}
		p.dir = filepath.Dir(name)
		p.place = place
		if err := p.line(strings.TrimSpace(text)); err != nil {
			return fmt.Errorf("%s: %w", place, err)
		}
	}
	return nil
}

// uncomment drops what follows a #, unless it is written \#.
func uncomment(line string) string {
	for i := range len(line) {
		if line[i] == '#' && (i == 0 || line[i-1] != '\\') {
			line = line[:i]
			break
		}
	}
	return strings.TrimRight(strings.ReplaceAll(line, `\#`, "#"), " \t")
}

func (p *confParser) line(text string) error {
	if words := strings.Fields(text); len(words) > 1 && strings.EqualFold(words[0], "include") {
		return p.include(strings.Trim(strings.TrimSpace(text[len(words[0]):]), `"`))
	}
	entry := map[string]string{}
	for text != "" {
		key, value, rest, err := cutPair(text)
		if err != nil {
			return err
		}
		text = rest
		switch lower := strings.ToLower(key); lower {
		case "nodename", "feature", "helper", "flags":
			if entry[lower] != "" {
				return fmt.Errorf("%s is given twice; write one entry a line", key)
			}
			entry[lower] = value
		default:
			if err := p.setting(key, value); err != nil {
				return err
			}
		}
	}
	if len(entry) == 0 {
		return nil
	}
	return p.entry(entry["nodename"], entry["feature"], entry["helper"], entry["flags"])
}

func (p *confParser) include(path string) error {
	if p.read == nil {
		return errors.New("an Include line cannot be followed here; put the included text in its place")
	}
	p.files++
	if p.files > maxFiles {
		return fmt.Errorf("more than %d files are included; does one include itself?", maxFiles)
	}
	if !filepath.IsAbs(path) {
		path = filepath.Join(p.dir, path)
	}
	data, err := p.read(path)
	if err != nil {
		return err
	}
	return p.file(path, data)
}

// cutPair takes Key=value or Key="some value" from the front of text. Blanks
// may surround the = and the commas of a list.
func cutPair(text string) (key, value, rest string, err error) {
	key, rest, found := strings.Cut(text, "=")
	if key = strings.TrimSpace(key); !found || len(strings.Fields(key)) != 1 {
		return "", "", "", fmt.Errorf("expected Key=value, found %.40q; quote a value that holds blanks",
			strings.Fields(text)[0])
	}
	spaced := rest != strings.TrimSpace(rest)
	rest = strings.TrimSpace(rest)
	switch {
	case strings.HasPrefix(rest, `"`):
		if value, rest, found = strings.Cut(rest[1:], `"`); !found {
			return "", "", "", fmt.Errorf("the quote after %.40s= is not closed", key)
		}
	case strings.IndexAny(rest, "'“”‘’„") == 0:
		return "", "", "", fmt.Errorf(`the value of %.40s must be bare or in plain double quotes (")`, key)
	case spaced && startsWithKey(rest):
	default:
		for {
			n := strings.IndexAny(rest+" ", " \t")
			value += rest[:n]
			rest = strings.TrimSpace(rest[n:])
			listGoesOn := rest != "" && (rest[0] == ',' || strings.HasSuffix(value, ",") && !startsWithKey(rest))
			if !listGoesOn {
				break
			}
		}
	}
	if value = strings.TrimSpace(value); value == "" {
		return "", "", "", fmt.Errorf("%.40s has no value", key)
	}
	return key, value, strings.TrimSpace(rest), nil
}

const keyNames = "NodeName, Feature, Helper, Flags, MutuallyExclusive, " +
	"ExecTime, BootTime, AllowUserBoot, NodeRebootWeight, RebootProgram"

// startsWithKey tells the next pair from a value such as mig=on.
func startsWithKey(text string) bool {
	word, _, found := strings.Cut(text, "=")
	return found && slices.ContainsFunc(strings.Split(keyNames, ", "), func(key string) bool {
		return strings.EqualFold(key, strings.TrimSpace(word))
	})
}

func (p *confParser) setting(key, value string) (err error) {
	lower := strings.ToLower(key)
	if first, repeated := p.given[lower]; repeated {
		return fmt.Errorf("%s was already given at %s", key, first)
	}
	var n uint64
	switch lower {
	case "mutuallyexclusive":
		group, err := featureNames(value)
		p.Exclusive = append(p.Exclusive, group)
		return err
	case "exectime":
		p.ExecTime, err = seconds(key, value)
	case "boottime":
		p.BootTime, err = seconds(key, value)
	case "noderebootweight":
		if strings.EqualFold(value, "INFINITE") || strings.EqualFold(value, "UNLIMITED") {
			n = math.MaxUint32
		} else if n, err = strconv.ParseUint(value, 10, 32); err != nil {
			err = fmt.Errorf("%s must be a whole number, not %.40q", key, value)
		}
		p.RebootWeight = int64(n)
	case "allowuserboot":
		p.AllowUserBoot = list(value)
		if len(p.AllowUserBoot) == 0 {
			err = fmt.Errorf("%s names no user", key)
		}
	case "rebootprogram":
		if strings.ContainsAny(value, "';|&<>$`") {
			return fmt.Errorf("%s is a program and its arguments, not a shell command; put that in a script", key)
		}
		p.RebootProgram = strings.Fields(value)
		p.RebootProgram[0] = p.program(p.RebootProgram[0])
	default:
		return fmt.Errorf("unknown key %.40q; the keys are %s", key, keyNames)
	}
	p.given[lower] = p.place
	return err
}

func seconds(key, value string) (time.Duration, error) {
	n, err := strconv.ParseUint(value, 10, 32)
	if err != nil || n == 0 {
		return 0, fmt.Errorf("%s must be a whole number of seconds above 0, not %.40q", key, value)
	}
	return time.Duration(n) * time.Second, nil
}

// program anchors a relative path. A bare name is left for the node's PATH.
func (p *confParser) program(path string) string {
	if filepath.IsAbs(path) || !strings.Contains(path, "/") {
		return path
	}
	return filepath.Join(p.dir, path)
}

func list(value string) []string {
	return strings.FieldsFunc(value, func(r rune) bool { return r == ',' || r == ' ' || r == '\t' })
}

func featureNames(value string) ([]string, error) {
	const first = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ_="
	names := list(value)
	if len(names) == 0 || len(names) > maxFeatures {
		return nil, fmt.Errorf("expected a list of 1 to %d features", maxFeatures)
	}
	for i, name := range names {
		if strings.Trim(name[:1], first) != "" || strings.Trim(name, first+"0123456789.") != "" {
			return nil, fmt.Errorf("%.40q is not a feature's name, "+
				"which starts with a letter, _ or = and goes on with those, digits and dots", name)
		}
		if slices.Contains(names[:i], name) {
			return nil, fmt.Errorf("the feature %s is listed twice", name)
		}
	}
	return names, nil
}

func (p *confParser) entry(nodes, features, helper, flags string) error {
	if features == "" {
		return errors.New("this line needs a Feature; end the line before with \\ to continue it")
	}
	names, err := featureNames(features)
	if err != nil {
		return err
	}
	if helper == "" {
		return fmt.Errorf("the feature %s needs a Helper on the same line", names[0])
	}
	f := Feature{Helper: p.program(helper)}
	if nodes != "" {
		if f.Nodes, err = hostlist.Expand(nodes); err != nil {
			return fmt.Errorf("NodeName: %w", err)
		}
		p.hosts += len(f.Nodes)
		if len(f.Nodes) == 0 || p.hosts > 4*hostlist.MaxHosts {
			return errors.New("NodeName names no nodes, or too many")
		}
		slices.Sort(f.Nodes)
	}
	for _, flag := range list(flags) {
		switch strings.ToLower(flag) {
		case "rebootless":
			f.Rebootless = true
		case "keyvalue":
			f.KeyValue = true
		default:
			return fmt.Errorf("unknown flag %.40q; the flags are rebootless and keyvalue", flag)
		}
	}
	for _, f.Name = range names {
		if err := p.add(f); err != nil {
			return err
		}
	}
	return nil
}

func (p *confParser) add(f Feature) error {
	if f.KeyValue && strings.Contains(f.Name, "=") {
		return fmt.Errorf("with Flags=keyvalue, Feature names a key and the helper lists its values; "+
			"drop the value from %s", f.Name)
	}
	if len(p.Features) == maxFeatures {
		return fmt.Errorf("more than %d features", maxFeatures)
	}
	for i, old := range p.Features {
		same := old.Name == f.Name || old.controls(f.Name) || f.controls(old.Name)
		if same && (len(f.Nodes) == 0 || slices.ContainsFunc(f.Nodes, old.on)) {
			return fmt.Errorf("the feature %s was already given at %s", f.Name, p.places[i])
		}
	}
	p.Features = append(p.Features, f)
	p.places = append(p.places, p.place)
	return nil
}
