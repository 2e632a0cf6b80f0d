package baseline

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"math"
	"regexp"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/tarebench/tare/internal/escape"
	"github.com/tarebench/tare/internal/stats"
)

const maxFileBytes = 64 << 20

// A later run builds a prompt of the stored size, so that size must be one that a run can have had.
const (
	maxBuiltInWords = 1 << 21 // twice the longest that the settings allow
	maxOwnWords     = 1 << 24 // as many as fit in long.prompt_file
	maxTokens       = 1 << 26
)

var (
	conflictMarker = regexp.MustCompile(`(?m)^(<{7}|={7}|>{7}|\|{7})`)

	// A JSON string holds no line break, so this cannot match within one.
	spreadRound = regexp.MustCompile(`\[\n[-+.\de,\s]+\]`)
)

// encode writes f for a diff: indented, a round to a line, to three decimals.
func (f File) encode() ([]byte, error) {
	f.Schema = Schema
	f.Runs = slices.Clone(f.Runs)
	f.ImprovedHost = roundedHosts(f.ImprovedHost)
	for i, run := range f.Runs {
		f.Runs[i].Host = roundedHosts(run.Host)
		f.Runs[i].Answers = nil
		for _, a := range run.Answers {
			means := rounded([]float64{a.Tokens, a.TokensPerChunk})
			f.Runs[i].Answers = append(f.Runs[i].Answers, Answers{Tokens: means[0], TokensPerChunk: means[1]})
		}
		f.Runs[i].Series = map[string]Rounds{}
		for name, rounds := range run.Series {
			for _, round := range rounds {
				f.Runs[i].Series[name] = append(f.Runs[i].Series[name], rounded(round))
			}
		}
	}
	f.Summary = f.summarize()
	var b bytes.Buffer
	enc := json.NewEncoder(&b)
	enc.SetEscapeHTML(false)
	enc.SetIndent("", "  ")
	if err := enc.Encode(f); err != nil {
		return nil, err
	}
	data := spreadRound.ReplaceAllFunc(b.Bytes(), func(round []byte) []byte {
		return fmt.Appendf(nil, "[%s]", bytes.Join(bytes.Fields(round[1:len(round)-1]), []byte(" ")))
	})
	if len(data) > maxFileBytes {
		return nil, fmt.Errorf("the file would be over the limit of %d MiB", maxFileBytes>>20)
	}
	return data, nil
}

func roundedHosts(hosts []Host) (out []Host) {
	for _, h := range hosts {
		out = append(out, Host{ProbeMS: rounded(h.ProbeMS), Pressure: rounded(h.Pressure), Stolen: math.Round(h.Stolen*1000) / 1000, GPU: h.GPU})
	}
	return out
}

// rounded keeps a positive sample positive, because a later run is judged by
// its ratio to these.
func rounded(samples []float64) []float64 {
	out := make([]float64, len(samples))
	for i, v := range samples {
		switch {
		case v > 1e12: // it has no third decimal to round
			out[i] = v
		case v > 0:
			out[i] = max(1, math.Round(v*1000)) / 1000
		}
	}
	return out
}

// Parse returns the golden file that has a text, or says what is wrong with it.
func Parse(text string) (*File, error) {
	lineAt := func(offset int) int { return 1 + strings.Count(text[:offset], "\n") }
	if strings.TrimSpace(text) == "" {
		return nil, errors.New("damaged: the file is empty")
	}
	if at := conflictMarker.FindStringIndex(text); at != nil {
		return nil, fmt.Errorf("a merge conflict is marked on line %d", lineAt(at[0]))
	}

	// The schema comes first, since a newer file may have any other shape.
	var head struct{ Schema int }
	err := json.Unmarshal([]byte(text), &head)
	if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
		return nil, fmt.Errorf("damaged: not valid JSON on line %d: %w", lineAt(int(syntax.Offset)), err)
	} else if err != nil || head.Schema < 1 {
		return nil, errors.New("damaged: it has no schema number")
	} else if head.Schema > Schema {
		return nil, fmt.Errorf("a newer tare wrote it, in schema %d, and this one reads up to %d; upgrade tare to use it", head.Schema, Schema)
	}

	var f File
	dec := json.NewDecoder(strings.NewReader(text))
	dec.DisallowUnknownFields() // the next update would drop them
	if err = dec.Decode(&f); err == nil {
		err = checkMembers("the file", gjson.Parse(text))
	}
	if err == nil {
		err = f.check()
	}
	if err != nil {
		return nil, fmt.Errorf("damaged: %s", escape.Line(escape.Cut(err.Error(), 300)))
	}
	if f.Definitions > stats.Definitions {
		return nil, fmt.Errorf("a newer tare wrote it, with definitions %d, and this one has %d; upgrade tare to use it", f.Definitions, stats.Definitions)
	}
	return &f, nil
}

// checkMembers finds what encoding/json passes over: a null, which it would read
// as a sample of 0, and a repeated member, as a merge that kept both sides leaves.
func checkMembers(name string, v gjson.Result) (err error) {
	if v.Type == gjson.Null {
		return fmt.Errorf("%q has a null", name)
	}
	if v.Type != gjson.JSON {
		return nil
	}
	seen := map[string]bool{}
	v.ForEach(func(key, value gjson.Result) bool {
		switch {
		case v.IsArray():
			err = checkMembers(name, value)
		case seen[key.Str]:
			err = fmt.Errorf("%q appears twice", key.Str)
		default:
			seen[key.Str] = true
			err = checkMembers(key.Str, value)
		}
		return err == nil
	})
	return err
}

// check refuses what a later run could not be held to.
func (f *File) check() error {
	if f.Definitions < 1 || f.Percentiles == "" {
		return errors.New("it does not name its definitions and percentiles")
	}
	for _, name := range slices.Sorted(maps.Keys(f.Prompts)) {
		if err := f.Prompts[name].check(); err != nil {
			return fmt.Errorf("the prompt %q %w", name, err)
		}
	}
	if len(f.Runs) == 0 {
		return errors.New("it has no runs")
	}
	for i, run := range f.Runs {
		if err := run.check(); err != nil {
			return fmt.Errorf("run %d: %w", i+1, err)
		}
	}
	if len(f.Improved) > 0 {
		return Run{Series: f.Improved, Host: f.ImprovedHost}.check()
	}
	return nil
}

func (p Prompt) check() error {
	if p.Words < 1 || p.Tokens < 0 {
		return errors.New("has no words, or a negative size")
	}
	// Only the user's own text is longer than the built-in one, and the server has counted it.
	if p.Tokens > maxTokens || p.Words > maxOwnWords || p.Words > max(maxBuiltInWords, 2*p.Tokens) {
		return fmt.Errorf("has %d words and %d tokens, which no run can have sent", p.Words, p.Tokens)
	}
	return nil
}

func (r Run) check() error {
	if len(r.Series) == 0 {
		return errors.New("it has no series")
	}
	for _, h := range r.Host {
		noTime := func(ms float64) bool { return !(ms > 0) }
		noShare := func(share float64) bool { return !(share >= 0 && share <= 1) }
		if slices.ContainsFunc(h.ProbeMS, noTime) || slices.ContainsFunc(h.Pressure, noShare) || noShare(h.Stolen) {
			return errors.New("its host has a probe that took no time, or a share outside 0 to 1")
		}
		if g := h.GPU; g != nil && (noShare(g.Throttled) || noShare(g.OtherWork) || g.ClockMHz < 0) {
			return errors.New("its GPU has a negative clock, or a share outside 0 to 1")
		}
	}
	for _, name := range slices.Sorted(maps.Keys(r.Series)) {
		if len(r.Series[name]) == 0 {
			return fmt.Errorf("the series %q is empty", name)
		}
		for _, round := range r.Series[name] {
			if len(round) == 0 {
				return fmt.Errorf("the series %q has an empty round", name)
			}
			for _, v := range round {
				if v < 0 || math.IsNaN(v) || math.IsInf(v, 0) {
					return fmt.Errorf("the series %q has the sample %v, which is negative or not finite", name, v)
				}
			}
		}
	}
	return nil
}
