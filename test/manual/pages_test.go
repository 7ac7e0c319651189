// Package manual tests README.md and docs/: that examples do what they show,
// and that links lead somewhere.
package manual

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/goprte/goprte/test/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }

// A page is a Markdown file, parted into prose and code.
type page struct {
	name   string // from the module's top folder
	prose  []string
	blocks []block
}

// A block is a fenced block of code, or one indented line.
type block struct {
	line  int    // where it begins
	kind  string // what follows the opening fence
	lines []string
}

func readPages(t *testing.T) []page {
	root := harness.Root(t)
	paths, err := filepath.Glob(filepath.Join(root, "docs", "*.md"))
	require.NoError(t, err)
	var pages []page
	for _, path := range append([]string{filepath.Join(root, "README.md")}, paths...) {
		text, err := os.ReadFile(path)
		require.NoError(t, err)
		p := page{name: strings.TrimPrefix(path, root+"/")}
		var open *block
		for i, line := range strings.Split(string(text), "\n") {
			switch kind, fence := strings.CutPrefix(line, "```"); {
			case fence && open == nil:
				open = &block{line: i + 1, kind: kind}
			case fence:
				p.blocks = append(p.blocks, *open)
				open = nil
			case open != nil:
				open.lines = append(open.lines, line)
			case strings.HasPrefix(line, "    "):
				p.blocks = append(p.blocks, block{line: i + 1, kind: "sh", lines: []string{line[4:]}})
			default:
				p.prose = append(p.prose, line)
			}
		}
		require.Nil(t, open, "%s ends inside a block", p.name)
		pages = append(pages, p)
	}
	return pages
}

// anchors returns the names that GitHub gives to the page's headings.
func (p page) anchors() (names []string) {
	dropped := regexp.MustCompile(`[^a-z0-9_ -]`)
	for _, line := range p.prose {
		if title := strings.TrimLeft(line, "#"); title != line {
			title = dropped.ReplaceAllString(strings.ToLower(strings.TrimSpace(title)), "")
			names = append(names, strings.ReplaceAll(title, " ", "-"))
		}
	}
	return names
}

func TestLinksResolve(t *testing.T) {
	pages := readPages(t)
	anchors := map[string][]string{}
	for _, p := range pages {
		anchors[p.name] = p.anchors()
	}
	code := regexp.MustCompile("`[^`\n]*`")
	link := regexp.MustCompile(`\]\(([^):]+)\)`)
	listed := map[string]bool{}
	for _, p := range pages {
		for _, match := range link.FindAllStringSubmatch(code.ReplaceAllString(strings.Join(p.prose, "\n"), ""), -1) {
			file, anchor, _ := strings.Cut(match[1], "#")
			target := p.name
			if file != "" {
				target = filepath.Join(filepath.Dir(p.name), file)
			}
			_, err := os.Stat(filepath.Join(harness.Root(t), target))
			if assert.NoError(t, err, "%s links to %s", p.name, match[1]) && anchor != "" {
				assert.Contains(t, anchors[target], anchor, "%s links to %s", p.name, match[1])
			}
			listed[target] = listed[target] || p.name == "README.md"
		}
	}
	for _, p := range pages[1:] {
		assert.True(t, listed[p.name], "README.md has no link to %s", p.name)
	}
}
