package guard

import (
	"go/ast"
	"go/parser"
	"go/token"
	"os/exec"
	"strings"
	"testing"
)

func TestRunTurnsAPanicIntoAnError(t *testing.T) {
	err := <-Start(func() error { panic("oops") })
	if err == nil || err.Error() != "a bug in crib: oops" {
		t.Errorf("got %v", err)
	}
}

// TestNoBareGoroutines reads the source of every package that runs in the node.
func TestNoBareGoroutines(t *testing.T) {
	const sources = `{{if and .Module .Module.Main}}{{range .GoFiles}}{{$.Dir}}/{{.}}{{"\n"}}{{end}}{{end}}`
	output, err := exec.Command("go", "list", "-deps", "-f", sources, "crib/sandbox/node", "crib/lab/fault").Output()
	if err != nil || len(output) == 0 {
		t.Fatalf("list the node's files: %v", err)
	}
	files := token.NewFileSet()
	for line := range strings.Lines(string(output)) {
		file, err := parser.ParseFile(files, strings.TrimSpace(line), nil, 0)
		if err != nil {
			t.Fatal(err)
		}
		if file.Name.Name == "guard" {
			continue
		}
		for node := range ast.Preorder(file) {
			if startsBareGoroutine(node) {
				t.Errorf("%v: a panic on this goroutine would end the node; use package guard", files.Position(node.Pos()))
			}
		}
	}
}

// startsBareGoroutine finds a go statement, and a call of some Go or AfterFunc whose function is not guarded.
func startsBareGoroutine(node ast.Node) bool {
	if _, isGo := node.(*ast.GoStmt); isGo {
		return true
	}
	receiver, name := callee(node)
	if receiver == "guard" || name != "Go" && name != "AfterFunc" {
		return false
	}
	args := node.(*ast.CallExpr).Args
	wrapper, _ := callee(args[len(args)-1])
	return wrapper != "guard"
}

// callee returns "a" and "B" for the call a.B(...).
func callee(node ast.Node) (receiver, name string) {
	call, ok := node.(*ast.CallExpr)
	if !ok {
		return "", ""
	}
	selector, ok := call.Fun.(*ast.SelectorExpr)
	if !ok {
		return "", ""
	}
	if ident, ok := selector.X.(*ast.Ident); ok {
		receiver = ident.Name
	}
	return receiver, selector.Sel.Name
}
