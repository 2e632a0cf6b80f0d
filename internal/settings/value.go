package settings

import (
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"math/big"
	"net/http"
	"reflect"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/tarebench/tare/config"
	"github.com/tarebench/tare/internal/secret"
)

// parse reads a value, the same way from every source, and checks its range.
// Empty text gives the default.
func (s setting) parse(text string) (reflect.Value, error) {
	if s.variable != "" {
		if err := checkVars(config.Vars{s.variable: text}); err != nil {
			return reflect.Value{}, fmt.Errorf("%s: %w", varsName, err)
		}
		return reflect.ValueOf(text), nil
	}
	if text = strings.TrimSpace(text); text == "" {
		text = s.tag.Get("default")
	}
	v := reflect.New(s.typ).Elem()
	if text == "" {
		return v, nil
	}
	into := v
	if v.Kind() == reflect.Pointer {
		v.Set(reflect.New(s.typ.Elem()))
		into = v.Elem()
	}

	var err error
	switch p := into.Addr().Interface().(type) {
	case *string:
		if *p = text; s.oneOf() != "" {
			*p = strings.ToLower(text)
		}
	case *bool:
		*p, err = parseBool(text)
	case *int:
		*p, err = parseInt(text)
	case *float64:
		*p, err = parseFloat(text)
	case *time.Duration:
		*p, err = parseDuration(text, s.unit())
	case *[]int:
		*p, err = parseInts(text)
	case *time.Time:
		*p, err = parseTime(text)
	case *http.Header:
		*p, err = parseHeaders(text)
	case *map[string]json.RawMessage:
		*p, err = parseMembers(text)
	case *map[string]string:
		*p, err = parseLimits(text)
	case *config.Columns:
		*p, err = parseColumns(text)
	case *config.Vars:
		*p, err = parseVars(text)
	case *[]config.Scenario:
		*p, err = parseScenarios(text)
	default:
		panic("settings: " + s.name + " has a type that cannot be read")
	}
	if err != nil {
		return v, fmt.Errorf("%s: %w", s.name, err)
	}
	return v, s.check(v)
}

// format is the inverse of parse, except that it hides secrets.
func (s setting) format(v reflect.Value) string {
	if v = reflect.Indirect(v); !v.IsValid() {
		return ""
	}
	switch x := v.Interface().(type) {
	case string:
		if x != "" && s.tag.Get("secret") == "true" || isPEM(x) {
			return secret.Masked
		}
		if s.tag.Get("secret") == "url" {
			return eachURL(x, secret.SafeURL)
		}
		return x
	case float64:
		return strconv.FormatFloat(x, 'f', -1, 64)
	case time.Duration:
		exact := big.NewRat(int64(x), int64(s.unit())).FloatString(9)
		return strings.TrimSuffix(strings.TrimRight(exact, "0"), ".")
	case []int:
		return strings.ReplaceAll(strings.Trim(fmt.Sprint(x), "[]"), " ", ",")
	case time.Time:
		if x.IsZero() {
			return ""
		}
		return x.UTC().Format(time.RFC3339Nano)
	case http.Header:
		return formatHeaders(x)
	case map[string]json.RawMessage:
		return formatMembers(x)
	case map[string]string:
		return formatMap(x)
	case config.Columns:
		return formatMap(namedColumns(x))
	case config.Vars:
		return formatMap(x)
	case []config.Scenario:
		if len(x) == 0 {
			return ""
		}
		return secret.Masked
	default:
		return fmt.Sprint(x)
	}
}

// unit returns what 1 means in a duration setting.
func (s setting) unit() time.Duration {
	switch s.name[strings.LastIndex(s.name, "_")+1:] {
	case "ms":
		return time.Millisecond
	case "s", "seconds":
		return time.Second
	}
	panic("settings: the name " + s.name + " gives no unit")
}

func parseBool(text string) (bool, error) {
	switch strings.ToLower(text) {
	case "true", "t", "yes", "y", "on", "1":
		return true, nil
	case "false", "f", "no", "n", "off", "0":
		return false, nil
	}
	return false, fmt.Errorf("%s is not true or false", quote(text))
}

// decimal leaves out NaN, infinities, other bases, and exponents so long that
// exact arithmetic on them would take all memory.
var decimal = regexp.MustCompile(`^[+-]?(\d+(_\d+)*\.?\d*|\.\d+)([eE][+-]?\d{1,3})?$`)

func parseNumber(text string) (*big.Rat, error) {
	if len(text) <= 400 && decimal.MatchString(text) {
		if r, ok := new(big.Rat).SetString(strings.ReplaceAll(text, "_", "")); ok {
			return r, nil
		}
	}
	return nil, fmt.Errorf("%s is not a number; write it like 1500 or 2.5, with no unit or comma", quote(text))
}

func tooLarge(text string) error { return fmt.Errorf("%s is too large", quote(text)) }

func parseInt(text string) (int, error) {
	r, err := parseNumber(text)
	if err != nil {
		return 0, err
	}
	if !r.IsInt() {
		return 0, fmt.Errorf("%s is not a whole number", quote(text))
	}
	n, err := strconv.Atoi(r.Num().String())
	if err != nil {
		return 0, tooLarge(text)
	}
	return n, nil
}

func parseFloat(text string) (float64, error) {
	r, err := parseNumber(text)
	if err != nil {
		return 0, err
	}
	f, _ := r.Float64()
	if math.IsInf(f, 0) {
		return 0, tooLarge(text)
	}
	return f, nil
}

func parseDuration(text string, unit time.Duration) (time.Duration, error) {
	r, err := parseNumber(text)
	if err != nil {
		return 0, err
	}
	ns, err := strconv.ParseInt(r.Mul(r, big.NewRat(int64(unit), 1)).FloatString(0), 10, 64)
	if err != nil {
		return 0, tooLarge(text)
	}
	if ns == 0 {
		// Zero often means "off", so only a written zero may become one.
		ns = int64(r.Sign())
	}
	return time.Duration(ns), nil
}

func parseInts(text string) ([]int, error) {
	var list []int
	for _, item := range splitList(text) {
		if item == "" {
			return nil, errors.New("the list has an empty item")
		}
		n, err := parseInt(item)
		if err != nil {
			return nil, err
		}
		list = append(list, n)
	}
	return list, nil
}

// splitList reads "a, b" or "[a, b]". A comma in parentheses does not count.
func splitList(text string) []string {
	text = strings.TrimSpace(text)
	if strings.HasPrefix(text, "[") && strings.HasSuffix(text, "]") {
		text = strings.TrimSpace(text[1 : len(text)-1])
	}
	if text == "" {
		return nil
	}
	var items []string
	for part := range strings.SplitSeq(text, ",") {
		part = strings.TrimSpace(part)
		if last := len(items) - 1; last >= 0 && strings.Count(items[last], "(") > strings.Count(items[last], ")") {
			items[last] += "," + part
		} else {
			items = append(items, part)
		}
	}
	return items
}

func parseTime(text string) (time.Time, error) {
	// RFC 3339 allows lower case and a space for the T, which date(1) prints.
	t, err := time.Parse(time.RFC3339, strings.Replace(strings.ToUpper(text), " ", "T", 1))
	if err != nil {
		return t, fmt.Errorf("%s is not an RFC 3339 time with a zone, such as 2030-01-02T15:04:05Z", quote(text))
	}
	return t.UTC(), nil
}
