package dataset_test

import (
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/encoding/unicode/utf32"

	"github.com/tarebench/tare/internal/dataset"
	_ "github.com/tarebench/tare/internal/settings"
	"github.com/tarebench/tare/internal/textfile"
)

func write(t *testing.T, name, content string) string {
	path := filepath.Join(t.TempDir(), name)
	require.NoError(t, os.WriteFile(path, []byte(content), 0o600))
	return path
}

// saved returns text in each encoding, with each line end. Under -short each encoding has one of them.
func saved(t *testing.T, text string) (files []string) {
	for i, enc := range []encoding.Encoding{
		unicode.UTF8, unicode.UTF8BOM,
		unicode.UTF16(unicode.LittleEndian, unicode.UseBOM), unicode.UTF16(unicode.BigEndian, unicode.UseBOM),
	} {
		ends := []string{"\n", "\r\n", "\r"}
		if testing.Short() {
			ends = []string{ends[i%len(ends)]}
		}
		for _, end := range ends {
			file, err := enc.NewEncoder().String(strings.ReplaceAll(text, "\n", end))
			require.NoError(t, err)
			files = append(files, file)
		}
	}
	return files
}

func TestTextReadsTheSameHoweverSaved(t *testing.T) {
	want := strings.Repeat("café 😀\n\nx\n", 5000) // long enough for a CRLF to straddle two reads
	for i, file := range saved(t, want) {
		got, err := textfile.Read(write(t, "f", file), 1<<20)
		require.NoError(t, err, i)
		assert.True(t, got == want, i)
	}
}

func TestTextLimit(t *testing.T) {
	path := write(t, "f", "12345")
	got, err := textfile.Read(path, 5)
	require.NoError(t, err)
	assert.Equal(t, "12345", got)
	_, err = textfile.Read(path, 4)
	require.EqualError(t, err, path+": the file is larger than the limit of 4 bytes")
}

func TestALinePastTheLimit(t *testing.T) {
	if testing.Short() {
		t.Skip("-short: reads 32 MiB")
	}
	_, err := prompts(write(t, "f", strings.Repeat("a", 32<<20+1)))
	require.ErrorContains(t, err, "line 1: longer than the limit of 32 MiB")
}

func TestEndlessFile(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("Windows has no /dev/zero")
	}
	_, err := textfile.Read("/dev/zero", 1<<20)
	require.ErrorContains(t, err, "line 1: has a zero byte")
	_, err = prompts("/dev/zero")
	require.ErrorContains(t, err, "line 1: has a zero byte")
	_, _, err = dataset.WAV("/dev/zero")
	require.ErrorContains(t, err, "not a WAV file")
}

func TestTextRefusesWhatIsNotText(t *testing.T) {
	_, err := textfile.Read(write(t, "f", "ok\ncaf\xe9"), 100)
	require.ErrorContains(t, err, "line 2: is not valid UTF-8")
	_, err = textfile.Read(write(t, "f", "PK\x03\x04\x00"), 100)
	require.ErrorContains(t, err, "not a text file")
	_, err = textfile.Read(t.TempDir(), 100)
	require.ErrorContains(t, err, "is a folder")
	_, err = textfile.Read(filepath.Join(t.TempDir(), "none"), 100)
	require.ErrorIs(t, err, os.ErrNotExist)
}

func TestOtherEncodingsAreRefused(t *testing.T) {
	for _, enc := range []encoding.Encoding{
		unicode.UTF16(unicode.LittleEndian, unicode.IgnoreBOM), unicode.UTF16(unicode.BigEndian, unicode.IgnoreBOM),
		utf32.UTF32(utf32.LittleEndian, utf32.UseBOM), utf32.UTF32(utf32.BigEndian, utf32.UseBOM),
	} {
		for _, text := range []string{"Name a river.\n", `{"prompt": "Name a river."}` + "\n", `[{"prompt": "a"}]`} {
			file, err := enc.NewEncoder().String(text)
			require.NoError(t, err)
			_, err = textfile.Read(write(t, "f", file), 1<<20)
			require.ErrorContains(t, err, "UTF-8 text")
			_, err = prompts(write(t, "f.json", file))
			require.ErrorContains(t, err, "UTF-8 text")
		}
	}
}
