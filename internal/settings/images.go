package settings

import (
	"cmp"
	"fmt"
	"image"
	"regexp"
	"strconv"
	"strings"
)

const usualImageSize = "1024x768"

var (
	widthByHeight = regexp.MustCompile(`^(\d{1,9}) *[x×*] *(\d{1,9})$`)
	videoSizes    = strings.NewReplacer("720p", "1280x720", "1080p", "1920x1080")
)

// ImageSize returns the width and the height that a validated setting gives.
func ImageSize(text string) image.Point {
	size, _ := parseImageSize(cmp.Or(text, usualImageSize))
	return size
}

func parseImageSize(text string) (size image.Point, err error) {
	const least, most = 16, 8192
	parts := widthByHeight.FindStringSubmatch(videoSizes.Replace(strings.ToLower(text)))
	if parts == nil {
		return size, fmt.Errorf("%s is not a width and a height in pixels, such as %s", quote(text), usualImageSize)
	}
	size.X, _ = strconv.Atoi(parts[1]) // the pattern allows only numbers
	size.Y, _ = strconv.Atoi(parts[2])
	if min(size.X, size.Y) < least || max(size.X, size.Y) > most {
		return size, fmt.Errorf("%s is out of range; each side must be %d to %d", quote(text), least, most)
	}
	return size, nil
}

// checkImages bounds what one request holds, which is built whole.
func checkImages(group string, images int, size string) error {
	const mostPixels = 128 << 20
	if side := ImageSize(size); images*side.X*side.Y > mostPixels {
		return fmt.Errorf("%[1]s.images and %[1]s.image_size come to more than the limit of %[2]d million pixels in a request", group, mostPixels/1_000_000)
	}
	return nil
}
