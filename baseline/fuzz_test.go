package baseline_test

import (
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/tarebench/tare/baseline"
	"github.com/tarebench/tare/clients"
	"github.com/tarebench/tare/fidelity/report"
	"github.com/tarebench/tare/gates"
	"github.com/tarebench/tare/internal/metrics"
	"github.com/tarebench/tare/internal/regress"
	"github.com/tarebench/tare/internal/runner"
	"github.com/tarebench/tare/internal/settings"
)

// FuzzGolden judges runs against whatever is taken for a golden file.
func FuzzGolden(f *testing.F) {
	released, err := filepath.Glob("../testdata/released/*/baselines/*/*.json")
	require.NoError(f, err)
	require.NotEmpty(f, released)
	for _, path := range released {
		seed, err := os.ReadFile(path)
		require.NoError(f, err)
		f.Add(string(seed), uint16(20))
	}
	const series = `{"ttft_ms/256":[[1,2],[3]],"ttft_ms p50":[[1]],"ttft_ms p90":[[2]],"itl_ms p50":[[1],[2]],"output_tokens_per_s":[[9]]}`
	const run = `{"series":` + series + `}`
	for _, rest := range []string{
		`"runs":[` + run + `]`,
		`"runs":[` + run + `,` + run + `,` + run + `,` + run + `],"improved":` + series,
		`"prompts":{"input":{"words":4611686018427387904}},"runs":[` + run + `]`,
		`"runs":[{"series":{"ttft_ms/256":[[1e300,1e-300]],"ttft_ms p50":[[1e308]],"ttft_ms p90":[[1e-300]],"requests_per_s":[[1e308]]}}]`,
	} {
		f.Add(`{"schema":1,"definitions":1,"percentiles":"p",`+rest+`}`, uint16(500))
	}
	cfg := settings.Gates(gates.Defaults())

	f.Fuzz(func(t *testing.T, text string, ms uint16) {
		file, err := baseline.Parse(text)
		if err != nil {
			return
		}
		for _, size := range file.Prompts {
			require.LessOrEqual(t, size.Words, 1<<24)
		}
		took := time.Duration(ms) * time.Millisecond
		answer := clients.Record{Ready: 1, Sent: 1, Outputs: []clients.Stamp{clients.Stamp(2).Add(took), clients.Stamp(3).Add(2 * took)}}
		for _, rounds := range []int{1, 6} {
			judgeTTFT(cfg, file, answer, rounds)
			judgeLoad(cfg, file, answer, rounds)
		}
	})
}

func judgeTTFT(cfg settings.Gates, file *baseline.File, answer clients.Record, n int) {
	judge := runner.TTFTJudge(cfg, report.TTFT.Traits(), false)
	judge.Baseline.File = file
	judge.Lengths = slices.DeleteFunc([]int{64, 256, 1024, 4096}, func(length int) bool {
		return baseline.Store{}.Require(file, baseline.TTFTSeries(length)) != nil
	})
	if len(judge.Lengths) == 0 {
		return
	}
	var round metrics.Sequence
	for _, length := range judge.Lengths {
		round = append(round, metrics.Timed{Step: metrics.Step{Length: length}, Record: answer})
		judge.Entry(nil, nil).Improved(baseline.TTFTSeries(length), file.History(baseline.TTFTSeries(length)))
	}
	rounds := slices.Repeat([]metrics.Sequence{round}, n)
	judge.Judge(rounds, false)
	judge.Judge(rounds, true)
}

func judgeLoad(cfg settings.Gates, file *baseline.File, answer clients.Record, n int) {
	judge := runner.LoadJudge(cfg, regress.Baseline{File: file})
	if (baseline.Store{}).Require(file, judge.SeriesNames()...) != nil {
		return
	}
	pool := metrics.NewLoad(cfg)
	pool.Add(&answer)
	rounds := slices.Repeat([]metrics.LoadRound{pool.EndRound(1)}, n)
	judge.Judge(rounds, false)
	judge.Judge(rounds, true)
	judge.Merged = true
	judge.Judge(rounds[:1], true)
}
