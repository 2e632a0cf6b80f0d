package workload

import (
	"bufio"
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"hash/crc64"
	"io"
	"iter"
	"os"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/tarebench/tare/clients"
	"github.com/tarebench/tare/internal/dataset"
	"github.com/tarebench/tare/internal/settings"
	"github.com/tarebench/tare/internal/spool"
)

// A requestsFile reads a requests file in batches. It keeps the text in a spool, and an index in
// memory. Its methods may be called from several goroutines.
type requestsFile struct {
	pathway clients.Pathway
	media   preparedMedia

	mu       sync.Mutex
	next     func() (dataset.Request, error, bool)
	stop     func()
	spool    *os.File
	size     int64
	sessions [][]spooled
	read     *opening
	trimmed  bool // it has all that a round can use

	sample   string          // of the user's own text
	usualID  int             // the median of the first list of token ids
	named    map[string]bool // the sessions of earlier batches
	bad      int             // entries that were met under load
	firstBad error
	otherURL error // of the first entry for another endpoint
}

// A spooled entry has its texts in a row: a body, or a system prompt and the user's turns.
type spooled struct {
	at, delay       time.Duration
	offset          int64
	texts           []spooledText
	sum             uint64 // of the texts, as recorded
	leftOut         int32  // bytes of those that are not in the spool
	ids             int32  // tokens, if its input has no text
	model           string // if it is to be asked for
	hasMedia        bool
	maxTokens       int
	exact, hasLimit bool
	unused          bool
}

var sumTable = crc64.MakeTable(crc64.ECMA)

type spooledText struct{ bytes, words int32 }

func (e *spooled) isBody() bool { return len(e.texts) == 1 }
func (e *spooled) turns() int   { return max(len(e.texts)-1, 1) }

// openRequests reads as much of the file as is known to be needed. A bad entry there is an error.
func openRequests(ctx context.Context, in setup) (*requestsFile, error) {
	cfg := in.cfg
	file, err := spool.New()
	if err != nil {
		return nil, err
	}
	f := &requestsFile{pathway: in.pathway, spool: file, read: newOpening(ctx, in, requestsSetting), named: map[string]bool{}}
	f.media.places = map[uint64]*io.SectionReader{}
	f.next, f.stop = iter.Pull2(f.read.Requests(settings.Path(cfg.RequestsFile)))
	err = f.readBatch(func(err error) error { return cmp.Or(err, context.Cause(ctx)) })
	if err == nil && f.read.entries == 0 {
		err = f.otherURL
	}
	if err == nil {
		err = f.read.check(cfg.RequestsFile)
	}
	if err != nil {
		f.close()
		return nil, err
	}
	if cfg.MaxInputTokens > 0 { // which entries are used shows only when the server's scale is known
		f.read.requests = 0
		f.read.keepCounts()
	}
	f.keepUsed()
	if err := f.prepareMedia(ctx); err != nil {
		f.close()
		return nil, err
	}
	return f, nil
}

// keepUsed leaves out the entries past the bounds. Where there are times, the bound on requests
// counts them in that order, and else session by session.
func (f *requestsFile) keepUsed() {
	var entries []*spooled
	for _, session := range f.sessions {
		for i := range session {
			entries = append(entries, &session[i])
		}
	}
	slices.SortStableFunc(entries, func(a, b *spooled) int { return cmp.Compare(a.at, b.at) })
	requests := 0
	for _, e := range entries {
		e.unused = f.read.isBeyond(e.at, requests)
		f.trimmed = f.trimmed || e.unused
		requests += e.turns()
	}
	for i := range f.sessions {
		f.sessions[i] = slices.DeleteFunc(f.sessions[i], func(e spooled) bool { return e.unused })
	}
	f.sessions = slices.DeleteFunc(f.sessions, func(session []spooled) bool { return len(session) == 0 })
}

// digest names the sessions that there are so far.
func (f *requestsFile) digest() string {
	sum := sha256.New()
	for place, session := range f.sessions {
		for _, e := range session {
			texts := slices.Clone(e.texts)
			texts[0].bytes += e.leftOut
			fmt.Fprintln(sum, place, (e.at - f.read.earliest).Round(time.Millisecond), e.sum, e.maxTokens, e.exact, texts)
			if e.delay > 0 || e.model != "" {
				fmt.Fprintln(sum, e.delay, e.model)
			}
		}
	}
	return fmt.Sprintf("%.8x", sum.Sum(nil))
}

func (f *requestsFile) close() {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.stop()
	_ = f.spool.Close()      // nothing of it is needed any more
	_ = f.media.file.Close() // which may be nil
}

// session returns the entries of session i, or nil past the last. It reads on if it must, and
// then only counts what is bad.
func (f *requestsFile) session(i int) []spooled {
	f.mu.Lock()
	defer f.mu.Unlock()
	for i >= len(f.sessions) && !f.read.whole && !f.read.timed && !f.trimmed {
		f.read.lazy = true
		if err := f.readBatch(f.countBad); err != nil {
			_ = f.countBad(err)
			f.read.whole = true
		}
	}
	if i >= len(f.sessions) {
		return nil
	}
	return f.sessions[i]
}

func (f *requestsFile) countBad(err error) error {
	if err != nil {
		f.bad++
		f.firstBad = cmp.Or(f.firstBad, err)
	}
	return nil
}

// readBatch adds sessions. check sees the error of each entry, or nil, and its own ends the batch.
func (f *requestsFile) readBatch(check func(error) error) error {
	out, places := bufio.NewWriterSize(f.spool, 1<<20), map[string]int{}
	var batch [][]spooled
	f.read.spare, f.read.spareBytes = 0, 0
	for enough := false; !enough; {
		r, bad, more := f.next()
		if !more {
			f.read.end()
			break
		}
		place, known := places[r.Session]
		if r.URL != "" && !goesTo(r, f.pathway) { // as a gateway's log has among its calls
			bad = nil
			r.Skip, f.otherURL = "entries for another endpoint", cmp.Or(f.otherURL, r.Where.Wrap(checkFits(r, f.pathway)))
		}
		if bad == nil && r.Skip == "" {
			bad = r.Where.Wrap(f.admit(&r, known))
		}
		if err := check(bad); err != nil {
			return err
		}
		if bad != nil || !f.count(r) {
			continue
		}
		if !known {
			place, batch = len(batch), append(batch, nil)
		} else if !r.Timed {
			r.At = batch[place][len(batch[place])-1].at
		}
		if r.Session != "" {
			places[r.Session] = place
		}
		e := f.write(out, r)
		batch[place] = append(batch[place], e)
		enough = f.read.add(e.at, r.Timed, e.turns(), int(f.size-e.offset))
	}
	if err := out.Flush(); err != nil {
		return fmt.Errorf("cannot keep the requests in a temporary file: %w", err)
	}
	f.addSessions(batch, places)
	return nil
}

// admit returns why an entry cannot be sent with the others, if it cannot.
func (f *requestsFile) admit(r *dataset.Request, inSession bool) error {
	err := f.read.admit(&r.Timing, inSession)
	if f.read.entries == 0 {
		f.read.lazy = !f.read.timed && f.read.span > 0 && f.read.requests == 0
	}
	return cmp.Or(err, checkFits(*r, f.pathway))
}

// count notes what is not sent as it is, and reports whether r gives a request.
func (f *requestsFile) count(r dataset.Request) bool {
	if r.Skip != "" {
		f.read.skip(r.Skip, r.Timing)
		return false
	}
	if r.Model != "" {
		f.read.pending.models.Add(r.Model, 1)
	}
	if r.Continues {
		f.read.pending.continuing++
	}
	for _, what := range r.Ignored {
		f.read.pending.unreplayed.Add(what, 1)
	}
	if r.Body != "" && !r.HasLimit && r.MaxTokens == 0 {
		f.read.pending.unlimited++
	}
	if inputMember(r.Body) == "prompt" {
		f.read.pending.withPrompt++
	}
	return true
}

func (f *requestsFile) write(out *bufio.Writer, r dataset.Request) spooled {
	const sampleBytes = 1024
	e := spooled{at: r.At, delay: r.Delay, leftOut: int32(len(r.Recorded) - len(r.Body)), offset: f.size, maxTokens: r.MaxTokens, exact: r.Exact, hasLimit: r.HasLimit}
	texts := append([]string{r.System}, r.Turns...)
	if r.Body != "" {
		texts = []string{r.Body}
		f.survey(&e, r.Body)
	}
	if settings.HasRecordedModels(f.read.cfg) {
		e.model = r.Model
	}
	for _, text := range texts {
		_, _ = out.WriteString(text) // Flush has the error
		e.sum = crc64.Update(e.sum, sumTable, []byte(cmp.Or(r.Recorded, text)))
		f.size += int64(len(text))
		said := text
		if r.Body != "" {
			said = textOf(r.Recorded)
		}
		e.texts = append(e.texts, spooledText{int32(len(text)), int32(countWords(said))})
		if room := sampleBytes - len(f.sample); room > 0 {
			f.sample += " " + strings.ToValidUTF8(said[:min(len(said), room)], "")
		}
	}
	return e
}

// survey finds what else than its text a server could cache of a body.
func (f *requestsFile) survey(e *spooled, body string) {
	counts, mediaBefore := &f.read.pending, f.read.pending.media
	for _, m := range mediaOf(body) {
		e.hasMedia = true
		if why := m.whyFixed(); why != "" {
			counts.fixedMedia.Add(why, 1)
		} else {
			counts.media++
		}
	}
	for _, list := range idLists(body) {
		e.ids += int32(list.Get("#").Int())
		if f.usualID == 0 {
			f.usualID = usualID(list)
		}
	}
	if counts.media > mediaBefore || e.ids > 0 || opensWithHeader(body) {
		counts.renewed++
	}
}

func (f *requestsFile) addSessions(batch [][]spooled, names map[string]int) {
	for _, session := range batch {
		slices.SortStableFunc(session, func(a, b spooled) int { return cmp.Compare(a.at, b.at) })
	}
	slices.SortStableFunc(batch, func(a, b []spooled) int { return cmp.Compare(a[0].at, b[0].at) })
	for name := range names {
		if f.named[name] {
			f.read.unreplayed.Add("the order within sessions whose entries lie far apart", 1)
		}
		f.named[name] = true
	}
	f.sessions = append(f.sessions, batch...)
}

// texts reads back those of an entry.
func (f *requestsFile) texts(e *spooled) ([]string, error) {
	texts, offset := make([]string, len(e.texts)), e.offset
	for i, t := range e.texts {
		text := make([]byte, t.bytes)
		if _, err := f.spool.ReadAt(text, offset); err != nil {
			return nil, err
		}
		texts[i] = string(text)
		offset += int64(t.bytes)
	}
	return texts, nil
}
