package settings

import (
	"fmt"
	"image"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestAMixOfModelsAsUsersTypeIt(t *testing.T) {
	for text, want := range map[string]string{
		"a:70,b:30":                    "[{a 0.7} {b 0.3}] <nil>",
		" b = 30% ; a = 70%, ":         "[{a 0.7} {b 0.3}] <nil>",
		`{"a": 0.7, "b": 0.3}`:         "[{a 0.7} {b 0.3}] <nil>",
		"llama3:8b:3,org/qwen2.5:7b:1": "[{llama3:8b 0.75} {org/qwen2.5:7b 0.25}] <nil>",
		"llama3:8b,phi":                "[{llama3:8b 0.5} {phi 0.5}] <nil>",
		"a:70,b":                       "give every model a weight",
		"a:1,a:2":                      "in the mix twice",
		"a:0,b:1":                      "above 0",
		"a":                            "for one model, set model",
	} {
		assert.Contains(t, fmt.Sprint(parseMix(text)), want)
	}
}

func TestSizesOfImages(t *testing.T) {
	for _, text := range []string{"1280x720", "1280 X 720", "1280×720", "720P"} {
		assert.Equal(t, image.Pt(1280, 720), ImageSize(text))
	}
	for _, text := range []string{"1280", "8x8", "9000x100", "-1x5"} {
		_, err := parseImageSize(text)
		assert.Error(t, err, text)
	}
}

func TestListsOfURLs(t *testing.T) {
	want := []string{"http://a:1/m?x=1,2", "https://b/m"}
	for _, text := range []string{"http://a:1/m?x=1,2,https://b/m", `["http://a:1/m?x=1,2", "https://b/m"]`, "http://a:1/m?x=1,2 https://b/m,"} {
		assert.Equal(t, want, splitURLs(text))
	}
	assert.ErrorContains(t, checkURLs("http://a/m,http://a/m"), "counted twice")
	assert.ErrorContains(t, checkURLs("http://a:1/m,b:2/m"), "must begin with http")
}

func TestALimitOfAModelWithAColon(t *testing.T) {
	for _, text := range []string{`{"ttft_ms/model=llama3.1:8b.p50": 3%, e2e_ms:5%}`, "ttft_ms/model=llama3.1:8b.p50=3%,e2e_ms=5%"} {
		limits, err := parseLimits(text)
		assert.NoError(t, err)
		assert.Equal(t, map[string]string{"ttft_ms/model=llama3.1:8b.p50": "3%", "e2e_ms": "5%"}, limits)
	}
}
