package main

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"
	"go.yaml.in/yaml/v3"

	"github.com/tarebench/tare/internal/ground/settings"
)

// flagName spells a setting as a flag. One in a group keeps its name.
func flagName(setting string) string {
	if strings.Contains(setting, ".") {
		return setting
	}
	return strings.ReplaceAll(setting, "_", "-")
}

// givenFlags returns the values of those flags of cmd that were given, by the name
// of their setting. A path starts at the working folder, as a shell completes it.
func givenFlags(cmd *cobra.Command, names []string) (map[string]string, error) {
	given := map[string]string{}
	preflight, gates := settings.Defaults[settings.Preflight](), settings.Defaults[settings.Gates]()
	ofGates := settings.Values(gates)
	for _, name := range names {
		f := cmd.Flags().Lookup(flagName(name))
		if !f.Changed {
			continue
		}
		value := f.Value.String()
		var err error
		switch _, ok := ofGates[name]; {
		case (name == "config" || name == "baseline_dir") && value != "" && !strings.HasPrefix(value, "~/"):
			value, err = filepath.Abs(value)
		case ok:
			err = settings.Set(&gates, name, value)
		default:
			err = settings.Set(&preflight, name, value)
		}
		if err != nil {
			return nil, fmt.Errorf("--%s: %w", f.Name, err)
		}
		given[name] = value
	}
	return given, nil
}

// namedIn returns the variables, such as TARE_SERVING_RATE, of the settings that a
// file mentions, even if only to give the default. The file has been loaded, so it
// is sound.
func namedIn(config string) map[string]bool {
	named := map[string]bool{}
	var walk func(prefix string, group map[string]any)
	walk = func(prefix string, group map[string]any) {
		for key, value := range group {
			if inner, ok := value.(map[string]any); ok {
				walk(prefix+key+".", inner)
			} else if value != nil {
				named[settings.Env(prefix+key)] = true
			}
		}
	}
	var root map[string]any
	if data, err := os.ReadFile(config); err == nil && yaml.Unmarshal(data, &root) == nil {
		walk("", root)
	}
	return named
}
