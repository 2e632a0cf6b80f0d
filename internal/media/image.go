package media

import (
	"bytes"
	"image"
	"image/color"
	"image/draw"
	"image/gif"
	"image/jpeg"
	"image/png"
	"io"
	"math"
	"math/rand/v2"
)

// patchSide is that of the corner which gets noise: one block of a JPEG, with its colours.
const patchSide = 16

// encoders write a changed copy of the original file, by format.
var encoders = map[string]func(w io.Writer, original []byte, change func(image.Image)) error{
	"png": func(w io.Writer, original []byte, change func(image.Image)) error {
		img, err := png.Decode(bytes.NewReader(original))
		if err != nil {
			return err
		}
		change(img)
		return (&png.Encoder{CompressionLevel: png.BestSpeed}).Encode(w, img)
	},
	"jpeg": func(w io.Writer, original []byte, change func(image.Image)) error {
		img, err := jpeg.Decode(bytes.NewReader(original))
		if err != nil {
			return err
		}
		change(img)
		return jpeg.Encode(w, img, &jpeg.Options{Quality: qualityOf(original, img.Bounds())})
	},
	"gif": func(w io.Writer, original []byte, change func(image.Image)) error {
		frames, err := gif.DecodeAll(bytes.NewReader(original))
		if err != nil {
			return err
		}
		for _, frame := range frames.Image {
			change(frame)
		}
		return gif.EncodeAll(w, frames)
	},
}

func hasWholePatch(size image.Config) bool { return min(size.Width, size.Height) >= patchSide }

// firstTable returns the steps by which a JPEG's brightness is rounded, from the coarsest detail to the finest. It may be nil.
func firstTable(data []byte) []byte {
	const tableHead, entries = 3, 64
	_, table, _ := bytes.Cut(data, []byte{0xff, 0xdb})
	if len(table) < tableHead+entries {
		return nil
	}
	return table[tableHead : tableHead+entries]
}

// varyJPEG moves the steps of the finer details by one. Even in a flat image, the noise in the corner has those.
func varyJPEG(data []byte, random *rand.Rand) []byte {
	const coarse = 16
	table := firstTable(data)
	for i := coarse; i < len(table); i++ {
		table[i] = min(table[i], math.MaxUint8-1) + byte(random.IntN(2))
	}
	return data
}

// redrawn returns an image with noise in its corner.
func redrawn(data []byte, format string, random *rand.Rand) ([]byte, error) {
	var out bytes.Buffer
	out.Grow(len(data))
	if err := encoders[format](&out, data, func(img image.Image) { addNoise(img, random) }); err != nil {
		return nil, err
	}
	return out.Bytes(), nil
}

func addNoise(img image.Image, random *rand.Rand) {
	drawn := func() color.RGBA {
		bits := random.Uint32()
		return color.RGBA{byte(bits), byte(bits >> 8), byte(bits >> 16), 0xff}
	}
	if p, ok := img.(*image.Paletted); ok { // which may have one colour
		const enough = 16
		for p.Palette = append(color.Palette{}, p.Palette...); len(p.Palette) < enough; {
			p.Palette = append(p.Palette, drawn())
		}
	}
	bounds := img.Bounds()
	corner := bounds.Intersect(image.Rect(0, 0, patchSide, patchSide).Add(bounds.Min))
	for y := corner.Min.Y; y < corner.Max.Y; y++ {
		for x := corner.Min.X; x < corner.Max.X; x++ {
			switch img := img.(type) {
			case *image.Paletted:
				img.SetColorIndex(x, y, uint8(random.IntN(len(img.Palette))))
			case *image.YCbCr:
				c := color.YCbCrModel.Convert(drawn()).(color.YCbCr)
				img.Y[img.YOffset(x, y)], img.Cb[img.COffset(x, y)], img.Cr[img.COffset(x, y)] = c.Y, c.Cb, c.Cr
			case draw.Image:
				img.Set(x, y, drawn())
			}
		}
	}
}

// qualityOf estimates that of a JPEG from its first table, so that a copy has about as many bytes. A tiny one
// gets the best, or its noise would be lost.
func qualityOf(original []byte, bounds image.Rectangle) int {
	const sumAt50, least = 3688, 50
	table := firstTable(original)
	if table == nil || bounds.Dx() < patchSide || bounds.Dy() < patchSide {
		return 100
	}
	sum := 0
	for _, step := range table {
		sum += int(step)
	}
	percent := max(100*sum/sumAt50, 1)
	return max(100-(percent+1)/2, least)
}
