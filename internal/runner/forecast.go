package runner

import (
	"fmt"
	"slices"
	"time"

	"github.com/tarebench/tare/fidelity/report"
	"github.com/tarebench/tare/internal/stats"
	"github.com/tarebench/tare/internal/target"
)

const (
	// UsualTurns is about how many a paired check takes.
	UsualTurns = 5

	usualVisits = 2 * UsualTurns // to one side or the other

	// A run is long from longRun on, and its forecast is repeated when the whole has changed by a factor of worthSaying.
	longRun, worthSaying = time.Minute, 1.5
)

// A forecast says how long a batch is likely to take: at first by its settings, and then by what it has measured.
type forecast struct {
	began time.Time
	said  time.Duration // of the whole batch

	launches int           // of the groups that are over
	busy     time.Duration // with those
}

func (f *forecast) add(s *target.Servers) {
	f.launches += s.Launches
	f.busy += s.Busy
}

// launch returns the usual time to start a server and stop it.
func (f *forecast) launch() time.Duration { return f.busy / time.Duration(max(f.launches, 1)) }

func (f *forecast) update(b *Batch) {
	if f.began.IsZero() {
		f.began = time.Now()
	}
	left, isWhole := f.left(b)
	whole := time.Since(f.began) + left
	isNews := float64(whole) > worthSaying*float64(f.said) || float64(f.said) > worthSaying*float64(whole)
	saysItself := len(b.seats) == 1 && b.seats[0].job.Check.Traits().FindsLoad
	if left < longRun || !isNews || saysItself || b.meter.Say == nil {
		return
	}
	line := "the run is likely to take " + Roughly(left)
	if f.said > 0 || whole-left > time.Second {
		line = "the rest of " + line
	}
	if !isWhole {
		line += " or more"
	}
	if slices.ContainsFunc(b.seats, (*seat).sweepsServers) {
		line += ", before the leaders of its sweep are measured again"
	}
	if !Fits(b.ctx, left) {
		line += fmt.Sprintf(", and %s leaves %s", limitOf(b.ctx).Name, Roughly(max(TimeLeft(b.ctx), 0)))
	}
	f.said = whole
	b.meter.Say(line)
}

// left also reports whether every part of that time is known.
func (f *forecast) left(b *Batch) (left time.Duration, isWhole bool) {
	type kind struct {
		check    report.Check
		scenario string
	}
	took := map[kind][]time.Duration{}
	for _, s := range b.seats {
		if s.run != nil && s.isDone && s.run.Err == nil {
			k := kind{s.job.Check, s.job.Scenario}
			took[k] = append(took[k], s.worked)
		}
	}
	isWhole = true
	launches := map[string]int{} // that each group has yet to make
	for _, s := range b.seats {
		if !s.enrolled || s.isDone {
			continue
		}
		likely, visits := max(s.job.Likely, s.job.Estimate), 1
		if s.takesTurns() {
			visits = usualVisits
		}
		if like := took[kind{s.job.Check, s.job.Scenario}]; like != nil {
			likely = like[len(like)-1]
		} else if s.takesTurns() && s.visits > 0 {
			likely = s.worked / time.Duration(s.visits) * usualVisits
		}
		isWhole = isWhole && likely > 0
		left = min(left+max(likely-s.worked, 0), Decade)
		if isUp := b.lease != nil && b.lease.key == s.job.Servers && !b.lease.servers.IsIdle(); s.job.Servers != "" && (s.takesTurns() || !isUp) {
			launches[s.job.Servers] = max(launches[s.job.Servers], visits-s.visits)
		}
	}
	soFar := *f
	soFar.add(b.lease.serversOrNone())
	for _, n := range launches {
		isWhole = isWhole && soFar.launches > 0
		left += soFar.launch() * time.Duration(n)
	}
	return left, isWhole
}

// Roughly gives a length of time in words.
func Roughly(d time.Duration) string {
	switch {
	case d < 2*time.Minute:
		return stats.Count(max(int(d.Round(time.Second)/time.Second), 1), "second")
	case d < 3*time.Hour:
		return fmt.Sprintf("%.0f minutes", d.Minutes())
	}
	return fmt.Sprintf("%.0f hours", d.Hours())
}
