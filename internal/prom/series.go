package prom

import (
	"maps"
	"slices"
	"strings"

	dto "github.com/prometheus/client_model/go"
)

const (
	modelLabel = "model_name"
	separator  = "\xff" // which no valid label has
)

// A series is one line of a page. It lacks the labels of ranks and, as in Prometheus, those that are empty.
type series struct {
	labels map[string]string
	names  []string // of labels, sorted
	value  float64
}

// seriesOf leaves out the series whose value is no count.
func seriesOf(parsed *dto.MetricFamily) (all []series) {
	for _, m := range parsed.GetMetric() {
		s := series{labels: map[string]string{}, value: m.GetUntyped().GetValue()}
		for _, l := range m.GetLabel() {
			if name := plainName(l.GetName()); l.GetValue() != "" && !rankLabels[name] {
				s.labels[name] = l.GetValue()
			}
		}
		s.names = slices.Sorted(maps.Keys(s.labels))
		if s.value >= 0 && s.value < 1e18 {
			all = append(all, s)
		}
	}
	return all
}

// key is the same for all series that agree in the labels of some names.
func (s series) key(names []string) string {
	var parts []string
	for _, name := range names {
		parts = append(parts, name, s.labels[name])
	}
	return strings.Join(parts, separator)
}

// keepModel takes out the series of other models, if any series names this one.
func keepModel(families map[string][]family, modelName string) {
	isOfModel := func(s series) bool { return s.labels[modelLabel] == modelName }
	isOfAModel := func(s series) bool { return s.labels[modelLabel] != "" }
	named := false
	for _, spellings := range families {
		named = named || slices.ContainsFunc(spellings[0].series, isOfModel)
	}
	if !named || modelName == "" {
		return
	}
	for _, spellings := range families {
		if f := &spellings[0]; slices.ContainsFunc(f.series, isOfAModel) {
			f.series = slices.DeleteFunc(f.series, func(s series) bool { return !isOfModel(s) })
		}
	}
}

// withoutPartsOfTotals takes out each series that has all the labels of another, and more. That
// other is a total if it is no less, as SGLang's priority="" is beside priority="1".
func withoutPartsOfTotals(all []series) ([]series, error) {
	const maxShapes = 16
	shapes, present := map[string][]string{}, map[string]float64{}
	for _, s := range all {
		shapes[strings.Join(s.names, separator)] = s.names
		present[s.key(s.names)] = max(present[s.key(s.names)], s.value)
	}
	if len(shapes) > maxShapes {
		return nil, errTooManyLabels
	}
	return slices.DeleteFunc(all, func(s series) bool {
		for _, names := range shapes {
			if len(names) < len(s.names) && present[s.key(names)] >= s.value {
				return true
			}
		}
		return false
	}), nil
}
