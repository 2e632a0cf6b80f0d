package released_test

import (
	"flag"
	"go/types"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/tools/go/packages"

	"github.com/tarebench/tare/internal/selftest/testsupport"
)

var (
	apiOf = flag.String("api.of", "", "folder of the release whose API TestWriteAPI lists")
	apiTo = flag.String("api.to", "", "file that TestWriteAPI writes")
)

// publicPackages loads the packages that a program can import from the module in dir.
func publicPackages(t *testing.T, dir string) (public []*types.Package) {
	t.Helper()
	all, err := packages.Load(&packages.Config{Dir: dir, Mode: packages.NeedName}, "./...")
	require.NoError(t, err)
	var paths []string
	for _, pkg := range all {
		if pkg.Name != "main" && !strings.Contains(pkg.PkgPath+"/", "/internal/") {
			paths = append(paths, pkg.PkgPath)
		}
	}
	loaded, err := packages.Load(&packages.Config{Dir: dir, Mode: packages.NeedName | packages.NeedTypes}, paths...)
	require.NoError(t, err)
	for _, pkg := range loaded {
		require.Empty(t, pkg.Errors)
		public = append(public, pkg.Types)
	}
	return public
}

func everyName(string) bool { return true }

// lostFrom returns the lines of a released API that are not true of pkgs.
func lostFrom(released []string, pkgs []*types.Package) []string {
	names := map[string]bool{}
	for _, line := range released {
		name, _, _ := strings.Cut(line, " ")
		names[name] = true
	}
	return missing(released, listAPI(pkgs, func(name string) bool { return names[name] }))
}

func TestAPIIsKept(t *testing.T) {
	t.Parallel()
	present := publicPackages(t, testsupport.Path())
	for _, rel := range releases {
		lost := lostFrom(readLines(t, rel.stored("api.txt")), present)
		assert.Zero(t, len(lost), "programs written against %s rely on these, which no longer hold:\n%s", rel, strings.Join(lost, "\n"))
	}
}

func TestWriteAPI(t *testing.T) {
	if *apiOf == "" {
		t.Skip("for testdata/released/record.sh")
	}
	lines := listAPI(publicPackages(t, *apiOf), everyName)
	require.NoError(t, os.WriteFile(*apiTo, []byte(strings.Join(lines, "\n")+"\n"), 0o644))
}
