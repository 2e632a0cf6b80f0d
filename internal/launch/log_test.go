package launch

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tarebench/tare/internal/secret"
)

func newLog(t *testing.T) (l *Log, file func() string) {
	path := filepath.Join(t.TempDir(), "log")
	l = NewLog(path, secret.NewHider([]string{"open sesame!"}))
	l.Begin("launch 1")
	t.Cleanup(l.End)
	return l, func() string {
		data, err := os.ReadFile(path)
		require.NoError(t, err)
		return strings.TrimPrefix(string(data), "== launch 1\n")
	}
}

func TestALogHidesSecretsWhereverTheWritesAreSplit(t *testing.T) {
	const output = "say open sesame! or hf_abcdefghij0123456789 \x1b[2Jé\r\nnext"
	for _, pause := range []time.Duration{0, 2 * refreshEvery} {
		synctest.Test(t, func(t *testing.T) {
			l, file := newLog(t)
			for i := range len(output) {
				fmt.Fprint(l, output[i:i+1])
				time.Sleep(pause)
			}
			l.End()
			assert.Equal(t, `say [hidden] or [hidden] \x1b[2Jé`+"\nnext\n", file())
		})
	}
}

func TestALogCanBeFollowed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l, file := newLog(t)
		fmt.Fprint(l, "starting\nloading...")
		assert.Equal(t, "starting\n", file())
		time.Sleep(2 * refreshEvery)
		assert.Equal(t, "starting\nloading...", file())

		for percent := range 101 {
			fmt.Fprintf(l, "\r%d%%", percent)
			time.Sleep(30 * time.Millisecond)
		}
		fmt.Fprint(l, "\nready\n")
		assert.Regexp(t, `^starting\nloading...\n(\d+%\n){2,7}100%\nready\n$`, file())
	})
}

func TestALogKeepsBothEndsOfEachLaunch(t *testing.T) {
	l, file := newLog(t)
	line := strings.Repeat("x", 9999) + "\n"
	output := "first\n" + strings.Repeat(line, 2*maxBytes/len(line)) + "last\n"
	for line := range strings.Lines(output) {
		fmt.Fprint(l, line)
	}
	text := file()
	assert.LessOrEqual(t, len(text), maxBytes)
	assert.True(t, strings.HasPrefix(text, "first\n"))
	note := regexp.MustCompile(`\n\[(\d+) bytes are left out\]\n`).FindStringSubmatch(text)
	require.NotNil(t, note)
	assert.Equal(t, strconv.Itoa(len(output)-len(text)+len(note[0])), note[1])

	l.End()
	l.Begin("launch 2")
	fmt.Fprint(l, "again\n")
	assert.True(t, strings.HasSuffix(file(), "x\nlast\n== launch 2\nagain\n"))
	assert.Equal(t, []string{"again"}, l.LastLines())
}

func TestALogThatCannotBeWrittenStillHasItsLastLines(t *testing.T) {
	l := NewLog(t.TempDir(), secret.NewHider(nil))
	l.Begin("launch 1")
	fmt.Fprint(l, "out of\nmemory")
	assert.Equal(t, []string{"out of", "memory"}, l.LastLines())
	l.End()
	assert.Error(t, l.Err())
}
