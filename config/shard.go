package config

import (
	"fmt"
	"os"
	"strconv"
	"strings"
	"time"
)

// Shard places this process in a serving run that spans machines.
type Shard struct {
	// Place of this shard, from 0. Unset, it is SLURM_PROCID or JOB_COMPLETION_INDEX.
	Index *int `tare:"index" min:"0" max:"99999"`

	// Number of shards. Unset, it is SLURM_NTASKS, or else 1.
	Count *int `tare:"count" min:"1" max:"100000"`

	// The common start, in RFC 3339. It also tells one run's shards from another's.
	StartAt time.Time `tare:"start_at"`
}

// Place returns this process's place among the shards of a run, counting from 0.
//
// Index and Count win where they are set. The rest comes from SLURM_PROCID and
// SLURM_NTASKS, or else from Kubernetes's JOB_COMPLETION_INDEX, which brings no
// count with it. A process in no job, in a job of one task, in the body of an
// sbatch script or in the shell of salloc is shard 0 of 1, as is one whose Count
// alone is set, to 1.
func (s Shard) Place() (index, count int, err error) {
	indexFrom, countFrom := "JOB_COMPLETION_INDEX", ""
	if inSlurmTask() {
		indexFrom, countFrom = "SLURM_PROCID", "SLURM_NTASKS"
	}

	count, counted, err := settingOrEnv(s.Count, countFrom)
	if err != nil {
		return 0, 0, err
	}
	if s.Count != nil {
		if countFrom = "shard.count"; count == 1 && s.Index == nil {
			return 0, 1, nil
		}
	}
	index, placed, err := settingOrEnv(s.Index, indexFrom)
	if err != nil {
		return 0, 0, err
	}
	if s.Index != nil {
		indexFrom = "shard.index"
	}

	switch {
	case !counted && index == 0:
		return 0, 1, nil
	case !counted:
		return 0, 0, fmt.Errorf("%s is %d, but the number of shards is unknown; set TARE_SHARD_COUNT", indexFrom, index)
	case !placed:
		return 0, 0, fmt.Errorf("%s is %d, but nothing says which shard this is; set TARE_SHARD_INDEX", countFrom, count)
	case index < 0 || index >= count:
		return 0, 0, fmt.Errorf("%s is %d, but must be from 0 to one below %s, which is %d", indexFrom, index, countFrom, count)
	}
	return index, count, nil
}

// inSlurmTask tells a task of srun from the body of an sbatch script and from the shell
// of salloc. Those run once however many tasks the job has, and may still see a
// SLURM_PROCID of 0.
func inSlurmTask() bool {
	const interactiveStep = "4294967290"
	rank, step := os.Getenv("SLURM_PROCID"), os.Getenv("SLURM_STEP_ID")
	inScript := rank == "0" && os.Getenv("ENVIRONMENT") == "BATCH" && step == ""
	return rank != "" && !inScript && step != interactiveStep
}

func settingOrEnv(set *int, variable string) (n int, ok bool, err error) {
	if set != nil {
		return *set, true, nil
	}
	text := strings.TrimSpace(os.Getenv(variable))
	if text == "" {
		return 0, false, nil
	}
	if n, err = strconv.Atoi(text); err != nil {
		return 0, false, fmt.Errorf("%s: %.80q is not a whole number", variable, text)
	}
	return n, true, nil
}
