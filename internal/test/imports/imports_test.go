package layout

import (
	"errors"
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/stretchr/testify/require"

	"github.com/bricklayer-storage/bricklayer/internal/command"
)

const top = "../.."

// sourceFiles lists the project's Go files: in a checkout, those that git does
// not ignore.
func sourceFiles(t *testing.T) []string {
	t.Helper()
	if _, err := os.Stat(top + "/.git"); err == nil {
		out, err := command.Run(t.Context(), "git", "-C", top, "ls-files", "-z", "--cached", "--others", "--exclude-standard", "*.go")
		require.NoError(t, err)
		return strings.Split(strings.TrimSuffix(string(out), "\x00"), "\x00")
	}
	var files []string
	require.NoError(t, fs.WalkDir(os.DirFS(top), ".", func(name string, _ fs.DirEntry, err error) error {
		if strings.HasSuffix(name, ".go") && !strings.HasPrefix(name, ".") {
			files = append(files, name)
		}
		return err
	}))
	return files
}

// check returns every breach of the rules in the named files.
func check(t *testing.T, files fs.FS, names []string) []string {
	t.Helper()
	var found []string
	packages := tree{}
	for _, name := range names {
		source, err := fs.ReadFile(files, name)
		// Git still lists a file whose deletion is not staged.
		if errors.Is(err, fs.ErrNotExist) || slices.Contains(strings.Split(name, "/"), "testdata") {
			continue
		}
		require.NoError(t, err)
		file, err := parser.ParseFile(token.NewFileSet(), name, source, parser.SkipObjectResolution)
		require.NoError(t, err)
		for _, decl := range file.Decls {
			if f, ok := decl.(*ast.FuncDecl); ok && f.Recv == nil && f.Name.Name == "init" {
				found = append(found, name+" has an init function")
			}
		}
		imports := packages[path.Dir(name)]
		for _, spec := range file.Imports {
			if imported := strings.Trim(spec.Path.Value, "\"`"); !strings.HasSuffix(name, "_test.go") && !slices.Contains(imports, imported) {
				imports = append(imports, imported)
			}
		}
		packages[path.Dir(name)] = imports
	}
	return append(found, packages.violations()...)
}

func TestTheProjectKeepsToItsLayout(t *testing.T) {
	files := sourceFiles(t)
	require.Contains(t, files, "internal/layout/layout_test.go")
	for _, breach := range check(t, os.DirFS(top), files) {
		t.Error(breach)
	}
}

func TestEachKindOfBreachIsFound(t *testing.T) {
	own := func(pkg string) string { return fmt.Sprintf("import _ %q", module+"/"+pkg) }
	const etcd = `import _ "go.etcd.io/etcd/client/v3"`
	for _, c := range []struct {
		files map[string]string
		// want is empty for files that keep to the rules.
		want string
	}{
		{map[string]string{"store/a.go": own("brick")}, "store may not import brick"},
		{map[string]string{"glusterfs/heal/a.go": own("store")}, "glusterfs/heal may not import store"},
		{map[string]string{"plugins/volume/a.go": own("plugins/device")}, "plugins/volume may not import plugins/device"},
		{map[string]string{"state/a.go": own("internal/size")}, "state may not import internal/size"},
		{map[string]string{"api/a.go": own("api/client")}, "api may not import api/client"},
		{map[string]string{"internal/x/a.go": own("store")}, "internal/x may not import store"},
		{map[string]string{"quorum/a.go": `import _ "github.com/google/uuid"`}, "quorum may not import github.com/google/uuid"},
		{map[string]string{"glusterd/a.go": etcd}, "glusterd may not import go.etcd.io/etcd/client/v3"},
		{map[string]string{"e2e/a.go": own("internal/x"), "internal/x/a.go": own("state")}, "e2e reaches the daemon's package state"},
		{map[string]string{"utils/a.go": ""}, "utils is covered by no rule"},
		{map[string]string{"plugins/a.go": ""}, "plugins is covered by no rule"},
		{map[string]string{"store/a_test.go": "func init() {}"}, "store/a_test.go has an init function"},
		{map[string]string{"store/a_test.go": own("brick"), "store/a.go": etcd}, ""},
		{map[string]string{"plugins/volume/a.go": own("plugins/volume/plan"), "brick/loop/a.go": own("brick/storage")}, ""},
	} {
		files, names := fstest.MapFS{}, []string(nil)
		for name, body := range c.files {
			files[name] = &fstest.MapFile{Data: []byte("package p\n" + body)}
			names = append(names, name)
		}
		require.Equal(t, c.want, strings.Join(check(t, files, names), "\n"), c.files)
	}
}
