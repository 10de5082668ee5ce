package imports

import (
	"fmt"
	"go/ast"
	"go/token"
	"go/types"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"
)

// Past these, a package or a type has more than one job.
const (
	maxFilesOfPackage = 20
	maxFilesOfType    = 10
)

var onDiskName = regexp.MustCompile("[\"`/](trusted\\.|\\.shard\\b|\\.glusterfs\\b)")

// shapes holds, for each package and each type, the product's files that it is spread over.
type shapes struct {
	packages, types map[string][]string
}

// add notes a file, and returns the breaches that are in it alone.
func (s shapes) add(name string, file *ast.File) (found []string) {
	pkg := path.Dir(name)
	if strings.HasSuffix(name, "_test.go") || matches([]string{"e2e/..."}, pkg) {
		return nil
	}
	s.packages[pkg] = append(s.packages[pkg], name)
	for node := range ast.Preorder(file) {
		switch node := node.(type) {
		case *ast.FuncDecl:
			if node.Recv != nil {
				receiver := pkg + "." + strings.TrimPrefix(types.ExprString(node.Recv.List[0].Type), "*")
				s.types[receiver] = slices.Compact(append(s.types[receiver], name))
			}
		case *ast.BasicLit:
			if pkg != "glusterfs/ondisk" && node.Kind == token.STRING && onDiskName.MatchString(node.Value) {
				found = append(found, fmt.Sprintf("%s spells %s, which belongs in glusterfs/ondisk", name, node.Value))
			}
		case *ast.BinaryExpr:
			if pkg != "quorum" && countsMajority(node) {
				found = append(found, fmt.Sprintf("%s counts %s, which belongs in quorum", name, types.ExprString(node)))
			}
		}
	}
	return found
}

// countsMajority knows the usual spellings: n/2+1, and 2*n compared with something.
func countsMajority(e *ast.BinaryExpr) bool {
	left, ok := e.X.(*ast.BinaryExpr)
	if !ok {
		return false
	}
	is := func(e ast.Expr, text string) bool { return types.ExprString(e) == text }
	switch e.Op {
	case token.ADD:
		return left.Op == token.QUO && is(left.Y, "2") && is(e.Y, "1")
	case token.GTR, token.GEQ, token.LSS, token.LEQ:
		return left.Op == token.MUL && is(left.X, "2")
	}
	return false
}

func (s shapes) violations() (found []string) {
	for _, pkg := range slices.Sorted(maps.Keys(s.packages)) {
		if n := len(s.packages[pkg]); n > maxFilesOfPackage {
			found = append(found, fmt.Sprintf("%s has %d files; split it by job", pkg, n))
		}
	}
	for _, name := range slices.Sorted(maps.Keys(s.types)) {
		if n := len(s.types[name]); n > maxFilesOfType {
			found = append(found, fmt.Sprintf("%s has methods in %d files; split it into parts", name, n))
		}
	}
	return found
}
