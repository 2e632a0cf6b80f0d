package released_test

import (
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// A small API of the same build as tare's: package gates gives names to types of another.
const (
	innerSource = `package inner
		type Time int64
		func (t Time) Add(d int64) Time { return t }
		type Common struct{ Machine string }
		type SLO struct{ TTFT int64 }
		type Serving struct{ SLO SLO }
		type Shard struct{ Index *int }
		func (s Shard) Place() (int, error) { return 0, nil }
		type Gates struct{ Common; Serving Serving; Shard Shard }`
	gatesSource = `package gates
		import "inner"
		type Stamp = inner.Time
		type Config = inner.Gates
		type Client interface{ Call() }
		type Report struct{ Sent Stamp "json:\"sent_ns\"" }
		const Pass = "PASS"
		func Run(cfg Config) *Report { return nil }`
)

// onlyPackage imports itself, whatever the path.
type onlyPackage struct{ *types.Package }

func (p onlyPackage) Import(string) (*types.Package, error) { return p.Package, nil }

// smallAPI returns the two packages, with the inner one at innerPath. The edits are
// pairs of old and new text.
func smallAPI(t *testing.T, innerPath string, edits ...string) (inner, gates *types.Package) {
	t.Helper()
	check := func(path, source string, imported *types.Package) *types.Package {
		files := token.NewFileSet()
		file, err := parser.ParseFile(files, "source.go", strings.NewReplacer(edits...).Replace(source), 0)
		require.NoError(t, err)
		config := types.Config{Importer: onlyPackage{imported}}
		pkg, err := config.Check(module+"/"+path, files, []*ast.File{file}, nil)
		require.NoError(t, err)
		return pkg
	}
	inner = check(innerPath, innerSource, nil)
	return inner, check("gates", gatesSource, inner)
}

func releasedSmallAPI(t *testing.T) []string {
	_, gates := smallAPI(t, "internal/inner")
	return listAPI([]*types.Package{gates}, everyName)
}

func TestAPICheckFindsPlantedBreaks(t *testing.T) {
	for name, c := range map[string]struct{ old, new, lost string }{
		"deep field removed":     {"TTFT int64", "", "gates.Config.Serving.SLO.TTFT field int64"},
		"deep field retyped":     {"TTFT int64", "TTFT float64", "gates.Config.Serving.SLO.TTFT field int64"},
		"promoted field removed": {"Machine string", "", "gates.Config.Common.Machine field string"},
		"no longer embedded":     {"Common;", "Common Common;", "gates.Config.Common embedded"},
		"no longer comparable":   {"TTFT int64", "TTFT int64; More []int", "gates.Config.Serving.SLO comparable"},
		"deep method removed":    {"Place()", "place()", "gates.Config.Shard.Place method func() (int, error)"},
		"deep method retyped":    {"(int, error)", "(uint, error)", "gates.Config.Shard.Place method func() (int, error)"},
		"pointer receiver":       {"(s Shard)", "(s *Shard)", "gates.Config.Shard.Place callable on a value"},
		"alias loses a method":   {"Stamp = inner.Time", "Stamp inner.Time", "gates.Stamp.Add callable on a value"},
		"field loses its type":   {"Sent Stamp", "Sent int64", "gates.Report.Sent field gates.Stamp"},
		"JSON name changed":      {"sent_ns", "sent", "gates.Report.Sent json sent_ns"},
		"function removed":       {"Run(", "run(", "gates.Run func(gates.Config) (*gates.Report)"},
		"function gains options": {"cfg Config", "cfg Config, more ...int", "gates.Run func(gates.Config) (*gates.Report)"},
		"interface grows":        {"Call()", "Call(); Close()", "gates.Client type interface{Call func()}"},
		"constant changed":       {`"PASS"`, `"OK"`, `gates.Pass = "PASS"`},
	} {
		t.Run(name, func(t *testing.T) {
			_, gates := smallAPI(t, "internal/inner", c.old, c.new)
			assert.Contains(t, lostFrom(releasedSmallAPI(t), []*types.Package{gates}), c.lost)
		})
	}
}

func TestAPICheckAllowsMovesAndAdditions(t *testing.T) {
	config, gates := smallAPI(t, "config",
		"Config = inner.Gates", "Config struct{ inner.Common; Serving inner.Serving; Shard inner.Shard; Added int }",
		"TTFT int64", "Added bool; TTFT int64",
		"func Run(cfg", "func Added() {}; func (Config) Added2() {}; func Run(renamed",
	)
	assert.Empty(t, lostFrom(releasedSmallAPI(t), []*types.Package{config, gates}))
}
