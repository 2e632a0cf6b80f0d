package mockserver

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"
	"iter"
	"math"
	"slices"
	"strconv"
	"sync"

	"github.com/tarebench/tare/internal/clock"
	"github.com/tarebench/tare/internal/fault"
)

// A Stamp is a reading of the machine-wide monotonic clock, in nanoseconds. In
// JSON it is seconds, or null if it was never taken.
type Stamp int64

// MarshalJSON implements json.Marshaler.
func (s Stamp) MarshalJSON() ([]byte, error) {
	if s == 0 {
		return []byte("null"), nil
	}
	return strconv.AppendFloat(make([]byte, 0, 24), float64(s)/1e9, 'f', -1, 64), nil
}

// UnmarshalJSON implements json.Unmarshaler.
func (s *Stamp) UnmarshalJSON(data []byte) error {
	if string(data) == "null" {
		return nil
	}
	seconds, err := strconv.ParseFloat(string(data), 64)
	*s = Stamp(math.Round(seconds * 1e9))
	return err
}

// A Record is the mock's side of one request. If the client hangs up, it holds
// what happened until then.
type Record struct {
	// ID is the X-Tare-Request-Id header. Requests without one get -1, -2 and so on.
	ID       int     `json:"request_id"`
	Pathway  string  `json:"pathway"`
	Received Stamp   `json:"server_recv_time"`
	Start    Stamp   `json:"response_start_time"` // the end of input on a WebSocket; 0 on HTTP
	Sent     []Stamp `json:"server_send_times"`   // one for each chunk of output
	Inputs   []Stamp `json:"input_recv_times"`
	Repeats  int     `json:"repeats"` // earlier requests with this ID, whose records this one replaced
}

// mostRecords bounds the book of a mock that is left running. Later requests are
// served, but not recorded.
const mostRecords = 10_000_000

type book struct {
	mu      sync.Mutex
	pages   []*page
	byID    map[int]int // index in pages
	unnamed int
}

// A page is a Record that is still being written.
type page struct {
	mu sync.Mutex
	Record
}

func (p *page) write(change func(*Record)) {
	p.mu.Lock()
	defer p.mu.Unlock()
	change(&p.Record)
}

func (b *book) open(header, pathway string, received clock.Time) *page {
	b.mu.Lock()
	defer b.mu.Unlock()
	id, err := strconv.Atoi(header)
	if err != nil || id < 0 {
		b.unnamed--
		id = b.unnamed
	}
	p := &page{Record: Record{ID: id, Pathway: pathway, Received: Stamp(received)}}
	if i, seen := b.byID[id]; seen {
		p.Repeats, b.pages[i] = b.pages[i].Repeats+1, p
	} else if len(b.pages) < mostRecords {
		if b.byID == nil {
			b.byID = map[int]int{}
		}
		b.byID[id], b.pages = len(b.pages), append(b.pages, p)
	}
	return p
}

// all yields copies of the records, as the planted faults would have them.
func (b *book) all(faults fault.Set) iter.Seq[Record] {
	b.mu.Lock()
	pages := slices.Clone(b.pages)
	b.mu.Unlock()
	return func(yield func(Record) bool) {
		for _, p := range pages {
			var r Record
			p.write(func(live *Record) {
				r = *live
				r.Sent, r.Inputs = append([]Stamp{}, r.Sent...), append([]Stamp{}, r.Inputs...)
			})
			for _, r := range spoil(r, faults) {
				if !yield(r) {
					return
				}
			}
		}
	}
}

// spoil applies the faults of the book to every other record.
func spoil(r Record, faults fault.Set) []Record {
	switch {
	case r.ID%2 == 0:
	case faults.LostIDs:
		return nil
	case faults.RepeatedIDs:
		r.Repeats++
	case faults.StrayIDs:
		return []Record{r, {ID: -r.ID, Pathway: r.Pathway, Received: r.Received}}
	case faults.ClockStep != 0:
		step := Stamp(faults.ClockStep)
		if r.Received += step; r.Start != 0 {
			r.Start += step
		}
		for _, stamps := range [][]Stamp{r.Sent, r.Inputs} {
			for i := range stamps {
				stamps[i] += step
			}
		}
	}
	return []Record{r}
}

// writeRecords writes one JSON object, keyed by id, a record at a time.
func writeRecords(w io.Writer, records iter.Seq[Record]) {
	out := bufio.NewWriterSize(w, 64<<10)
	defer out.Flush()
	enc, separator := json.NewEncoder(out), ""
	fmt.Fprint(out, "{")
	for r := range records {
		fmt.Fprintf(out, `%s"%d":`, separator, r.ID)
		if separator = ","; enc.Encode(r) != nil {
			return // the client has left
		}
	}
	fmt.Fprint(out, "}\n")
}

// readRecords is the inverse of writeRecords.
func readRecords(r io.Reader) (records []Record, err error) {
	dec := json.NewDecoder(r)
	if _, err := dec.Token(); err != nil {
		return nil, err
	}
	for dec.More() {
		var rec Record
		if _, err := dec.Token(); err != nil {
			return nil, err
		}
		if err := dec.Decode(&rec); err != nil {
			return nil, err
		}
		rec.Sent = slices.Clone(rec.Sent) // without the room that decoding left
		records = append(records, rec)
	}
	_, err = dec.Token()
	return records, err
}
