package imports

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

const top = "../../.."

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
	packages, spread := tree{}, shapes{packages: map[string][]string{}, types: map[string][]string{}}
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
		found = append(found, spread.add(name, file)...)
		imports := packages[path.Dir(name)]
		for _, spec := range file.Imports {
			if imported := strings.Trim(spec.Path.Value, "\"`"); !strings.HasSuffix(name, "_test.go") && !slices.Contains(imports, imported) {
				imports = append(imports, imported)
			}
		}
		packages[path.Dir(name)] = imports
	}
	return slices.Concat(found, packages.violations(), spread.violations())
}

func TestTheProjectKeepsToItsLayout(t *testing.T) {
	files := sourceFiles(t)
	require.Contains(t, files, "internal/test/imports/imports_test.go")
	for _, breach := range check(t, os.DirFS(top), files) {
		t.Error(breach)
	}
}

func TestEachKindOfBreachIsFound(t *testing.T) {
	own := func(pkg string) string { return fmt.Sprintf("import _ %q", module+"/"+pkg) }
	const etcd = `import _ "go.etcd.io/etcd/client/v3"`
	many := func(n int, body string) map[string]string {
		files := map[string]string{}
		for i := range n {
			files[fmt.Sprintf("store/f%d.go", i)] = body
		}
		return files
	}
	for _, c := range []struct {
		files map[string]string
		// want is empty for files that keep to the rules.
		want string
	}{
		{map[string]string{"store/a.go": own("brick")}, "store may not import brick"},
		{map[string]string{"glusterfs/afr/a.go": own("store")}, "glusterfs/afr may not import store"},
		{map[string]string{"plugins/volume/a.go": own("plugins/device")}, "plugins/volume may not import plugins/device"},
		{map[string]string{"state/a.go": own("internal/size")}, "state may not import internal/size"},
		{map[string]string{"api/a.go": own("api/client")}, "api may not import api/client"},
		{map[string]string{"internal/x/a.go": own("store")}, "internal/x may not import store"},
		{map[string]string{"quorum/a.go": `import _ "github.com/google/uuid"`}, "quorum may not import github.com/google/uuid"},
		{map[string]string{"glusterd/a.go": etcd}, "glusterd may not import go.etcd.io/etcd/client/v3"},
		{map[string]string{"e2e/a.go": own("internal/x"), "internal/x/a.go": own("state")}, "e2e reaches the daemon's package state"},
		{map[string]string{"brick/scrub/a.go": own("brick")}, "brick/scrub may not import brick"},
		{map[string]string{"brick/scrub/a.go": own("brick/server")}, "brick/scrub may not import brick/server"},
		{map[string]string{"plugins/volume/placement/a.go": own("store")}, "plugins/volume/placement may not import store"},
		{map[string]string{"plugins/volume/repair/rebuild/a.go": `import _ "context"`}, "plugins/volume/repair/rebuild may not import context"},
		{map[string]string{"plugins/volume/placement/a.go": own("internal/rest")}, "plugins/volume/placement may not import internal/rest"},
		{map[string]string{"plugins/peer/a.go": own("peerapi")}, "plugins/peer may not import peerapi"},
		{map[string]string{"brick/a.go": own("store/storetest")}, "brick may not import store/storetest"},
		{map[string]string{"brick/a.go": `const a = "trusted.gfid"`}, `brick/a.go spells "trusted.gfid", which belongs in glusterfs/ondisk`},
		{map[string]string{"brick/a.go": "var a = 2*up > all"}, "brick/a.go counts 2 * up > all, which belongs in quorum"},
		{map[string]string{"brick/a.go": "var a = all/2 + 1"}, "brick/a.go counts all / 2 + 1, which belongs in quorum"},
		{many(21, ""), "store has 21 files; split it by job"},
		{many(11, "func (*T) f() {}"), "store.T has methods in 11 files; split it into parts"},
		{many(10, "func (*T) f() {}\nfunc (T) g() {}"), ""},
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
