package clients

import (
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// reset makes the close of p a reset.
func (p peer) reset() { _ = p.SetLinger(0) }

type fates struct{ failed, resent, dropped int }

// askAll sends so many requests from each of several workers.
func askAll(t *testing.T, c *Builtin, workers, each int) (f fates) {
	require.NoError(t, c.Connect(t.Context(), workers))
	var mu sync.Mutex
	var running sync.WaitGroup
	for range workers {
		running.Go(func() {
			for range each {
				rec := ask(c)
				mu.Lock()
				switch {
				case !rec.OK():
					f.failed++
				case rec.Dropped:
					f.dropped++
				case rec.Resent:
					f.resent++
				}
				mu.Unlock()
			}
		})
	}
	running.Wait()
	return f
}

func TestResetsOfRequestsThatWereReadShow(t *testing.T) {
	onBothClocks(t, func(t *testing.T, cfg Config) {
		for _, workers := range []int{1, 4} {
			var seen atomic.Int64
			c := open(t, "chat", serveRaw(t, func(p peer) {
				for p.request() != nil && seen.Add(1)%8 != 0 {
					p.send(goodAnswer)
				}
				p.reset()
			}), cfg)
			f := askAll(t, c, workers, 400/workers)
			t.Logf("%d workers: %+v", workers, f)
			assert.Greater(t, f.failed+f.dropped, 35, "of about 50")
		}
	})
}

func TestAResetIsDroppedOnceAConnectionHasLivedLonger(t *testing.T) {
	onBothClocks(t, func(t *testing.T, cfg Config) {
		var seen atomic.Int64
		c := open(t, "chat", serveRaw(t, func(p peer) {
			for p.request() != nil {
				switch seen.Add(1) {
				case 4:
					p.send(strings.Replace(goodAnswer, "\r\n", "\r\nConnection: close\r\n", 1))
				case 7:
					p.reset()
					return
				default:
					p.send(goodAnswer)
				}
			}
		}), cfg)
		c.pool.habits.longestIdle = time.Hour // so that no stall looks like an idle time-out
		assert.Equal(t, fates{dropped: 1}, askAll(t, c, 1, 8))
	})
}

func TestAResetOfAFirstRequestFails(t *testing.T) {
	onBothClocks(t, func(t *testing.T, cfg Config) {
		url := serveRaw(t, func(p peer) { p.request(); p.reset() })
		for _, p := range Pathways() {
			assert.Equal(t, fates{failed: 1}, askAll(t, open(t, p.Name, url, cfg), 1, 1), p.Name)
		}
	})
}

func TestALimitOnAnswersDropsNothing(t *testing.T) {
	onBothClocks(t, func(t *testing.T, cfg Config) {
		for _, limit := range []int{1, 7} {
			for name, linger := range map[string]time.Duration{"at once": 0, "with the next request unread": 5 * time.Millisecond} {
				c := open(t, "chat", serveRaw(t, func(p peer) {
					for n := 0; n < limit && p.request() != nil; n++ {
						p.send(goodAnswer)
					}
					time.Sleep(linger)
				}), cfg)
				f := askAll(t, c, 4, 30)
				assert.Equal(t, fates{resent: f.resent}, f, "closed after %d, %s", limit, name)
			}
		}
	})
}

func TestAnIdleTimeoutDropsNothing(t *testing.T) {
	onBothClocks(t, func(t *testing.T, cfg Config) {
		for _, resets := range []bool{false, true} {
			closed := make(chan struct{}, 8)
			c := open(t, "chat", serveRaw(t, func(p peer) {
				p.request()
				p.send(goodAnswer)
				time.Sleep(30 * time.Millisecond)
				if resets {
					p.reset()
				}
				_ = p.Close()
				closed <- struct{}{}
			}), cfg)
			c.pool.habits = habits{mostAnswers: 100, longestIdle: time.Hour} // no limit can explain it
			for range 3 {
				rec := ask(c)
				assert.Empty(t, rec.Error)
				assert.False(t, rec.Dropped)
				<-closed
			}
		}
	})
}

func TestAnIdleTimeoutExplainsOnlyWhatItCan(t *testing.T) {
	h := habits{longestIdle: 5 * time.Second}
	assert.False(t, h.explainByIdling(time.Second), "a connection has outlived that")
	assert.True(t, h.explainByIdling(4900*time.Millisecond))
	assert.False(t, h.explainByIdling(h.idleLimit), "what the pool still uses")
	assert.False(t, new(habits).explainByIdling(time.Millisecond), "a closed loop")
}
