package prom

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"

	"github.com/prometheus/common/expfmt"
	"github.com/prometheus/common/model"

	"github.com/tarebench/tare/internal/metrics"
)

// The limits on the series that are wanted.
const (
	maxSeries    = 50_000
	maxLineBytes = 64 << 10
	maxLabelWork = 4 << 20 // Prometheus's parser checks each label of a series against all before it
)

var errTooManyLabels = lastingError{errors.New("its series have too many labels")}

// A counterID names one series of a counter.
type counterID struct {
	figure metrics.PageFigure
	labels string
}

// A reading is what one page says of a model.
type reading struct {
	gauges   map[metrics.PageFigure]float64
	counters map[counterID]float64
	started  float64 // in Unix seconds: when its process did, if it says so

	chosen, passedOver string // two spellings of one name, if the page has such
}

// A family holds the series that are spelt alike.
type family struct {
	spelling string
	series   []series
}

func parsePage(page []byte, modelName string) (reading, error) {
	families, err := parseFamilies(page)
	if err != nil {
		return reading{}, err
	}
	keepModel(families, modelName)
	r := reading{gauges: map[metrics.PageFigure]float64{}, counters: map[counterID]float64{}, started: processStart(page)}
	for figure, names := range pageNames {
		first := slices.IndexFunc(names, func(name string) bool { return families[name] != nil })
		if first < 0 {
			continue
		}
		name := names[first]
		spellings := families[name]
		if len(spellings) > 1 {
			r.chosen, r.passedOver = spellings[0].spelling, spellings[1].spelling
		}
		parts := spellings[0].series
		if !byRequest[name] && !metrics.PageFigure(figure).IsShare() {
			if parts, err = withoutPartsOfTotals(parts); err != nil {
				return reading{}, err
			}
		}
		r.add(metrics.PageFigure(figure), parts)
	}
	return r, nil
}

// processStart reads the gauge that Prometheus's client libraries add. With labels it is a collector's, of some other process.
func processStart(page []byte) float64 {
	const name = "process_start_time_seconds"
	_, rest, _ := bytes.Cut(page, []byte("\n"+name+" "))
	line, _, _ := bytes.Cut(rest, []byte("\n"))
	seconds, _ := strconv.ParseFloat(string(bytes.TrimSpace(line)), 64) // 0 if there is none
	return seconds
}

// add takes the largest of a share, and adds up any other gauge. Series with the same labels count once.
func (r reading) add(figure metrics.PageFigure, parts []series) {
	byLabels := map[string]float64{}
	for _, s := range parts {
		key := s.key(s.names)
		byLabels[key] = max(byLabels[key], s.value)
	}
	for labels, v := range byLabels {
		switch {
		case figure.IsCounter():
			r.counters[counterID{figure, labels}] = v
		case figure.IsShare():
			r.gauges[figure] = max(r.gauges[figure], v)
		default:
			r.gauges[figure] += v
		}
	}
}

// parseFamilies returns, for each of pageNames on a page, its families, the shortest spelling first.
func parseFamilies(page []byte) (map[string][]family, error) {
	lines, aliases, err := wantedLines(page)
	if err != nil {
		return nil, err
	}
	parser := expfmt.NewTextParser(model.UTF8Validation)
	parsed, err := parser.TextToMetricFamilies(lines)
	if err != nil {
		return nil, errors.New("it is not in Prometheus's text format")
	}
	families := map[string][]family{}
	shortestFirst := func(a, b string) int { return cmp.Or(len(a)-len(b), cmp.Compare(a, b)) }
	for _, spelling := range slices.SortedFunc(maps.Keys(aliases), shortestFirst) {
		if all := seriesOf(parsed[aliases[spelling]]); all != nil {
			name := knownName(spelling)
			families[name] = append(families[name], family{spelling, all})
		}
	}
	for name := range families {
		if figureOf[name] != metrics.PageGenerated {
			return families, nil
		}
	}
	return nil, errors.New("it has none of the figures of vLLM, SGLang or llama.cpp")
}

// wantedLines picks the lines for Prometheus's parser, since a page has thousands. That does not
// take every spelling, so each line is under an alias.
func wantedLines(page []byte) (kept *bytes.Buffer, aliases map[string]string, err error) {
	kept, aliases = new(bytes.Buffer), map[string]string{}
	var count, labelWork int
	var unwanted []byte // the latest such name, which the next line is likely to have too
	for line := range bytes.Lines(page) {
		name, opening, rest := cutName(bytes.TrimSpace(line))
		if bytes.Equal(name, unwanted) {
			continue
		}
		spelling := string(name)
		if knownName(spelling) == "" {
			unwanted = name
			continue
		}
		labels := bytes.Count(rest, []byte("="))
		labelWork += labels * labels
		count++
		switch {
		case labelWork > maxLabelWork:
			return nil, nil, errTooManyLabels
		case len(line) > maxLineBytes:
			return nil, nil, lastingError{fmt.Errorf("a series is over the limit of %d KiB", maxLineBytes>>10)}
		case count > maxSeries:
			return nil, nil, lastingError{fmt.Errorf("it is over the limit of %d series", maxSeries)}
		}
		aliases[spelling] = cmp.Or(aliases[spelling], "m"+strconv.Itoa(len(aliases)))
		fmt.Fprintf(kept, "%s%s%s\n", aliases[spelling], opening, rest)
	}
	return kept, aliases, nil
}

// cutName parts a line into the name of its series, and what must follow a bare name to say the same.
// A name may be quoted, and then be in the braces, as in {"a.b",c="d"} 1.
func cutName(line []byte) (name []byte, opening string, rest []byte) {
	const blanks = " \t"
	line, inBraces := bytes.CutPrefix(line, []byte("{"))
	line, quoted := bytes.CutPrefix(bytes.TrimLeft(line, blanks), []byte(`"`))
	if quoted {
		name, rest, _ = bytes.Cut(line, []byte(`"`))
	} else if end := bytes.IndexAny(line, "{,}"+blanks); end > 0 && line[0] != '#' {
		name, rest = line[:end], line[end:]
	}
	if inBraces {
		return name, "{", bytes.TrimLeft(rest, ","+blanks)
	}
	return name, "", rest
}
