package settings

import (
	"maps"
	"slices"
	"strconv"
	"strings"
)

// A Veeksha preflight file may hold these keys beside tare's own.
const (
	veekshaGroup  = "runtime"
	veekshaChecks = "checks"
)

var (
	veekshaNames = map[string]string{"runtime.max_sessions": "num_sessions"}

	// veekshaIgnored sizes pools of threads, which tare does not have.
	veekshaIgnored = []string{
		"runtime.num_client_threads", "runtime.num_dispatcher_threads", "runtime.num_completion_threads",
		"num_client_threads", "num_dispatcher_threads", "num_completion_threads",
	}
)

// pathwayChecks gives, for each check_ setting, the words that choose it in a
// list of checks: Veeksha's name, then tare's where that differs.
var pathwayChecks = []struct {
	setting string
	words   []string
}{
	{"check_text", []string{"chat"}},
	{"check_completions", []string{"completions"}},
	{"check_tts", []string{"tts"}},
	{"check_realtime_tts", []string{"streaming_tts_openai", "realtime_tts"}},
	{"check_vajra_tts", []string{"streaming_tts_vajra", "vajra_tts_stream"}},
	{"check_stt", []string{"stt"}},
}

func veekshaDefinition() (d definition) {
	for _, name := range slices.Concat([]string{veekshaChecks}, slices.Sorted(maps.Keys(veekshaNames)), veekshaIgnored) {
		d = append(d, setting{name: name})
	}
	return d
}

// checks turns a list of checks into the check_ settings. An empty list is all.
func (f *file) checks(e entry) error {
	texts, ok := scalars(e.value)
	if !ok {
		return errorAt(e.line, "checks: want a list, such as [chat, stt]")
	}
	chosen := splitList(normalName(strings.ToLower(strings.Join(texts, ","))))
	var words []string
	for _, c := range pathwayChecks {
		on := len(chosen) == 0 || slices.ContainsFunc(c.words, func(w string) bool { return slices.Contains(chosen, w) })
		f.implied = append(f.implied, given{c.setting, strconv.FormatBool(on), FromFile, f.at(e.line)})
		words = append(words, c.words...)
	}
	for _, word := range chosen {
		if !slices.Contains(words, word) {
			return errorAt(e.line, "checks: %s is not one of %s", quote(word), strings.Join(words, ", "))
		}
	}
	return nil
}
