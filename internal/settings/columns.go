package settings

import (
	"errors"
	"fmt"
	"maps"
	"reflect"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/tarebench/tare/config"
)

var (
	columnsType    = reflect.TypeFor[config.Columns]()
	atName         = regexp.MustCompile(`([:=]\s*)(@[\w.]+)`) // such as Elasticsearch's @timestamp, which YAML wants in quotes
	errColumnsForm = errors.New("want a map from time, delay, session, input, output, blocks, prompt or body to the file's name for it, such as {time: ts, input: n_in}")
)

func parseColumns(text string) (columns config.Columns, err error) {
	root, err := parseTypedMap(atName.ReplaceAllString(text, `$1"$2"`))
	if err != nil {
		return columns, errColumnsForm
	}
	list, err := entries(root)
	if err != nil {
		return columns, err
	}
	for _, e := range list {
		field := reflect.ValueOf(&columns).Elem().FieldByNameFunc(func(name string) bool { return strings.EqualFold(name, e.key) })
		switch {
		case !field.IsValid() || e.value.Kind != yaml.ScalarNode || isNull(e.value):
			return columns, fmt.Errorf("%s: %w", quote(e.key), errColumnsForm)
		case field.String() != "":
			return columns, fmt.Errorf("%s is named twice", quote(e.key))
		}
		field.SetString(strings.TrimSpace(e.value.Value))
	}
	return columns, nil
}

// namedColumns returns the names that are set, by what they stand for.
func namedColumns(columns config.Columns) map[string]string {
	named := map[string]string{}
	for field, name := range reflect.ValueOf(columns).Fields() {
		if name.String() != "" {
			named[strings.ToLower(field.Name)] = name.String()
		}
	}
	return named
}

// checkColumns refuses a name that the kind of file has no use for.
func checkColumns(s config.Serving) error {
	file, takes := "prompts_file", []string{"prompt"}
	switch {
	case s.TraceFile != "":
		file, takes = "trace_file", []string{"time", "delay", "session", "input", "output", "blocks"}
	case s.RequestsFile != "":
		file, takes = "requests_file", []string{"time", "delay", "session", "input", "output", "prompt", "body"}
	case s.PromptsFile == "":
		return nil
	}
	for _, name := range slices.Sorted(maps.Keys(namedColumns(s.Columns))) {
		if !slices.Contains(takes, name) {
			return fmt.Errorf("serving.columns names the %s, and serving.%s takes only %s; serving.requests_file sends a file's own text, and serving.trace_file only its lengths",
				name, file, strings.Join(takes, ", "))
		}
	}
	if s.Columns.Prompt != "" && s.Columns.Body != "" {
		return errors.New("serving.columns names both the prompt and the body, which holds it: leave one out")
	}
	return nil
}
