package settings

import (
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"net"
	"net/http"
	"net/url"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/tarebench/tare/config"
	"github.com/tarebench/tare/internal/escape"
	"github.com/tarebench/tare/internal/figure"
	"github.com/tarebench/tare/internal/lengths"
	"github.com/tarebench/tare/internal/secret"
)

// Validate checks each setting and how they go together. Its error names every
// bad one. Call it on settings that code may have changed since [Load].
func Validate[C Config](c C) error { return errors.Join(problems(c)...) }

func problems[C Config](c C) (errs []error) {
	for _, s := range definitionOf[C]() {
		if err := s.check(s.in(&c)); err != nil {
			errs = append(errs, err)
		}
	}
	switch c := any(c).(type) {
	case Preflight:
		errs = append(errs, checkGateway(c.Gateway)...)
		if err := checkImages("text", c.Text.Images, c.Text.ImageSize); err != nil {
			errs = append(errs, err)
		}
		if c.Text.SubAgents > 0 && c.Text.Turns < 2 {
			errs = append(errs, errors.New("text.sub_agents run between two turns: set text.turns to 2 or more"))
		}
		if _, port, _ := net.SplitHostPort(c.MockAddr); c.Via != "" && (c.MockAddr == "" || port == "0") {
			errs = append(errs, errors.New("via needs mock_addr: the fixed host:port that the gateway forwards to"))
		}
	case Gates:
		switch {
		case len(c.Scenarios) == 0:
			errs = append(errs, checkTogether(c)...)
		case errs == nil: // or each scenario would repeat them
			errs = checkScenarios(c)
		}
	}
	return errs
}

// checkTogether judges how the settings of one scenario go together.
func checkTogether(c Gates) []error {
	errs := slices.Concat(checkServers(c), checkRoute(c), checkVarsInCommands(c), checkWorkload(c.Serving, c.Search), checkLimitGroups(c))
	if err := checkScenarioName(c.Scenario); err != nil && c.Scenario != "" {
		errs = append(errs, fmt.Errorf("scenario: %w", err))
	}
	if c.GPU.Devices != "" && c.GPU.Source == "" {
		errs = append(errs, errors.New("gpu.devices has no effect without gpu.source"))
	}
	if e := c.Engine; e.FreezeEvery > 0 && e.Freeze >= e.FreezeEvery {
		errs = append(errs, errors.New("engine.freeze_ms must be shorter than engine.freeze_every_s, or the engine would never run"))
	}
	if s := c.Shard; s.Index != nil && s.Count != nil && *s.Index >= *s.Count {
		errs = append(errs, fmt.Errorf("shard.index: %d must be below shard.count, %d: shards count from 0", *s.Index, *s.Count))
	}
	return errs
}

// check judges one value on its own.
func (s setting) check(v reflect.Value) error {
	if v = reflect.Indirect(v); !v.IsValid() {
		return nil
	}
	var err error
	switch x := v.Interface().(type) {
	case int:
		if err = s.checkRange(float64(x), s.format(v)); err == nil && s.name == "stt.input_chunk_bytes" && x%2 != 0 {
			err = fmt.Errorf("%d must be even, since a sample is two bytes", x)
		}
	case float64:
		err = s.checkRange(x, strconv.FormatFloat(x, 'g', -1, 64))
	case time.Duration:
		err = s.checkRange(float64(x)/float64(s.unit()), s.format(v))
	case []int:
		err = s.checkList(x)
	case string:
		err = s.checkString(x)
	case http.Header:
		err = checkHeaders(x)
	case map[string]json.RawMessage:
		err = checkMembers(x)
	case map[string]string:
		_, err = figure.ParseLimits(x)
	case config.Vars:
		err = checkVars(x)
	}
	if err != nil {
		return fmt.Errorf("%s: %w", s.name, err)
	}
	return nil
}

func (s setting) checkRange(x float64, shown string) error {
	if math.IsNaN(x) || math.IsInf(x, 0) {
		return fmt.Errorf("%s is not a finite number", shown)
	}
	// A missing bound is NaN, with which every comparison is false.
	bound := func(key string) float64 {
		if b, err := strconv.ParseFloat(s.tag.Get(key), 64); err == nil {
			return b
		}
		return math.NaN()
	}
	if x < bound("min") || x <= bound("above") || x > bound("max") {
		return fmt.Errorf("%s is out of range; it must be %s", shown, s.allowed())
	}
	return nil
}

// allowed describes the range or the choices, for errors and the manual.
func (s setting) allowed() string {
	low, above, high := s.tag.Get("min"), s.tag.Get("above"), s.tag.Get("max")
	switch {
	case low != "" && high != "":
		return low + " to " + high
	case above != "" && high != "":
		return "above " + above + ", up to " + high
	case above != "":
		return "above " + above
	case low != "":
		return low + " or more"
	case high != "":
		return "up to " + high
	}
	return strings.ReplaceAll(strings.TrimPrefix(s.oneOf(), ","), ",", ", ")
}

func (s setting) checkList(list []int) error {
	if len(list) == 0 {
		return errors.New("the list is empty")
	}
	seen := map[int]bool{}
	for _, n := range list {
		if err := s.checkRange(float64(n), strconv.Itoa(n)); err != nil {
			return err
		}
		if seen[n] {
			return fmt.Errorf("%d is in the list twice", n)
		}
		seen[n] = true
	}
	return nil
}

func (s setting) checkString(x string) error {
	switch choices := s.oneOf(); {
	case choices != "" && !slices.Contains(strings.Split(choices, ","), x):
		return fmt.Errorf("%s is not one of %s", quote(x), s.allowed())
	case x == "", s.tag.Get("switch") != "" && isSwitch(x):
		return nil
	case s.name == "gpu.source" && strings.EqualFold(x, config.NvidiaSMI):
	case s.name == "gpu.source" && (!strings.HasPrefix(strings.ToLower(x), "http") || len(splitURLs(x)) > 1):
		return errors.New("want nvidia-smi, or the URL of one exporter, such as http://127.0.0.1:9400/metrics")
	case s.tag.Get("path") != "" && isPEM(x):
		return errors.New("want the path of a file, and this is the text of one")
	case s.name == "proxy" && secret.HasScheme(x) && !strings.HasPrefix(strings.ToLower(x), "http://"):
		return errors.New("it must begin with http://: an https server is then reached through a tunnel")
	case s.tag.Get("secret") == "url" && s.tag.Get("list") != "":
		return checkURLs(x)
	case s.tag.Get("secret") == "url":
		if s.name == "server.profile" {
			x = withAPort(x)
		}
		return checkURL(x)
	case s.name == "mock_addr":
		if _, port, err := net.SplitHostPort(x); err != nil || !isPort(port) {
			return fmt.Errorf("%s is not a host:port, such as 127.0.0.1:9000", quote(secret.SafeURL(x)))
		}
	case s.tag.Get("lengths") != "":
		unit := map[string]lengths.Unit{"tokens": lengths.Tokens, "turns": lengths.Turns, "seconds": lengths.Seconds}[s.tag.Get("lengths")]
		_, err := unit.Parse(x)
		return err
	case s.name == "serving.models" && !hasControl(x) && !HasRecordedModels(config.Serving{Models: x}):
		_, err := parseMix(x)
		return err
	case strings.HasSuffix(s.name, ".image_size"):
		_, err := parseImageSize(x)
		return err
	case s.name == "sweep":
		_, err := parseSweep(x)
		return err
	case hasControl(x) && (s.tag.Get("shell") == "" || strings.ContainsRune(x, 0)):
		return errors.New("the value has a line break or another control character")
	}
	return nil
}

// isPEM reports whether text is a certificate or a key, as it is or in base64, as a CI variable often holds one.
func isPEM(text string) bool {
	return strings.Contains(text, "-----BEGIN") || strings.HasPrefix(text, "LS0tLS1CRUdJT")
}

func isPort(s string) bool {
	_, err := strconv.ParseUint(s, 10, 16)
	return err == nil
}

func checkURL(raw string) error {
	shown := escape.Line(escape.Cut(secret.SafeURL(raw), 200))
	if !secret.HasScheme(raw) {
		return fmt.Errorf(`"%s" has no scheme; write it as http://%s`, shown, strings.TrimPrefix(shown, "//"))
	}
	// The error of url.Parse quotes the password, so it is not passed on.
	u, err := url.Parse(raw)
	switch {
	case err != nil:
		return fmt.Errorf(`"%s" is not a valid URL; check its port, and percent-encode any space, or any / ? # or %% in a password`, shown)
	case !slices.Contains([]string{"http", "https", "ws", "wss"}, u.Scheme):
		return fmt.Errorf(`"%s" must begin with http://, https://, ws:// or wss://`, shown)
	case u.User == nil && secret.HasPassword(raw), strings.Contains(u.EscapedPath()+u.RawQuery+u.Fragment, "@") && u.User != nil:
		// A part of the password would be taken for the host, and looked up.
		return fmt.Errorf(`"%s" has an @ after its host; write it as %%40, and percent-encode any / ? or # in a password`, shown)
	case u.Hostname() == "":
		return fmt.Errorf(`"%s" has no host`, shown)
	case u.Port() != "" && !isPort(u.Port()):
		return fmt.Errorf(`"%s" has a port above 65535`, shown)
	}
	return nil
}
