package gates

import (
	"cmp"
	"context"
	"errors"
	"io"
	"maps"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/tarebench/tare/baseline"
	"github.com/tarebench/tare/fidelity/report"
	"github.com/tarebench/tare/internal/abort"
	"github.com/tarebench/tare/internal/gpu"
	"github.com/tarebench/tare/internal/host"
	"github.com/tarebench/tare/internal/metrics"
	"github.com/tarebench/tare/internal/prom"
	"github.com/tarebench/tare/internal/remark"
	"github.com/tarebench/tare/internal/runner"
	"github.com/tarebench/tare/internal/settings"
	"github.com/tarebench/tare/internal/stats"
	"github.com/tarebench/tare/internal/target"
)

const needsReference = "set against to the URL of a reference server, or against_revision or server.against_command, for a paired run (TARE_AGAINST)"

func hasReference(cfg settings.Gates) bool {
	return cfg.Against != "" || cfg.Server.AgainstCommand != "" || cfg.AgainstRevision != ""
}

// isOnThisHost reports whether the candidate shares tare's CPUs, so that their state bears on it. A named target
// is remote even behind a loopback address, as through a tunnel.
func isOnThisHost(cfg settings.Gates) bool {
	return cfg.Server.Command != "" || cfg.URL == "" || cfg.Target == "" && baseline.HostOf(cfg.URL) == ""
}

// sides holds the servers of a gate: the candidate, and in a paired run the reference.
type sides struct {
	cfg  settings.Gates
	all  []*side // by metrics.Side
	seed uint64  // of their order
	run  *runner.Run

	turn    int // under way, from 1
	uneven  int // turns in which one side had a new launch, and the other a used one
	streams int // that the runtime is readied for at each launch; 0 if that is done once

	gpu *gpu.Monitor // nil unless gpu.source is read

	pollingEnded bool // a side has no page
	profiling    bool // the rounds that count are over
}

type side struct {
	target.Target
	conn   *target.Conn // the newest, open or not; nil before the first
	isOpen bool
	waits  remark.List // of the conns before
	fleet  prom.Fleet

	gpuRounds []metrics.GPURound
	lastRound time.Duration // how long that took
}

func newSides(o target.Options, paired bool) (*sides, error) {
	s := &sides{cfg: o.Settings, turn: 1, all: []*side{{Target: target.Candidate(o)}}}
	if s.cfg.Proxy != "" && (s.cfg.URL == "" || paired && s.cfg.Against == "") {
		return nil, errors.New("proxy is set, and tare itself starts a server on loopback, which to a proxy is another machine: unset proxy, or set url")
	}
	if !paired {
		return s, nil
	}
	if !hasReference(s.cfg) || s.cfg.URL == "" && s.cfg.Server.Command == "" {
		return nil, errors.New("a paired run needs both url, the server to judge, and against, the reference; server.command and server.against_command can stand for them")
	}
	s.all = append(s.all, &side{Target: target.Reference(o)})
	return s, nil
}

// attach ties the servers to a run, and builds them. Call it before the first is opened.
func (s *sides) attach(ctx context.Context, run *runner.Run) error {
	s.run, s.seed = run, run.TurnSeed()
	for _, c := range s.commands() {
		c.Folder = run.Folder
	}
	return s.build(ctx, run)
}

// settle readies the runtime for so many streams, until its result is called. Where other checks measure between
// this one's turns, each visit does so instead.
func (s *sides) settle(streams int) (undo func()) {
	if s.relaunched() {
		s.streams = max(streams, 1)
		return func() {}
	}
	return host.Settle(nil, streams, s.cfg.URL, s.cfg.Against)
}

func (s *sides) conn(of metrics.Side) *target.Conn { return s.all[of].conn }

func (s *sides) commands() (commands []*target.Command) {
	for _, side := range s.all {
		if c, ok := side.Target.(*target.Command); ok {
			commands = append(commands, c)
		}
	}
	return commands
}

// relaunched reports whether every round starts its servers afresh. A paired run does, since
// each launch runs a little faster or slower, and one launch is one piece of evidence.
func (s *sides) relaunched() bool { return len(s.all) > 1 && len(s.commands()) > 0 }

// order returns the sides in the order of turn n, from 1. Each goes first once in every two
// turns, and which of the two is random. The first turn begins with the candidate, since the
// prompts are sized on it.
func (s *sides) order(n int) []metrics.Side {
	order := []metrics.Side{metrics.Candidate, metrics.Reference}[:len(s.all)]
	block := (n - 1) / 2
	flipped := block > 0 && rand.New(rand.NewPCG(s.seed, uint64(block))).IntN(2) == 1
	if flipped != (n%2 == 0) {
		slices.Reverse(order)
	}
	return order
}

// groups returns, for round n, the sides that run together, group after group.
func (s *sides) groups(n int) [][]metrics.Side {
	if s.cfg.Server.OneAtATime && len(s.commands()) == 2 {
		return slices.Collect(slices.Chunk(s.order(n), 1))
	}
	return [][]metrics.Side{s.order(1)}
}

// open returns those of group that were not open before.
func (s *sides) open(ctx context.Context, group []metrics.Side) (opened []metrics.Side, err error) {
	var wanted []*target.Command
	for _, of := range group {
		if c, launched := s.all[of].Target.(*target.Command); launched && !s.all[of].isOpen {
			wanted = append(wanted, c)
		}
	}
	if wanted != nil {
		turn := ""
		if len(s.all) > 1 && !s.profiling {
			turn = target.Turn(s.turn, s.all[metrics.Candidate].Target, s.all[metrics.Reference].Target)
		}
		if err := s.run.AwaitServers(ctx, turn, wanted); err != nil {
			return nil, err
		}
	}
	for _, of := range group {
		side := s.all[of]
		if side.isOpen {
			continue
		}
		preferredModel := ""
		if candidate := s.conn(metrics.Candidate); candidate != nil {
			preferredModel = candidate.Model
		}
		conn, err := side.Open(ctx, preferredModel)
		if err != nil {
			return nil, err
		}
		if side.conn != nil {
			side.waits.Add(side.conn.Backoff.Remarks())
		}
		side.conn = conn
		side.isOpen = true
		opened = append(opened, of)
		if err := s.openGPU(ctx, side); err != nil {
			return nil, err
		}
	}
	return opened, nil
}

// watch runs work on a group that is open, and fails if one of its servers dies. One that has failed the work serves no other check.
func (s *sides) watch(ctx context.Context, group []metrics.Side, work func(context.Context) error) error {
	var conns []*target.Conn
	for _, of := range group {
		conns = append(conns, s.conn(of))
	}
	if s.streams > 0 {
		defer host.Settle(nil, s.streams, s.cfg.URL, s.cfg.Against)()
	}
	err := target.Watch(ctx, conns, work)
	if cause := abort.Cause(err); err != nil && (cause == report.AbortServerFailed || cause == report.AbortReference) {
		for _, conn := range conns {
			conn.Retire()
		}
	}
	return err
}

// visit opens each group of round n, hands it to work with those of it that need a warm-up,
// and lets go of it if the servers are relaunched.
func (s *sides) visit(ctx context.Context, n int, work func(ctx context.Context, group, cold []metrics.Side) error) error {
	s.turn = n
	for _, group := range s.groups(n) {
		cold, err := s.open(ctx, group)
		if err != nil {
			return err
		}
		err = s.watch(ctx, group, func(ctx context.Context) error { return work(ctx, group, cold) })
		if err != nil {
			return err
		}
		if !s.relaunched() {
			continue
		}
		for _, of := range group {
			if _, launched := s.all[of].Target.(*target.Command); launched {
				s.all[of].close()
			}
		}
	}
	if c := s.commands(); len(c) == 2 && (c[0].Earlier == 0) != (c[1].Earlier == 0) {
		s.uneven++
	}
	return nil
}

func (s *side) close() {
	if s.isOpen {
		s.conn.Close()
		s.isOpen = false
	}
}

// describe puts in the report what is measured, as far as the servers have been reached. It returns
// the other spellings that a golden file may have for the values of the workload.
func (s *sides) describe(r *report.Report, work map[string]string) (aliases map[string][]string) {
	candidate := s.conn(metrics.Candidate)
	if candidate == nil {
		r.Server = s.cfg.Secrets().SafeURL(s.cfg.URL)
		return nil
	}
	r.Server = candidate.Label + ", model " + candidate.ShownModel()
	if reference := s.all[len(s.all)-1].conn; len(s.all) > 1 && reference != nil && (r.ReferenceCommit == "" || reference.Model != candidate.Model) {
		r.Server += ", against " + reference.Label + ", model " + reference.ShownModel()
	}
	r.ServerVersion = candidate.Version
	r.Machine = cmp.Or(s.cfg.Target, r.Machine)
	r.Workload, aliases = candidate.Key()
	maps.Copy(r.Workload, work)
	return aliases
}

// finish asks the servers to stop, and gives the run all that there is to say of them.
func (s *sides) finish(run *runner.Run, work map[string]string) {
	var remarks remark.List
	for _, side := range s.all {
		side.close()
		if side.conn == nil {
			continue
		}
		if side.conn.IsEmbedded() {
			run.Caveats = append(run.Caveats, "the embedded mock engine was measured, and no real server: set url or server.command")
		}
		remarks.Add(side.conn.List, side.waits, side.conn.Backoff.Remarks())
		if side.conn.Model != s.conn(metrics.Candidate).Model {
			remarks.Warnf("the reference does not list the candidate's model, so two models are compared: set model if that is not meant")
		}
	}
	for _, c := range s.commands() {
		remarks.Add(c.List)
		for _, mark := range settings.UnfilledMarks(c.Text, nil) {
			remarks.Warnf("%s has %s, and server.vars gives it no value, so it went to the shell as it is", c.Setting, mark)
		}
		if c.Launches > 0 && c.Folder != "" {
			remarks.Routinef("launches of %s: %d; their output is in %s", c.Setting, c.Launches, c.LogName())
			if c.Shared > 0 {
				remarks.Routinef("of those, %d had served other checks before this one", c.Shared)
			}
			run.Files = append(run.Files, runner.File{Name: c.LogName(), InPlace: true, Write: func(io.Writer) error { return c.Log.Err() }})
		}
	}
	if c, launched := s.all[metrics.Candidate].Target.(*target.Command); launched && c.Starts != nil {
		run.ServedBefore = c.Before
		run.Summary.Totals.ServerStartS = new(stats.Round(stats.OfDurations(c.Starts).Percentile(50)/1000, 4))
	}
	if s.uneven > 0 {
		remarks.Warnf("in %s, one side was on a new launch and the other on one that had served other checks, as after a crash or a timeout: "+
			"if the server slows with use, run this check alone", stats.Count(s.uneven, "turn"))
	}
	remarks.Add(s.pollRemarks(), s.gpuRemarks(), run.Remarks)
	run.Summary.AddPages(s.pages())
	for name, rounds := range s.all[metrics.Candidate].fleet.Replicas {
		run.Summary.AddReplica(name, rounds)
	}
	run.Summary.AddGPU(s.all[metrics.Candidate].gpuRounds)
	run.Remarks = remarks
	s.describe(&run.Report, work)
}
