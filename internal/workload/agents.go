package workload

import (
	"context"
	"fmt"
	"iter"
	"math"
	"sort"
	"sync"
	"time"

	"github.com/tarebench/tare/clients"
	"github.com/tarebench/tare/clients/load"
	"github.com/tarebench/tare/config"
	"github.com/tarebench/tare/internal/settings"
)

// agents replays an agent trace. A prompt's text is made when its turn is near, and is not kept.
type agents struct {
	*agentsFile
	openings *pass // of the round under way
}

func openAgents(ctx context.Context, cfg config.Serving) (source, error) {
	file, err := readAgents(ctx, cfg)
	if err != nil {
		return source{}, fmt.Errorf("%s: %w", traceSetting, err)
	}
	a := &agents{agentsFile: file, openings: &pass{}}
	src := source{
		outlines: a.outlines, underWay: a.underWay, traffic: a.traffic, remarks: a.remarks, leastTokens: plannedTokens, lengthSetting: "serving.max_input_tokens",
		learn: func(server Server) (scale, error) { return learnVaried(server, a.input/a.requests) },
		describe: func(key map[string]string) {
			key["input"] = fmt.Sprintf("varied %s, agents %s", variedVersion, a.digest)
		},
		newRound:    func(tag uint64) { a.openings = &pass{tag: tag} },
		setsAnswers: true, sharesText: true, reusable: true,
	}
	if settings.HasRecordedModels(cfg) {
		src.models = a.models.Names()
	}
	return src, nil
}

// A pass gives blocks their text, and knows which of them each model has been sent.
type pass struct {
	tag uint64

	mu   sync.Mutex
	sent map[string][]bool // by model and block
}

// send marks a block of so many, and reports whether it had been sent before.
func (p *pass) send(model string, number int32, blocks int) (before bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.sent == nil {
		p.sent = map[string][]bool{}
	}
	if p.sent[model] == nil {
		p.sent[model] = make([]bool, blocks)
	}
	before, p.sent[model][number] = p.sent[model][number], true
	return before
}

func (a *agents) outlines(tag uint64, s scale) iter.Seq[outline] {
	return func(yield func(outline) bool) {
		own := &pass{tag: tag}
		for i := range a.sessions {
			if !yield(a.outline(i, 0, own, s)) {
				return
			}
		}
	}
}

// outline returns session i from a step of its main agent on.
func (a *agents) outline(i, from int, own *pass, s scale) outline {
	session := a.sessions[i]
	before := session.steps[from].turn - 1
	branch := func(last int, label func(clients.Request, int) clients.Request) load.Session {
		p := agentPlay{a.agentsFile, own, a.openings, s, session.blockTokens, last, label}
		return p.session(session.agent, from)
	}
	return outline{session: i, before: before, turns: session.turns - before, partial: before > 0, branch: branch}
}

// underWay takes points in time that are spread evenly over all sessions, since a long run finds a user in a long
// session more often than in a short one. The time of an answer is a guess that is the same for any server.
func (a *agents) underWay(tag uint64, s scale, seed int) iter.Seq[outline] {
	const perToken = 20 * time.Millisecond
	type point struct {
		session, step int
		end           time.Duration
	}
	var points []point
	var end time.Duration
	for i, session := range a.sessions {
		for k, step := range session.steps {
			for request := range (&agent{steps: []agentStep{step}}).requests {
				end += request.pause + time.Duration(request.output)*perToken
			}
			points = append(points, point{i, k, end})
		}
	}
	return func(yield func(outline) bool) {
		var passes []*pass
		uses := make([]int, len(a.sessions)) // two users of one session share only its opening
		for user := 0; ; user++ {
			at := time.Duration(evenly(user, math.Phi, seed) * float64(end))
			p := points[sort.Search(len(points)-1, func(i int) bool { return points[i].end > at })]
			if uses[p.session] == len(passes) {
				passes = append(passes, &pass{tag: tag + uint64(len(passes))})
			}
			uses[p.session]++
			if !yield(a.outline(p.session, p.step, passes[uses[p.session]-1], s)) {
				return
			}
		}
	}
}

// requests yields those of an agent and of its sub-agents.
func (a *agent) requests(yield func(*agentStep) bool) {
	for i := range a.steps {
		if !yield(&a.steps[i]) {
			return
		}
		for _, sub := range a.steps[i].subs {
			for step := range sub.requests {
				if !yield(step) {
					return
				}
			}
		}
	}
}

// traffic takes a prompt's tokens for its bytes, of which only the ratios count.
func (a *agents) traffic(s scale) *Traffic {
	n := float64(a.requests)
	t := &Traffic{Turns: n / float64(len(a.sessions)), Tokens: float64(a.output) / n, bytes: float64(a.input) / n, joinsMidway: true}
	for _, session := range a.sessions {
		var turns []sampledTurn
		for step := range session.requests {
			turns = append(turns, sampledTurn{step.pause, step.output, step.input})
			t.Pause += step.pause / time.Duration(a.requests)
		}
		t.sessions = append(t.sessions, turns)
	}
	t.usual = clients.Request{Prompt: freshVaried(s.words(int(t.bytes) - s.template())), MaxTokens: int(math.Ceil(t.Tokens))}
	return t
}

// An agentPlay is one session under way.
type agentPlay struct {
	file          *agentsFile
	own, openings *pass
	scale         scale
	blockTokens   int
	lastTurn      int
	label         func(req clients.Request, turn int) clients.Request
}

// session goes on after a failed request, since no prompt holds an answer.
func (p agentPlay) session(a *agent, at int) load.Session {
	s := load.Session{At: a.steps[at].pause, First: p.request(a, &a.steps[at])}
	var answered clients.Stamp // this agent's own latest request
	s.Fork = func(prev *clients.Record) (forks []load.Session) {
		answered = prev.Ended
		for _, sub := range a.steps[at].subs {
			if sub.steps[0].turn <= p.lastTurn {
				forks = append(forks, p.session(sub, 0))
			}
		}
		return forks
	}
	s.Next = func(last *clients.Record) (clients.Request, time.Duration, bool) {
		if at++; at == len(a.steps) || a.steps[at].turn > p.lastTurn {
			return clients.Request{}, 0, false
		}
		step := &a.steps[at]
		return p.request(a, step), max(step.afterSubs, answered.Add(step.pause).Sub(last.Ended)), true
	}
	return s
}

func (p agentPlay) request(a *agent, step *agentStep) clients.Request {
	path := p.file.blocksUpTo(step.lastBlock)
	passOf := func(number int32) *pass {
		if p.file.blocks[number].opening {
			return p.openings
		}
		return p.own
	}
	cached := 0
	for _, number := range path {
		if passOf(number).send(step.model, number, len(p.file.blocks)) {
			cached += p.blockTokens
		}
	}
	prompt := blockText(step.input, p.blockTokens, len(path), p.scale, func(k int) (uint64, uint64) { return passOf(path[k]).tag, uint64(path[k]) })
	label := clients.Label{Agent: a.number, PlannedInput: step.input, PlannedCached: cached, PlannedOutput: step.output}
	return p.label(clients.Request{Prompt: prompt, MaxTokens: step.output, Model: step.model, Label: label}, step.turn)
}
