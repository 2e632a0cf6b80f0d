package gates

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/tarebench/tare/baseline"
	"github.com/tarebench/tare/fidelity/report"
	"github.com/tarebench/tare/internal/tell"
)

func TestRoundsOfAMinute(t *testing.T) {
	held := &baseline.File{}
	for name, c := range map[string]struct {
		file               *baseline.File
		update, suspicious bool
		limit              time.Duration
		rounds             int
		err, warning       string
	}{
		"no baseline":           {nil, false, true, time.Hour, 1, "", ""},
		"a new baseline":        {nil, true, false, 6 * time.Minute, 5, "", ""},
		"no time for one":       {nil, true, false, 4 * time.Minute, 1, "a baseline takes 5 rounds: this run needs about 4m0s", ""},
		"a clear pass":          {held, true, false, 2 * time.Minute, 1, "", ""},
		"a suspicion":           {held, false, true, time.Hour, 10, "", ""},
		"a third is left alone": {held, false, true, 9 * time.Minute, 5, "", "only 5 of the 10 rounds"},
	} {
		synctest.Test(t, func(t *testing.T) {
			ctx, cancel := context.WithTimeout(t.Context(), c.limit)
			defer cancel()
			cfg, r := Defaults(), new(report.Report)
			cfg.Update = c.update
			b := newBudget(ctx, cfg, &tell.Golden{File: c.file}, 5, 10)
			var rounds int
			var err error
			for more := true; more; {
				time.Sleep(time.Minute)
				rounds++
				more, err = b.another(ctx, r, rounds, time.Minute, func() bool { return c.suspicious })
			}
			assert.Equal(t, c.rounds, rounds, name)
			if assert.Equal(t, c.err != "", err != nil, name) && err != nil {
				assert.ErrorContains(t, err, c.err)
			}
			if assert.Equal(t, c.warning != "", r.Warnings != nil, name) && r.Warnings != nil {
				assert.Contains(t, r.Warnings[0], c.warning)
			}
		})
	}
}
