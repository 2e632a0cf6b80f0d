package workload

import (
	"cmp"
	"context"
	"encoding/base64"
	"hash/crc64"
	"io"
	"os"
	"runtime"
	"slices"
	"strings"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/tarebench/tare/internal/media"
	"github.com/tarebench/tare/internal/progress"
	"github.com/tarebench/tare/internal/spool"
)

// preparedMedia keeps those of a file in a temporary file, each in the form that is quick to vary.
type preparedMedia struct {
	mu     sync.Mutex
	file   *os.File
	size   int64
	places map[uint64]*io.SectionReader // by the sum of the original; nil for one that stays as it is
	failed error                        // the first, with one that seemed as if it could be varied
}

// vary takes and returns base64, which is empty if the medium stays as it is.
func (p *preparedMedia) vary(data string, tag uint64) string {
	place, sum := p.prepare(data)
	if place == nil {
		return ""
	}
	varied := make([]byte, place.Size())
	_, err := place.ReadAt(varied, 0)
	if err == nil {
		varied, err = media.Vary(varied, seeded(tag, sum))
	}
	if err != nil {
		p.fail(err)
		return ""
	}
	return base64.StdEncoding.EncodeToString(varied)
}

func (p *preparedMedia) fail(err error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.failed = cmp.Or(p.failed, err)
}

func (p *preparedMedia) prepare(data string) (place *io.SectionReader, sum uint64) {
	sum = crc64.Checksum([]byte(data), sumTable)
	p.mu.Lock()
	place, known := p.places[sum]
	p.mu.Unlock()
	if known || !media.CanVary(decoded(data)) {
		return place, sum
	}
	prepared, err := media.Prepare(decoded(data))
	p.mu.Lock()
	defer p.mu.Unlock()
	if err == nil {
		place, err = p.keep(prepared)
	}
	p.places[sum], p.failed = place, cmp.Or(p.failed, err)
	return place, sum
}

func (p *preparedMedia) keep(prepared []byte) (place *io.SectionReader, err error) {
	if p.file == nil {
		if p.file, err = spool.New(); err != nil {
			return nil, err
		}
	}
	if _, err := p.file.WriteAt(prepared, p.size); err != nil {
		return nil, err
	}
	place = io.NewSectionReader(p.file, p.size, int64(len(prepared)))
	p.size += int64(len(prepared))
	return place, nil
}

// prepareMedia readies those of the sessions so far, on all CPUs, so that no request is late for that.
func (f *requestsFile) prepareMedia(ctx context.Context) error {
	if f.read.media == 0 || f.read.AsBefore {
		return nil
	}
	progress.Begin(ctx, "preparing the media of "+requestsSetting, 0)
	var group errgroup.Group
	group.SetLimit(runtime.GOMAXPROCS(0))
	for _, e := range slices.Concat(f.sessions...) {
		if !e.hasMedia || ctx.Err() != nil {
			continue
		}
		group.Go(func() error {
			texts, err := f.texts(&e)
			for _, m := range mediaOf(strings.Join(texts, "")) {
				_, data := m.split()
				f.media.prepare(data)
			}
			return err
		})
	}
	return cmp.Or(group.Wait(), context.Cause(ctx))
}
