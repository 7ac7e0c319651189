package textfile

import (
	"encoding/binary"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"unicode/utf16"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func as16(s string, order binary.AppendByteOrder) string {
	var b []byte
	for _, u := range utf16.Encode([]rune(s)) {
		b = order.AppendUint16(b, u)
	}
	return string(b)
}

func TestEveryWayOfSavingGivesTheSameLines(t *testing.T) {
	const plain = "a b\n\né𝄞\n"
	for name, saved := range map[string]string{
		"plain":            plain,
		"no final newline": strings.TrimSuffix(plain, "\n"),
		"CRLF":             strings.ReplaceAll(plain, "\n", "\r\n"),
		"CRLF twice":       strings.ReplaceAll(plain, "\n", "\r\r\n"),
		"CR":               strings.ReplaceAll(plain, "\n", "\r"),
		"BOM":              "\ufeff" + plain,
		"files joined":     "a b\n\ufeff\né𝄞\n",
		"no-break space":   strings.ReplaceAll(plain, " ", "\u00a0"),
		"Latin-1 space":    strings.ReplaceAll(plain, " ", "\xa0"),
		"DOS end mark":     plain + "\x1a",
		"UTF-16LE":         as16("\ufeff"+plain, binary.LittleEndian),
		"UTF-16BE":         as16("\ufeff"+plain, binary.BigEndian),
	} {
		lines, err := Lines("f", []byte(saved))
		require.NoError(t, err, name)
		assert.Equal(t, []Line{{1, "a b"}, {2, ""}, {3, "é𝄞"}}, lines, name)
	}
}

func TestLegacyBytesPassThrough(t *testing.T) {
	const mixed = "caf\xe9 voilà caf\xe9"
	for _, mark := range []string{"", "\ufeff"} {
		text, err := Decode("f", []byte(mark+mixed))
		require.NoError(t, err)
		assert.Equal(t, mixed, text)
	}
}

func TestWhatIsNotText(t *testing.T) {
	_, err := Lines("f", []byte("one\ntwo\x00"))
	assert.ErrorContains(t, err, "f:2: this is not a text file")
}

func TestOtherEncodingsAreRefusedWithTheRemedy(t *testing.T) {
	for name, saved := range map[string]string{
		"UTF-16LE, no BOM":  as16("a b\n", binary.LittleEndian),
		"UTF-16BE, no BOM":  as16("a b\n", binary.BigEndian),
		"UTF-16, cut short": "\xff\xfea\x00b",
		"UTF-32LE":          "\xff\xfe\x00\x00a\x00\x00\x00",
		"UTF-32BE":          "\x00\x00\xfe\xff\x00\x00\x00a",
	} {
		_, err := Lines("f", []byte(saved))
		require.Error(t, err, name)
		assert.Regexp(t, `^f:1: .*; save it as UTF-8$`, err.Error(), name)
	}
}

func TestReadHasALimit(t *testing.T) {
	path := filepath.Join(t.TempDir(), "f")
	require.NoError(t, os.WriteFile(path, []byte("12345"), 0o600))
	data, err := read(path, 5)
	require.NoError(t, err)
	assert.Equal(t, "12345", string(data))
	_, err = read(path, 4)
	assert.ErrorContains(t, err, "limit of 4 bytes")
}

func FuzzLines(f *testing.F) {
	f.Add([]byte("\xff\xfea\x00\r\x00\x00\xd8"))
	f.Add([]byte("a\r\r\nb\xa0"))
	f.Fuzz(func(t *testing.T, data []byte) {
		lines, _ := Lines("f", data)
		for i, line := range lines {
			require.Equal(t, i+1, line.Number)
			require.False(t, strings.ContainsAny(line.Text, "\r\n\x00"))
		}
	})
}
