package config_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/tarebench/tare/config"
	_ "github.com/tarebench/tare/internal/settings"
)

func TestPlace(t *testing.T) {
	for _, tc := range []struct {
		env   string
		shard config.Shard
		want  string
	}{
		{"", config.Shard{}, "0 of 1"},
		{"SLURM_PROCID=2 SLURM_NTASKS=4", config.Shard{}, "2 of 4"},
		{"SLURM_PROCID=2 SLURM_NTASKS=4", config.Shard{Index: new(0), Count: new(2)}, "0 of 2"},
		{"SLURM_PROCID=2 SLURM_NTASKS=4", config.Shard{Count: new(1)}, "0 of 1"},
		{"SLURM_PROCID=0 SLURM_NTASKS=1", config.Shard{}, "0 of 1"},
		{"SLURM_NTASKS=4", config.Shard{}, "0 of 1"},
		{"SLURM_PROCID=0 SLURM_NTASKS=4 ENVIRONMENT=BATCH", config.Shard{}, "0 of 1"},
		{"SLURM_PROCID=0 SLURM_NTASKS=4 ENVIRONMENT=BATCH SLURM_STEP_ID=0", config.Shard{}, "0 of 4"},
		{"SLURM_PROCID=0 SLURM_NTASKS=4 SLURM_STEP_ID=4294967290", config.Shard{}, "0 of 1"},
		{"JOB_COMPLETION_INDEX=0", config.Shard{}, "0 of 1"},
		{"JOB_COMPLETION_INDEX=1", config.Shard{Count: new(3)}, "1 of 3"},

		{"JOB_COMPLETION_INDEX=1", config.Shard{}, "JOB_COMPLETION_INDEX is 1, but the number of shards is unknown; set TARE_SHARD_COUNT"},
		{"", config.Shard{Count: new(2)}, "shard.count is 2, but nothing says which shard this is; set TARE_SHARD_INDEX"},
		{"SLURM_PROCID=2 SLURM_NTASKS=4", config.Shard{Count: new(2)}, "SLURM_PROCID is 2, but must be from 0 to one below shard.count, which is 2"},
		{"SLURM_PROCID=x SLURM_NTASKS=4", config.Shard{}, `SLURM_PROCID: "x" is not a whole number`},
	} {
		for _, name := range []string{"SLURM_PROCID", "SLURM_NTASKS", "SLURM_STEP_ID", "ENVIRONMENT", "JOB_COMPLETION_INDEX"} {
			t.Setenv(name, "")
		}
		for pair := range strings.FieldsSeq(tc.env) {
			name, value, _ := strings.Cut(pair, "=")
			t.Setenv(name, value)
		}
		index, count, err := tc.shard.Place()
		got := fmt.Sprintf("%d of %d", index, count)
		if err != nil {
			got = err.Error()
		}
		assert.Equal(t, tc.want, got, tc.env)
	}
}
