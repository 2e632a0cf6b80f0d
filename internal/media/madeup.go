package media

import (
	"bytes"
	"image"
	"image/jpeg"
	"math"
	"math/rand/v2"
)

// A Picture is a made-up JPEG, with about as many bytes as a photograph of its size.
type Picture struct{ data []byte }

// NewPicture draws soft shapes with a fine grain. Each side must be at least 16 pixels.
func NewPicture(size image.Point) Picture {
	const quality, grain = 85, 14
	img := image.NewYCbCr(image.Rectangle{Max: size}, image.YCbCrSubsampleRatio420)
	random := rand.New(rand.NewPCG(0, 0))
	wave := func(n int, length float64) []float64 {
		heights := make([]float64, n)
		for i := range heights {
			heights[i] = 40 * math.Sin(float64(i)/length)
		}
		return heights
	}
	across, down := wave(size.X, 53), wave(size.Y, 37)
	for y := range size.Y {
		for x := range size.X {
			img.Y[img.YOffset(x, y)] = uint8(120 + across[x] + down[y] + float64(random.IntN(grain)))
			img.Cb[img.COffset(x, y)], img.Cr[img.COffset(x, y)] = uint8(128+across[x]), uint8(128-down[y])
		}
	}
	addNoise(img, random)
	var out bytes.Buffer
	_ = jpeg.Encode(&out, img, &jpeg.Options{Quality: quality}) // a buffer takes it, and the size is within JPEG's
	return Picture{out.Bytes()}
}

// MediaType is that of every Picture.
const MediaType = "image/jpeg"

// Fresh returns a copy that no cache has seen, by its bytes or by its pixels.
func (p Picture) Fresh() []byte {
	return varyJPEG(bytes.Clone(p.data), rand.New(rand.NewPCG(rand.Uint64(), rand.Uint64())))
}

// Size returns the bytes of the file.
func (p Picture) Size() int { return len(p.data) }
