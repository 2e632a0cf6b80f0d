package gpu

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"maps"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/prometheus/common/expfmt"
	"github.com/prometheus/common/model"

	"github.com/tarebench/tare/internal/clock"
	"github.com/tarebench/tare/internal/prom"
)

// An exporter reads the Prometheus page of DCGM's exporter, or of AMD's.
type exporter struct {
	reader prom.Reader
	url    *url.URL
}

func (e exporter) first(ctx context.Context) (reading, error) {
	page, err := e.reader.Get(ctx, e.url)
	if err != nil {
		return reading{}, err
	}
	at := clock.Now()
	devices, err := parsePage(page)
	return reading{at, devices}, err
}

// watch passes on only a page that has changed. An exporter repeats its values until it refreshes them, as DCGM's does every 30 s.
func (e exporter) watch(ctx context.Context, take func(reading)) error {
	before, err := e.first(ctx)
	for err == nil {
		select {
		case <-ctx.Done():
			return nil
		case <-time.After(period):
		}
		var r reading
		if r, err = e.first(ctx); err == nil && !r.equals(before) {
			take(r)
		}
		before = r
	}
	return err
}

// A series is how one name of a page gives a field.
type series struct {
	field
	scale float64
}

// pageNames holds DCGM's names, and AMD's without any prefix. Of several for one field, the highest value counts.
var pageNames = map[string]series{
	"DCGM_FI_DEV_POWER_USAGE": {watts, 1}, "DCGM_FI_DEV_TOTAL_ENERGY_CONSUMPTION": {joules, 1e-3}, "DCGM_FI_DEV_FB_USED": {memoryMiB, 1},
	"DCGM_FI_DEV_GPU_UTIL": {busy, 0.01}, "DCGM_FI_PROF_GR_ENGINE_ACTIVE": {busy, 1}, "DCGM_FI_DEV_SM_CLOCK": {clockMHz, 1}, "DCGM_FI_DEV_GPU_TEMP": {celsius, 1},
	"DCGM_FI_DEV_POWER_VIOLATION": {powerCapped, 1e-9}, "DCGM_FI_DEV_THERMAL_VIOLATION": {tooHot, 1e-9},

	"gpu_power_usage": {watts, 1}, "gpu_package_power": {watts, 1}, "gpu_average_package_power": {watts, 1}, "gpu_energy_consumed": {joules, 1e-6},
	"gpu_used_vram": {memoryMiB, 1}, "gpu_gfx_activity": {busy, 0.01}, "gpu_clock": {clockMHz, 1},
	"gpu_junction_temperature": {celsius, 1}, "gpu_edge_temperature": {celsius, 1}, "gpu_violation_current_accumulated_counter": {elapsed, 1},
	"gpu_violation_ppt_residency_accumulated":            {powerCapped, 1},
	"gpu_violation_socket_thermal_residency_accumulated": {tooHot, 1}, "gpu_violation_hbm_thermal_residency_accumulated": {tooHot, 1},
}

// reasonNames are those under which DCGM gives NVML's mask, if it is told to.
var reasonNames = []string{"DCGM_FI_DEV_CLOCKS_EVENT_REASONS", "DCGM_FI_DEV_CLOCK_THROTTLE_REASONS"}

// knownName returns a name without any prefix, or nothing if it is not wanted.
func knownName(name string) string {
	for name = strings.TrimSuffix(name, "_total"); name != ""; _, name, _ = strings.Cut(name, "_") {
		if _, known := pageNames[name]; known || slices.Contains(reasonNames, name) {
			return name
		}
	}
	return ""
}

func parsePage(page []byte) ([]device, error) {
	var wanted bytes.Buffer // a page has many more, and any fault in those is not tare's
	for line := range bytes.Lines(page) {
		line = bytes.TrimSpace(line)
		if end := bytes.IndexAny(line, "{ \t"); end > 0 && knownName(string(line[:end])) != "" {
			wanted.Write(line)
			wanted.WriteByte('\n')
		}
	}
	parser := expfmt.NewTextParser(model.UTF8Validation)
	families, err := parser.TextToMetricFamilies(&wanted)
	if err != nil {
		return nil, errors.New("it is not in Prometheus's text format")
	}
	found := pageDevices{all: map[string]*device{}, memory: map[[2]string]float64{}}
	for name, family := range families {
		for _, m := range family.GetMetric() {
			labels := map[string]string{}
			for _, l := range m.GetLabel() {
				labels[strings.ToLower(l.GetName())] = l.GetValue()
			}
			found.add(knownName(name), labels, m.GetUntyped().GetValue())
		}
	}
	if len(found.all) == 0 {
		return nil, errors.New("it has none of the figures of a DCGM or AMD exporter")
	}
	for key, mib := range found.memory {
		found.all[key[0]].values[memoryMiB] += mib
	}
	var devices []device
	for _, key := range slices.Sorted(maps.Keys(found.all)) {
		devices = append(devices, *found.all[key])
	}
	return devices, nil
}

// pageDevices gathers the lines of each GPU. Under MIG, and for several pods, one has several, which each have the whole board's power.
type pageDevices struct {
	all    map[string]*device
	memory map[[2]string]float64 // by GPU and MIG instance
}

func (p pageDevices) add(name string, labels map[string]string, v float64) {
	const blank32, blank64 = 0x7ffffff0, 1 << 62 // DCGM's marks for no value begin there
	s, isValue := pageNames[name]
	isOtherClock := name == "gpu_clock" && !strings.HasSuffix(strings.ToLower(labels["clock_type"]), "system")
	if !(v >= 0 && v < blank64) || s.field < joules && v >= blank32 || isOtherClock {
		return
	}
	index := cmp.Or(labels["gpu"], labels["gpu_id"])
	key := cmp.Or(labels["uuid"], labels["hostname"]+" "+index+" "+labels["gpu_partition_id"])
	if p.all[key] == nil {
		isPart := strings.Trim(labels["gpu_partition_id"], "0NA") != ""
		p.all[key] = &device{index: index, uuid: cmp.Or(labels["uuid"], labels["gpu_uuid"]), values: map[field]float64{}, isPart: isPart}
	}
	switch d, instance := p.all[key], [2]string{key, labels["gpu_i_id"]}; {
	case !isValue:
		d.hasFlags, d.throttled = true, causeOf(uint64(v))
	case s.field == memoryMiB:
		p.memory[instance] = max(p.memory[instance], v)
	case s.field == watts && v == 0: // no GPU draws none
	default:
		d.values[s.field] = max(d.values[s.field], v*s.scale)
	}
}
