package cmdline

import (
	"cmp"
	"go/ast"
	goparser "go/parser"
	"go/token"
	"io/fs"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/goprte/goprte/internal/api"
	"github.com/goprte/goprte/internal/cli/params"
	"github.com/goprte/goprte/internal/controller"
)

// These tests fail for an option or a parameter that is documented but never
// read. An option must change the Command, each field of which some command must
// read; and so on down to the fields of the job and the parameters.

func TestEveryNameIsUsedOnce(t *testing.T) {
	seen := map[string]bool{}
	for o := range Options() {
		assert.NotEmpty(t, o.Help, o.Names)
		assert.NotZero(t, o.Tools, o.Names)
		for _, name := range o.Names {
			assert.False(t, seen[name], name)
			seen[name] = true
		}
	}
	for _, name := range oneDash {
		assert.True(t, seen[name], name)
	}
}

// examples holds an argument for each option whose Args do not suggest one. What
// comes before a bar is needed for the option to make a difference.
var examples = map[string]string{
	"app": "apps", "personality": "torch", "with-ft": "ulfm", "runtime-options": "timeout=2", "forward-signals": "USR1",
	"disable-recovery": "--enable-recovery|", "map-by": "node", "bind-to": "core", "rank-by": "node", "rankfile": "ranks",
	"cpu-set": "0", "ppr": "1:node", "x": "A=1", "set-env": "A=1", "fwd-environment": "", "genvlist": "HOME", "mca": "plm_ssh_args a",
	"prtemca": "plm_ssh_args a", "tune": "tune", "output": "tag", "stream-buffering": "0", "stdin": "all", "display": "allocation",
	"session-id": "2", "preload-binary": "", "help": "", "tasks": "file", "results": "--tasks file|out", "retries": "--tasks file|1",
	"resume": "--tasks file --results out|", "halt-on-error": "--tasks file|", "topology": "--launcher local|file",
	"key-file": "--resources file|key", "memory-alloc-kinds": "system,cuda:device",
}

func TestEveryOptionDoesSomething(t *testing.T) {
	inFolder(t, map[string]string{"file": "node\n", "apps": "other\n", "ranks": "rank 0=a slot=0\n", "tune": "btl = self\n"})
	for o := range Options() {
		for _, tool := range Tools {
			if o.Tools&tool != 0 {
				tryOption(t, o, tool)
			}
		}
	}
}

func tryOption(t *testing.T, o *Option, tool Tool) {
	args, listed := examples[o.Names[0]]
	if !listed && o.TakesValue() {
		args = strings.Repeat("file ", len(strings.Fields(o.Args)))
		if o.Args == "N" || o.Args == "SECONDS" {
			args = "2"
		}
	}
	before := tool.String()
	if needed, rest, ok := strings.Cut(args, "|"); ok {
		before, args = before+" "+needed, rest
	}
	if tool == Prted {
		before = "prted --controller head --key-file first"
	}
	program := func(line string) string {
		if tool&jobs == 0 || strings.Contains(line, "--tasks") || strings.Contains(line, "--app ") || o.Names[0] == "help" {
			return line
		}
		return line + " ./file"
	}
	line := program(before + " --" + o.Names[0] + " " + args)
	with, err := try(line, "HOME=/nowhere")
	switch {
	case o.Refused:
		assert.ErrorContains(t, err, "--"+o.Names[0]+" is not supported: ", line)
	case !assert.NoError(t, err, line):
	case o.set == nil:
		assert.Regexp(t, "is always so|is so unless|Changes nothing", o.Help, "an option that does nothing must say so")
	default:
		without, _ := try(program(before), "HOME=/nowhere")
		for _, cmd := range []*Command{with, without} {
			if cmd != nil {
				cmd.defaults = nil
			}
		}
		assert.NotEqual(t, without, with, line)
	}
}

// selectors returns each "X.Name" and ".Name" that the product's code reads,
// outside the folders named in skip.
func selectors(t *testing.T, skip ...string) map[string]bool {
	found := map[string]bool{}
	root := filepath.Join("..", "..", "..")
	err := filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
		if name, _ := filepath.Rel(root, path); err != nil || entry.IsDir() && slices.Contains(skip, name) {
			return cmp.Or(err, fs.SkipDir)
		}
		if !strings.HasSuffix(path, ".go") || strings.HasSuffix(path, "_test.go") {
			return nil
		}
		file, err := goparser.ParseFile(token.NewFileSet(), path, nil, goparser.SkipObjectResolution)
		if err != nil {
			return err
		}
		written := map[ast.Expr]bool{}
		ast.Inspect(file, func(n ast.Node) bool {
			switch n := n.(type) {
			case *ast.AssignStmt:
				for _, target := range n.Lhs {
					written[target] = true
				}
			case *ast.CallExpr: // Setting a parameter is not reading it.
				if call, ok := n.Fun.(*ast.SelectorExpr); ok && call.Sel.Name == "param" {
					written[n.Args[0]] = true
				}
			case *ast.SelectorExpr:
				if x, ok := n.X.(*ast.Ident); ok && !written[n] {
					found[x.Name+"."+n.Sel.Name] = true
				}
				found["."+n.Sel.Name] = found["."+n.Sel.Name] || !written[n]
			}
			return true
		})
		return nil
	})
	require.NoError(t, err)
	return found
}

func TestEveryFieldIsRead(t *testing.T) {
	read := selectors(t, "internal/cli/cmdline", "internal/cli/manual", "test", "examples")
	for _, v := range []any{Command{}, Display{}, Tasks{}, Connect{}, Form{}, api.Spec{}, api.App{}, api.OutputOptions{}} {
		for field := range reflect.TypeOf(v).Fields() {
			assert.True(t, !field.IsExported() || read["."+field.Name], "nothing reads %T.%s", v, field.Name)
		}
	}
	read = selectors(t, "internal/cli", "test", "examples")
	for _, v := range []any{controller.Config{}, controller.Network{}} {
		for field := range reflect.TypeOf(v).Fields() {
			assert.True(t, read["."+field.Name], "nothing reads %T.%s", v, field.Name)
		}
	}
}

func TestEveryParameterIsRead(t *testing.T) {
	file, err := goparser.ParseFile(token.NewFileSet(), "../params/table.go", nil, goparser.SkipObjectResolution)
	require.NoError(t, err)
	ids := slices.IndexFunc(file.Decls, func(d ast.Decl) bool {
		general, ok := d.(*ast.GenDecl)
		return ok && general.Tok == token.CONST
	})
	read := selectors(t, "internal/cli/manual", "test")
	for id, spec := range file.Decls[ids].(*ast.GenDecl).Specs[:params.Count] {
		assert.True(t, read["params."+spec.(*ast.ValueSpec).Names[0].Name], "nothing reads %s", params.ID(id).Name())
	}
}
