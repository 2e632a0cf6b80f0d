package media_test

import (
	"bytes"
	"image"
	"image/color"
	"image/draw"
	"image/gif"
	"image/jpeg"
	"image/png"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tarebench/tare/internal/media"
	_ "github.com/tarebench/tare/internal/settings"
)

func varied(t *testing.T, file []byte, seed uint64) []byte {
	t.Helper()
	require.True(t, media.CanVary(bytes.NewReader(file)))
	prepared, err := media.Prepare(bytes.NewReader(file))
	require.NoError(t, err)
	out, err := media.Vary(prepared, rand.New(rand.NewPCG(seed, 0)))
	require.NoError(t, err)
	return out
}

func pixels(t *testing.T, file []byte) (*image.RGBA, string) {
	t.Helper()
	img, format, err := image.Decode(bytes.NewReader(file))
	require.NoError(t, err)
	rgba := image.NewRGBA(img.Bounds())
	draw.Draw(rgba, rgba.Rect, img, image.Point{}, draw.Src)
	return rgba, format
}

func TestEvenAFlatImageIsNewInItsPixelsEveryTime(t *testing.T) {
	for _, size := range []image.Rectangle{image.Rect(0, 0, 2, 2), image.Rect(0, 0, 64, 40)} {
		for _, flat := range []image.Image{image.NewGray(size), image.NewNRGBA(size), image.NewPaletted(size, color.Palette{color.White})} {
			var asPNG, asJPEG, asGIF bytes.Buffer
			require.NoError(t, png.Encode(&asPNG, flat))
			require.NoError(t, jpeg.Encode(&asJPEG, flat, &jpeg.Options{Quality: 20}))
			require.NoError(t, gif.Encode(&asGIF, flat, nil))
			for _, file := range [][]byte{asPNG.Bytes(), asJPEG.Bytes(), asGIF.Bytes()} {
				original, format := pixels(t, file)
				seen := map[string]bool{string(original.Pix): true}
				for seed := range uint64(30) {
					got, gotFormat := pixels(t, varied(t, file, seed))
					require.Equal(t, []any{format, size}, []any{gotFormat, got.Rect})
					require.False(t, seen[string(got.Pix)], "%s %T", format, flat)
					require.InDelta(t, original.RGBAAt(40, 30).R, got.RGBAAt(40, 30).R, 16, "the rest stays")
					seen[string(got.Pix)] = true
				}
				assert.Equal(t, varied(t, file, 1), varied(t, file, 1))
			}
		}
	}
}

func TestAJPEGKeepsAboutItsBytes(t *testing.T) {
	noise := image.NewRGBA(image.Rect(0, 0, 160, 120))
	_, _ = rand.NewChaCha8([32]byte{}).Read(noise.Pix) // it never fails
	for _, quality := range []int{50, 75, 95} {
		var file bytes.Buffer
		require.NoError(t, jpeg.Encode(&file, noise, &jpeg.Options{Quality: quality}))
		assert.InEpsilon(t, file.Len(), len(varied(t, file.Bytes(), 1)), 0.1, quality)
	}
}

func TestASoundChangesOnlyInItsLowestBits(t *testing.T) {
	const head = "RIFF\x00\x00\x00\x00WAVEfmt \x10\x00\x00\x00\x01\x00\x01\x00\x80\x3e\x00\x00\x00\x7d\x00\x00\x02\x00\x10\x00data\x00\x04\x00\x00"
	file := []byte(head + strings.Repeat("\x00", 1024))
	got := varied(t, file, 1)
	assert.NotEqual(t, got, varied(t, file, 2))
	require.Len(t, got, len(file))
	assert.Equal(t, head, string(got[:len(head)]))
	for i, b := range got[len(head):] {
		require.LessOrEqual(t, int(b), 3*(1-i%2))
	}
}

func TestWhatCannotBeVaried(t *testing.T) {
	for _, file := range []string{"", "RIFF\x00\x00\x00\x00WEBPVP8 ", "%PDF-1.4", "GIF89a\xff\xff\xff\xff\x00\x00\x00"} {
		assert.False(t, media.CanVary(strings.NewReader(file)), file)
	}
}
