package baseline

import (
	"crypto/sha256"
	"fmt"
	"maps"
	"net/netip"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/tarebench/tare/internal/escape"
	"github.com/tarebench/tare/internal/mapdiff"
)

// HostOf returns the host of a URL for [Key.Host]: in lower case, and without
// the port, which often changes from run to run. It is empty for this machine,
// and for a URL that does not parse.
func HostOf(rawURL string) string {
	u, err := url.Parse(rawURL)
	if err != nil {
		return ""
	}
	host := strings.TrimSuffix(strings.ToLower(u.Hostname()), ".")
	if ip, err := netip.ParseAddr(host); err == nil {
		if ip = ip.Unmap(); ip.IsLoopback() || ip.IsUnspecified() {
			return ""
		}
		return ip.String()
	}
	if host == "localhost" || strings.HasSuffix(host, ".localhost") {
		return ""
	}
	return host
}

// stored returns k as it reads back from JSON.
func (k Key) stored() Key {
	valid := func(s string) string { return strings.ToValidUTF8(s, "\uFFFD") }
	out := Key{valid(k.Machine), valid(k.Check), valid(k.Host), valid(k.Model), map[string]string{}}
	for name, value := range k.Workload {
		out.Workload[valid(name)] = valid(value)
	}
	return out
}

// fileName is part of the format: a change to it orphans every stored file.
func (k Key) fileName() string {
	fields := []string{k.Machine, k.Check, k.Host, k.Model}
	for _, name := range slices.Sorted(maps.Keys(k.Workload)) {
		fields = append(fields, name, k.Workload[name])
	}
	return joinWords(slug(k.Check, maxCheckName), slug(k.Workload[Scenario], maxCheckName), slug(k.Model, maxModelName), digest(fields...)) + ".json"
}

var fileNameEnd = regexp.MustCompile(`(^|-)[0-9a-f]{12}\.json$`)

// IsFileName reports whether a name or a path ends as that of a golden file does.
func IsFileName(name string) bool { return fileNameEnd.MatchString(name) }

// folderName is the machine's own name where that is safe on every file system.
func folderName(machine string) string {
	safe := slug(machine, maxMachineName)
	if safe == machine && safe != "" {
		return safe
	}
	return joinWords(safe, digest(machine))
}

// How many bytes of each name go into a path.
const (
	maxMachineName = 100
	maxCheckName   = 40
	maxModelName   = 48
)

func digest(fields ...string) string {
	h := sha256.New()
	for _, f := range fields {
		fmt.Fprintf(h, "%d:%s", len(f), f)
	}
	return fmt.Sprintf("%x", h.Sum(nil)[:6])
}

var (
	slugWord      = regexp.MustCompile(`[a-z0-9_]+(\.[a-z0-9_]+)*`)
	windowsDevice = regexp.MustCompile(`^(con|prn|aux|nul|com\d|lpt\d)(\.|$)`)
)

// slug keeps what is readable of s and safe in a file name, up to limit bytes.
func slug(s string, limit int) string {
	s = strings.Join(slugWord.FindAllString(strings.ToLower(s), limit), "-")
	if windowsDevice.MatchString(s) {
		s = "_" + s
	}
	return strings.TrimRight(s[:min(len(s), limit)], "-.")
}

func joinWords(words ...string) string {
	return strings.Join(slices.DeleteFunc(words, func(w string) bool { return w == "" }), "-")
}

// differences says, a line each, how a stored key differs from k.
func (k Key) differences(stored Key) (lines []string) {
	compare := func(what, was, now string) {
		if was != now {
			lines = append(lines, difference(what, was, now))
		}
	}
	compare("machine", stored.Machine, k.Machine)
	compare("check", stored.Check, k.Check)
	compare("host", stored.Host, k.Host)
	compare("model", stored.Model, k.Model)

	for _, name := range mapdiff.Keys(stored.Workload, k.Workload) {
		was, now := stored.Workload[name], k.Workload[name]
		if was == now {
			lines = append(lines, escape.Line(name)+" is empty in one and absent from the other")
		}
		compare(name, was, now)
	}
	return lines
}

func difference(what, was, now string) string {
	show := func(s string) string {
		if s == "" {
			return "unset"
		}
		return escape.Cut(s, 200)
	}
	return escape.Line(fmt.Sprintf("%s is %s in the baseline and %s now", what, show(was), show(now)))
}
