package gates

import (
	"context"
	"errors"

	"github.com/tarebench/tare/baseline"
	"github.com/tarebench/tare/internal/gpu"
	"github.com/tarebench/tare/internal/metrics"
	"github.com/tarebench/tare/internal/remark"
)

var errGPUInShards = errors.New("gpu.source cannot be used with shards, since each has only a part of the tokens and sees the others as other work: unset it")

// openGPU takes a first reading of gpu.source, once a server is up. An exporter may be started with it.
func (s *sides) openGPU(ctx context.Context, side *side) (err error) {
	if s.cfg.GPU.Source != "" && s.gpu == nil {
		s.gpu, err = side.conn.OpenGPU(ctx)
	}
	return err
}

// readsOtherGPU reports whether the GPUs that are read are this machine's, and the server seems to be on another.
func (s *sides) readsOtherGPU() bool { return gpu.IsLocal(s.cfg.GPU) && !isOnThisHost(s.cfg) }

// watchGPU reads the GPUs for a round of some sides, until its result is called. That returns their state, if it bears on the server.
func (s *sides) watchGPU(ctx context.Context, group ...metrics.Side) (stop func() *baseline.GPU) {
	if s.gpu == nil || s.profiling {
		return func() *baseline.GPU { return nil }
	}
	stopWatching := s.gpu.Watch(ctx)
	return func() *baseline.GPU {
		round := stopWatching()
		for _, of := range group {
			s.all[of].gpuRounds = append(s.all[of].gpuRounds, round)
		}
		if s.readsOtherGPU() {
			return nil
		}
		return round.State()
	}
}

func (s *sides) gpuRemarks() (remarks remark.List) {
	if s.gpu == nil {
		return remarks
	}
	if s.readsOtherGPU() {
		remarks.Warnf("nvidia-smi reads this machine's GPUs, and the server seems to be on another, so they excuse no slowdown, and their figures may not be its own: " +
			"set gpu.source to the URL of an exporter beside it")
	}
	remarks.Add(s.gpu.Remarks())
	return remarks
}
