package regress

import (
	"fmt"

	"github.com/tarebench/tare/fidelity/report"
	"github.com/tarebench/tare/internal/metrics"
	"github.com/tarebench/tare/internal/remark"
)

// Shard judges one of several shards. It has only a part of the samples, so the
// objectives and the baseline are left to the merge.
type Shard struct {
	Index, Count  int
	Update, Reset bool // as the user asked, which only the merge can do
}

// Judge is a Judge of the shard's one round.
func (j Shard) Judge(rounds []metrics.LoadRound, _ bool) (d Decision) {
	if q := rounds[0].Pooled.Requests; q.OK+q.Cancelled == 0 {
		d.fail("no request of this shard completed: " + append(q.Failures, report.Failure{Example: "it had none"})[0].Example)
		return d
	}
	merge := "tare merge"
	if j.Update {
		merge += " --update"
	}
	if j.Reset {
		merge += " --reset"
	}
	d.Verdict = report.Info
	d.Reasons = []string{fmt.Sprintf("this is shard %d of %d, and the verdict belongs to the pooled run", j.Index, j.Count)}
	d.Advise(remark.Advice{Why: "gather every shard's output folder, and run: " + merge + " -o OUT DIR...", NoCommand: true})
	return d
}
