package released_test

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// leaves returns the scalars of a JSON text by path, such as .gates[2].limit.
func leaves(t *testing.T, text string) map[string]any {
	t.Helper()
	var root any
	decoder := json.NewDecoder(strings.NewReader(text))
	decoder.UseNumber()
	require.NoError(t, decoder.Decode(&root))
	found := map[string]any{}
	var walk func(path string, value any)
	walk = func(path string, value any) {
		switch value := value.(type) {
		case map[string]any:
			for key, member := range value {
				walk(path+"."+key, member)
			}
		case []any:
			for i, item := range value {
				walk(fmt.Sprintf("%s[%d]", path, i), item)
			}
		default:
			found[path] = value
		}
	}
	walk("", root)
	return found
}

// assertKeeps checks that the JSON text got has every value of want, apart from
// those at the paths given. It may have more.
func assertKeeps(t *testing.T, want, got string, except ...string) {
	t.Helper()
	before := leaves(t, want)
	after := leaves(t, got)
	var lost []string
	for _, path := range missing(slices.Sorted(maps.Keys(before)), except) {
		value, found := after[path]
		if !found || value != before[path] {
			lost = append(lost, fmt.Sprintf("%s was %v, and is %v", path, before[path], value))
		}
	}
	assert.Empty(t, lost)
}
