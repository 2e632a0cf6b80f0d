package gpu

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/tarebench/tare/config"
	"github.com/tarebench/tare/internal/clock"
	"github.com/tarebench/tare/internal/escape"
)

// smiMean is the time over which nvidia-smi averages power and utilisation.
const smiMean = time.Second

// Older drivers know the reasons for a low clock only by the second name.
const reasonsColumn, oldReasonsColumn = "clocks_event_reasons.active", "clocks_throttle_reasons.active"

// smi runs nvidia-smi.
type smi struct {
	columns []string // that its driver knows
	gpus    int      // lines of a reading
}

func newSMI() *smi {
	return &smi{columns: []string{"timestamp", "index", "uuid", "name", "utilization.gpu", "memory.used", "memory.total", "power.draw", "temperature.gpu", "clocks.sm", reasonsColumn}}
}

func (s *smi) command(ctx context.Context, more ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, config.NvidiaSMI, append([]string{"--query-gpu=" + strings.Join(s.columns, ","), "--format=csv,noheader,nounits"}, more...)...)
	cmd.WaitDelay = 100 * time.Millisecond
	return cmd
}

// first asks again without a column that the driver does not know, since one fails the whole query.
func (s *smi) first(ctx context.Context) (r reading, err error) {
	out, err := s.command(ctx).CombinedOutput()
	unknown := slices.IndexFunc(s.columns, func(name string) bool { return strings.Contains(string(out), `"`+name+`" is not a valid`) })
	switch {
	case unknown >= 0 && s.columns[unknown] == reasonsColumn:
		s.columns[unknown] = oldReasonsColumn
		return s.first(ctx)
	case unknown >= 0:
		s.columns = slices.Delete(s.columns, unknown, unknown+1)
		return s.first(ctx)
	}
	for line := range strings.Lines(string(out)) {
		if d, ok := s.parse(line); ok {
			r.devices = append(r.devices, d)
		}
	}
	if s.gpus = len(r.devices); s.gpus > 0 { // it ends badly if one GPU of several is lost
		return r, nil
	}
	err = cmp.Or(context.Cause(ctx), err, errors.New("it names no GPU"))
	if words := escape.Line(escape.Cut(strings.TrimSpace(string(out)), 300)); words != "" {
		err = fmt.Errorf("%w: %s", err, words)
	}
	return r, err
}

// watch stamps each reading itself, since the program's own time has no zone.
func (s *smi) watch(ctx context.Context, take func(reading)) error {
	cmd := s.command(ctx, "-lms", strconv.Itoa(int(period.Milliseconds())))
	out, err := cmd.StdoutPipe()
	if err == nil {
		err = cmd.Start()
	}
	if err != nil {
		return err
	}
	defer context.AfterFunc(ctx, func() { _ = out.Close() })() // a script's children may keep it open
	var devices []device
	for lines := bufio.NewScanner(out); lines.Scan(); {
		d, ok := s.parse(lines.Text())
		if !ok {
			continue
		}
		if slices.ContainsFunc(devices, func(other device) bool { return other.index == d.index }) { // the reading before lacked a GPU
			devices = nil
		}
		if devices = append(devices, d); len(devices) == s.gpus {
			take(reading{clock.Now(), devices})
			devices = nil
		}
	}
	_ = out.Close()
	return cmd.Wait()
}

var smiFields = map[string]struct {
	field
	scale float64
}{"utilization.gpu": {busy, 0.01}, "memory.used": {memoryMiB, 1}, "power.draw": {watts, 1}, "temperature.gpu": {celsius, 1}, "clocks.sm": {clockMHz, 1}}

// parse takes any cell that is no number for absent. There are many ways to say so, such as [N/A].
func (s *smi) parse(line string) (d device, ok bool) {
	cells := strings.Split(line, ",")
	if name, extra := slices.Index(s.columns, "name"), len(cells)-len(s.columns); name >= 0 && extra > 0 { // no cell is quoted
		cells = slices.Delete(cells, name, name+extra)
	}
	if len(cells) != len(s.columns) {
		return d, false
	}
	d.values = map[field]float64{}
	for i, column := range s.columns {
		cell := strings.TrimSpace(cells[i])
		switch column {
		case "index":
			d.index = cell
			_, err := strconv.Atoi(cell)
			ok = err == nil
		case "uuid":
			d.uuid = cell
		case reasonsColumn, oldReasonsColumn:
			mask, err := strconv.ParseUint(cell, 0, 64)
			d.hasFlags, d.throttled = err == nil, causeOf(mask)
		default:
			f, wanted := smiFields[column]
			if v, err := strconv.ParseFloat(cell, 64); wanted && err == nil && v >= 0 && !math.IsInf(v, 0) {
				d.values[f.field] = v * f.scale
			}
		}
	}
	return d, ok
}

// causeOf reads NVML's mask. Its other bits, such as that for an idle GPU, are no throttling.
func causeOf(mask uint64) string {
	const powerCap, slowdown, softwareHeat, hardwareHeat, powerBrake = 0x4, 0x8, 0x20, 0x40, 0x80
	switch {
	case mask&(softwareHeat|hardwareHeat) != 0:
		return causeHeat
	case mask&(slowdown|powerBrake) != 0:
		return causeHardware
	case mask&powerCap != 0:
		return causePower
	}
	return ""
}
