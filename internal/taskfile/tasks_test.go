package taskfile

import (
	"bytes"
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/iotest"
	"unicode/utf16"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/goprte/goprte/internal/textfile"
)

func readAll(data []byte) (lines []textfile.Line, err error) {
	for r := NewReader("f", iotest.OneByteReader(bytes.NewReader(data))); ; {
		line, err := r.Next()
		if errors.Is(err, io.EOF) {
			return lines, nil
		} else if err != nil {
			return nil, err
		}
		lines = append(lines, line)
	}
}

func TestReaderTakesEveryWayOfSaving(t *testing.T) {
	wide := []byte{0xff, 0xfe}
	for _, unit := range utf16.Encode([]rune("a é\r\n\r\nb\r\n")) {
		wide = append(wide, byte(unit), byte(unit>>8))
	}
	want := []textfile.Line{{Number: 1, Text: "a é"}, {Number: 2}, {Number: 3, Text: "b"}}
	for _, text := range []string{
		"a é\n\nb\n", "a é\n\nb", "\ufeffa é\r\n\r\nb\r\n", "a é\r\rb\r", "a\u00a0é\n\nb\n\x1a", string(wide),
	} {
		lines, err := readAll([]byte(text))
		require.NoError(t, err, "%q", text)
		assert.Equal(t, want, lines, "%q", text)
	}
	_, err := readAll([]byte("a\nb\nc\x00\n"))
	assert.ErrorContains(t, err, "f:3: this is not a text file")
	_, err = readAll(wide[2:])
	assert.ErrorContains(t, err, "save it as UTF-8")
}

func TestReaderDoesNotWaitForMoreThanALine(t *testing.T) {
	for saved, want := range map[string]string{"a\n": "a", "ab\n": "ab", "\xff\xfea\x00\n\x00": "a"} {
		in := io.MultiReader(strings.NewReader(saved), iotest.ErrReader(errors.New("read too far")))
		line, err := NewReader("f", in).Next()
		require.NoError(t, err)
		assert.Equal(t, want, line.Text)
	}
}

var one, two = DigestOf([]string{"a", "b"}), DigestOf([]string{"ab"})

func logOf(t *testing.T, records ...Record) (path string, text []byte) {
	path = filepath.Join(t.TempDir(), "results")
	l, err := OpenLog(path, false)
	require.NoError(t, err)
	for _, r := range records {
		require.NoError(t, l.Append(r))
	}
	require.NoError(t, l.Close())
	text, err = os.ReadFile(path)
	require.NoError(t, err)
	return path, text
}

func TestTheFormatOfARecord(t *testing.T) {
	digest := DigestOf([]string{"true"})
	_, text := logOf(t, Record{Line: 1, Nodes: []string{"a"}, Seconds: 0.01, Job: "d@1", Attempts: 1, Digest: digest})
	const want = `{"line":1,"exit":0,"nodes":["a"],"seconds":0.01,"name":"","command":[],` +
		`"submitted":"0001-01-01T00:00:00Z","started":null,"ended":"0001-01-01T00:00:00Z",` +
		`"cpu_seconds":0,"max_rss":0,"job":"d@1","attempts":1,` +
		`"digest":"32aee71b40ce9aa7","version":1}`
	assert.Equal(t, want+"\n", string(text))
}

func TestResumingAfterACrashAtEveryByte(t *testing.T) {
	path, whole := logOf(t, Record{Line: 1, Digest: one}, Record{Line: 3, Digest: two})
	first := bytes.IndexByte(whole, '\n') + 1
	for cut := range len(whole) + 1 {
		require.NoError(t, os.WriteFile(path, whole[:cut], 0o600))
		l, err := OpenLog(path, true)
		require.NoError(t, err, cut)
		for _, r := range []struct {
			Record
			end int
		}{{Record{Line: 1, Digest: one}, first}, {Record{Line: 3, Digest: two}, len(whole)}} {
			done := l.Succeeded(r.Line, r.Digest)
			require.Equal(t, cut >= r.end-1, done, cut)
			if !done {
				require.NoError(t, l.Append(r.Record))
			}
		}
		require.NoError(t, l.file.Close())
		mended, _ := os.ReadFile(path)
		require.Equal(t, string(whole), string(mended), cut)
	}
}

func TestASuccessExcusesOneTaskWhereverItStands(t *testing.T) {
	path, _ := logOf(t,
		Record{Line: 1, Exit: 1, Digest: one},
		Record{Line: 2, Digest: one},
		Record{Line: 3, Exit: 1, Digest: two},
		Record{Line: 3, Digest: two},
	)
	for _, c := range []struct {
		tasks []Digest
		want  []bool
	}{
		{[]Digest{one, one, two}, []bool{false, true, true}},
		{[]Digest{two, two, one, one}, []bool{true, false, true, false}},
		{[]Digest{two}, []bool{true}},
	} {
		for _, pinned := range []bool{false, true} {
			l, err := OpenLog(path, true)
			require.NoError(t, err)
			for i, digest := range c.tasks {
				if pinned {
					l.Pin(i+1, digest)
				}
			}
			var got []bool
			for i, digest := range c.tasks {
				got = append(got, l.Succeeded(i+1, digest))
			}
			assert.Equal(t, c.want, got)
			require.NoError(t, l.Close())
		}
	}
}

func TestTwoRunsCannotShareResults(t *testing.T) {
	path, _ := logOf(t)
	l, err := OpenLog(path, true)
	require.NoError(t, err)
	defer l.Close()
	_, err = OpenLog(path, true)
	assert.ErrorContains(t, err, "another run")
}

func TestOtherFilesAreLeftAlone(t *testing.T) {
	path, record := logOf(t, Record{Line: 1})
	_, err := OpenLog(path, false)
	assert.ErrorContains(t, err, "add --resume")
	for _, text := range []string{"my thesis", `{"line":1,"exit":0}`, `{"line":1,"ex` + "\n" + string(record),
		strings.Replace(string(record), `"version":1`, `"version":2`, 1)} {
		require.NoError(t, os.WriteFile(path, []byte(text), 0o600))
		_, err := OpenLog(path, true)
		assert.ErrorContains(t, err, "results:1: this is not a result")
		after, _ := os.ReadFile(path)
		assert.Equal(t, text, string(after))
	}
}

func FuzzReader(f *testing.F) {
	f.Add([]byte("\ufeffa\r\nb\rc"))
	f.Fuzz(func(t *testing.T, data []byte) {
		lines, _ := readAll(data)
		for i, line := range lines {
			require.Equal(t, i+1, line.Number)
			require.False(t, strings.ContainsAny(line.Text, "\x00\r\n"))
		}
	})
}

func FuzzRecord(f *testing.F) {
	f.Add([]byte(`{"line":1,"exit":0,"digest":"0011223344556677","version":1}`))
	f.Fuzz(func(t *testing.T, line []byte) {
		l := Log{past: newPast()}
		if l.remember(line) != nil {
			require.Equal(t, newPast(), l.past)
		}
	})
}

func FuzzParseTask(f *testing.F) {
	f.Add(`{"command":["a","b\n"],"env":{"A":"1"},"after":["x"],"priority":-1}`)
	f.Fuzz(func(t *testing.T, line string) {
		if task, err := ParseTask(line); err == nil {
			again, err := ParseTask(task.Words()[0])
			require.NoError(t, err)
			require.Equal(t, task.Words(), again.Words())
		}
	})
}
