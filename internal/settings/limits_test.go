package settings

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tarebench/tare/internal/figure"
)

func TestLimitsInEverySpelling(t *testing.T) {
	cleanEnv(t)
	want := figure.Limits{{Metric: "tpot_ms", Stat: "p50"}: {Pct: 2.5}, {Metric: "ttft_ms", Stat: "p90"}: {Amount: 20}}
	for _, flags := range []map[string]string{
		{"limits": "{tpot_ms.p50: 2.5%, ttft_ms.p90: 20ms}"},
		{"limits": `{"tpot_ms.p50":"2.5%","ttft_ms.p90":"0.02s"}`},
		{"limits": "tpot_ms.p50=2.5%,ttft_ms.p90=20ms"},
		{"limits": "TPOT_ms p50:+2.5 %; ttft_ms.P90 = 20 MS"},
		{"config": writeConfig(t, "limits:\n  tpot_ms.p50: 2.5%\n  ttft_ms.p90: 20ms\n")},
		{"config": writeConfig(t, "limits:\n  tpot_ms: {p50: 2.5%}\n  ttft_ms:\n    p90: 20 ms\n")},
	} {
		cfg, err := loadWith[Gates](flags)
		require.NoError(t, err, flags)
		for _, written := range []map[string]string{cfg.Limits, FromValues[Gates](Values(cfg)).Limits} {
			got, err := figure.ParseLimits(written)
			require.NoError(t, err, flags)
			assert.Equal(t, want, got, flags)
		}
	}
}

func TestAWrongLimitIsNamed(t *testing.T) {
	cleanEnv(t)
	for text, want := range map[string]string{
		"tpot.p50=3%":                   `"tpot.p50": no gate has that figure; they have e2e_ms,`,
		"tpot_ms.p99=3%":                "the gates on tpot_ms are at p50, p90",
		"output_tokens_per_s.p50=3%":    "has no percentiles",
		"tpot_ms/256.p50=3%":            "only ttft_ms has gates for a part",
		"ttft_ms/512.p50=3%":            "not in ttft.prompt_lengths",
		"tpot_ms.p50=3":                 "write a percentage such as 2.5%, or a time",
		"tpot_ms.p50=-3%":               "is not a limit",
		"tpot_ms.p50=2,5%":              "with a point in a decimal",
		"output_tokens_per_s=20ms":      "as a percentage",
		"output_tokens_per_s=120%":      "over 100%",
		"tpot_ms.p50=3%,tpot_ms p50=4%": "named twice",
		"3%":                            "want a map from figures to limits",
	} {
		_, err := loadWith[Gates](map[string]string{"limits": text})
		assert.ErrorContains(t, err, want, text)
	}
}

func TestColumnsAsTheyAreTyped(t *testing.T) {
	for _, text := range []string{`{time: @timestamp, input: n in}`, `Time=@timestamp;input=n in`, `{"time":"@timestamp","input":"n in"}`} {
		cfg := Defaults[Gates]()
		require.NoError(t, Set(&cfg, "serving.columns", text))
		assert.Equal(t, []string{"@timestamp", "n in"}, []string{cfg.Serving.Columns.Time, cfg.Serving.Columns.Input})
		assert.Equal(t, cfg.Serving.Columns, FromValues[Gates](Values(cfg)).Serving.Columns)
		require.ErrorContains(t, Validate(cfg), "serving.columns has no effect")
		require.ErrorContains(t, Set(&cfg, "serving.columns", "when: ts"), `"when": want a map from time`)
	}
}
