// Package shell turns words into shell text and back, without running a shell.
package shell

import (
	"errors"
	"strings"
)

// Quote returns word as text that sh, bash, zsh, csh, tcsh and fish all read
// as that one word. The exception is a newline, which csh and tcsh refuse.
func Quote(word string) string {
	if word == "" {
		return "''"
	}
	if !strings.ContainsFunc(word, special) {
		return word
	}
	var b strings.Builder
	for word != "" {
		// Single quotes do not protect a backslash from fish, nor "!" from csh.
		n := strings.IndexAny(word, `'\!`)
		switch {
		case n == 0:
			b.WriteString(`\` + word[:1])
			word = word[1:]
			continue
		case n < 0:
			n = len(word)
		}
		b.WriteString("'" + word[:n] + "'")
		word = word[n:]
	}
	return b.String()
}

func special(r rune) bool {
	switch {
	case 'a' <= r && r <= 'z', 'A' <= r && r <= 'Z', '0' <= r && r <= '9':
		return false
	}
	return !strings.ContainsRune("_-+./:,@", r)
}

// Join quotes words and separates them with spaces.
func Join(words []string) string {
	quoted := make([]string, len(words))
	for i, word := range words {
		quoted[i] = Quote(word)
	}
	return strings.Join(quoted, " ")
}

// Split divides text into words at white space, with sh's rules for quotes and
// backslashes. Nothing else is special: there are no expansions, operators or
// comments.
func Split(text string) ([]string, error) {
	var (
		words  []string
		word   []byte
		inWord bool
		quote  byte // the quote that is open, or 0
	)
	for i := 0; i < len(text); i++ {
		c := text[i]
		switch {
		case quote != 0 && c == quote:
			quote = 0
		case c == '\\' && quote != '\'':
			i++
			if i == len(text) {
				return nil, errors.New("a backslash at the end has nothing to escape")
			}
			if text[i] == '\n' {
				continue
			}
			if quote == '"' && strings.IndexByte("$`\"\\", text[i]) < 0 {
				word = append(word, c)
			}
			word = append(word, text[i])
			inWord = true
		case quote == 0 && (c == '\'' || c == '"'):
			quote = c
			inWord = true
		case quote == 0 && strings.IndexByte(" \t\r\n", c) >= 0:
			if inWord {
				words = append(words, string(word))
			}
			word = word[:0]
			inWord = false
		default:
			word = append(word, c)
			inWord = true
		}
	}
	if quote != 0 {
		return nil, errors.New("the quote " + string(quote) + " is never closed")
	}
	if inWord {
		words = append(words, string(word))
	}
	return words, nil
}
