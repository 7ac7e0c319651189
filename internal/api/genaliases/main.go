// Command genaliases writes the file in which package client names the types and
// constants of package api.
//
//	genaliases API-FOLDER FILE
//
// "go doc" shows nothing of an alias but its comment, so each gets the type's whole
// definition, its constants and its methods as that comment.
package main

import (
	"errors"
	"fmt"
	"go/ast"
	"go/format"
	"go/parser"
	"go/token"
	"log"
	"os"
	"path/filepath"
	"regexp"
	"strings"
)

// publicFiles are those of package api whose types and constants are all public.
var publicFiles = []string{"spec.go", "event.go", "info.go", "usage.go", "error.go", "limits.go", "stacks.go"}

const header = `// Code generated from internal/api by "make docs". DO NOT EDIT.

package client

import (
	"time"

	"github.com/goprte/goprte/internal/api"
)
`

func main() {
	log.SetFlags(0)
	if len(os.Args) != 3 {
		log.Fatal("usage: genaliases API-FOLDER FILE")
	}
	text, err := generate(os.Args[1])
	if err == nil {
		err = os.WriteFile(os.Args[2], text, 0o644)
	}
	if err != nil {
		log.Fatal("genaliases: ", err)
	}
}

func generate(dir string) ([]byte, error) {
	var out strings.Builder
	out.WriteString(header)
	for _, name := range publicFiles {
		file, err := readSource(filepath.Join(dir, name))
		if err != nil {
			return nil, err
		}
		for _, decl := range file.Decls {
			switch decl, _ := decl.(*ast.GenDecl); {
			case decl == nil:
			case decl.Tok == token.CONST:
				// A copy shows the values, which a reference would hide.
				fmt.Fprintf(&out, "\n%s%s\n", comment(decl.Doc.Text()), file.textOf(decl.Pos(), decl.End()))
			case decl.Tok == token.TYPE:
				if err := file.writeAlias(&out, decl); err != nil {
					return nil, fmt.Errorf("%s: %w", name, err)
				}
			}
		}
	}
	return format.Source([]byte(out.String()))
}

// The name Stream means something else in package client. A field of that name,
// which begins its line, keeps it.
const (
	privateStream = "Stream"
	publicStream  = "OutputStream"
)

var streamType = regexp.MustCompile(`([ (])` + privateStream + `\b`)

// A source is a file of package api, with the public names in it.
type source struct {
	*ast.File
	text string
}

func readSource(path string) (*source, error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	text := streamType.ReplaceAllString(string(data), "${1}"+publicStream)
	file, err := parser.ParseFile(token.NewFileSet(), path, text, parser.ParseComments|parser.SkipObjectResolution)
	return &source{file, text}, err
}

func (s *source) textOf(from, to token.Pos) string {
	return s.text[from-s.FileStart : to-s.FileStart]
}

// wireDetails matches the fields and tags that are only for the msgpack encoder.
var wireDetails = regexp.MustCompile("\t_msgpack .*\n\n| `msgpack:\"[^\"]*\"`| msgpack:\"[^\"]*\"")

func (s *source) writeAlias(out *strings.Builder, decl *ast.GenDecl) error {
	if decl.Lparen.IsValid() {
		return errors.New("declare each type by itself, with its comment")
	}
	name := decl.Specs[0].(*ast.TypeSpec).Name.Name
	definition := wireDetails.ReplaceAllString(s.textOf(decl.Pos(), decl.End()), "")
	aligned, err := format.Source([]byte(definition + "\n"))
	if err != nil {
		return err
	}
	code := string(aligned) + s.constantsOf(name) + s.methodsOf(name)
	target := strings.Replace(name, publicStream, privateStream, 1)
	fmt.Fprintf(out, "\n%stype %s = api.%s\n", comment(decl.Doc.Text()+"\n"+indent(code)), name, target)
	return nil
}

// constantsOf returns the blocks of constants of a type, of which "go doc" would show
// only the first line.
func (s *source) constantsOf(name string) string {
	var text strings.Builder
	for _, decl := range s.Decls {
		block, ok := decl.(*ast.GenDecl)
		if !ok || block.Tok != token.CONST {
			continue
		}
		if typ, ok := block.Specs[0].(*ast.ValueSpec).Type.(*ast.Ident); ok && typ.Name == name {
			fmt.Fprintf(&text, "\n%s%s\n", comment(block.Doc.Text()), s.textOf(block.Pos(), block.End()))
		}
	}
	return text.String()
}

// methodsOf returns the comments and signatures of a type's exported methods, which
// must be in the type's own file.
func (s *source) methodsOf(name string) string {
	var text strings.Builder
	for _, decl := range s.Decls {
		method, ok := decl.(*ast.FuncDecl)
		if !ok || method.Recv == nil || !method.Name.IsExported() {
			continue
		}
		receiver := method.Recv.List[0].Type
		if strings.TrimPrefix(s.textOf(receiver.Pos(), receiver.End()), "*") == name {
			fmt.Fprintf(&text, "\n%s%s\n", comment(method.Doc.Text()), s.textOf(method.Pos(), method.Type.End()))
		}
	}
	return text.String()
}

func indent(text string) string {
	var out strings.Builder
	for line := range strings.Lines(text) {
		out.WriteString("\t" + line)
	}
	return out.String()
}

func comment(text string) string {
	var out strings.Builder
	for line := range strings.Lines(text) {
		out.WriteString(strings.TrimSpace("// "+line) + "\n")
	}
	return out.String()
}
