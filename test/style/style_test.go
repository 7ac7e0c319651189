// Package style checks the rules of this code that no linter knows.
package style

import (
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestAHeaderInitializesOnlyWhatItTests(t *testing.T) {
	files := token.NewFileSet()
	err := filepath.WalkDir("../..", func(path string, _ fs.DirEntry, err error) error {
		if err != nil || !strings.HasSuffix(path, ".go") {
			return err
		}
		file, err := parser.ParseFile(files, path, nil, parser.SkipObjectResolution)
		if err != nil {
			return err
		}
		for _, statement := range hidden(file) {
			t.Errorf("%s: this statement belongs on a line of its own", files.Position(statement.Pos()))
		}
		return nil
	})
	require.NoError(t, err)
}

func TestHiddenStatementsAreFound(t *testing.T) {
	for header, want := range map[string]int{
		"if v, err := f(); err != nil {}":       0,
		"if x = f(); x.ok {}":                   0,
		"switch a, b := f(), g(); {case a<b:}":  0,
		"if m.nodes = nil; m.configured {}":     1,
		"if a, b = f(), g(); a {}":              1,
		"if close(c); done {}":                  1,
		"if n++; n > 1 {}":                      1,
		"switch delete(m, k); {case m != nil:}": 1,
	} {
		file, err := parser.ParseFile(token.NewFileSet(), "", "package p; func _() {"+header+"}", 0)
		require.NoError(t, err)
		assert.Len(t, hidden(file), want, header)
	}
}

// hidden lists the statements in the headers of ifs and switches that do anything but
// set what those go on to test.
func hidden(file *ast.File) (found []ast.Stmt) {
	for node := range ast.Preorder(file) {
		var first ast.Stmt
		var tests []ast.Node
		switch s := node.(type) {
		case *ast.IfStmt:
			first = s.Init
			for branch := s; branch != nil; branch, _ = branch.Else.(*ast.IfStmt) {
				tests = append(tests, branch.Cond)
			}
		case *ast.TypeSwitchStmt:
			first, tests = s.Init, []ast.Node{s.Assign}
		case *ast.SwitchStmt:
			first, tests = s.Init, switchTests(s)
		}
		if first != nil && !feeds(first, tests) {
			found = append(found, first)
		}
	}
	return found
}

func switchTests(s *ast.SwitchStmt) (tests []ast.Node) {
	if s.Tag != nil {
		tests = append(tests, s.Tag)
	}
	for _, clause := range s.Body.List {
		for _, test := range clause.(*ast.CaseClause).List {
			tests = append(tests, test)
		}
	}
	return tests
}

// feeds reports whether a statement is an assignment of values that are tested. Of the
// results of one call, one must be.
func feeds(statement ast.Stmt, tests []ast.Node) bool {
	assignment, ok := statement.(*ast.AssignStmt)
	if !ok || assignment.Tok != token.ASSIGN && assignment.Tok != token.DEFINE {
		return false
	}
	var mentioned []string
	for _, test := range tests {
		for node := range ast.Preorder(test) {
			if e, ok := node.(ast.Expr); ok {
				mentioned = append(mentioned, types.ExprString(e))
			}
		}
	}
	tested := 0
	for _, target := range assignment.Lhs {
		if slices.Contains(mentioned, types.ExprString(target)) {
			tested++
		}
	}
	return tested >= len(assignment.Rhs)
}
