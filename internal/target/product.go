package target

import (
	"fmt"
	"slices"
	"strings"

	"github.com/tarebench/tare/clients"
)

// A product is a kind of server, with advice in its own terms.
type product struct {
	owners []string // what its list of models has as owned_by

	versionPaths []string // the pages that may state its version

	largerContext string // how to give it one
	cacheCount    string // how to make it count cached tokens; empty if nothing does
}

var (
	ollama = product{
		owners:        []string{"library", "ollama"},
		versionPaths:  []string{"api/version"},
		largerContext: "start Ollama with a larger OLLAMA_CONTEXT_LENGTH, or set num_ctx in the Modelfile",
	}
	llamaCPP = product{
		owners:        []string{"llamacpp"},
		versionPaths:  []string{"props"},
		largerContext: "start llama-server with a larger --ctx-size, which its --parallel slots may share",
	}
	vLLM = product{
		owners:        []string{"vllm"},
		versionPaths:  []string{"version"},
		largerContext: "start vLLM with a larger --max-model-len",
		cacheCount:    "start vLLM with --enable-prompt-tokens-details",
	}
	sgLang = product{
		owners:        []string{"sglang"},
		versionPaths:  []string{"server_info", "get_server_info"},
		largerContext: "start SGLang with a larger --context-length",
		cacheCount:    "start SGLang with --enable-cache-report",
	}
	knownProducts = []product{vLLM, llamaCPP, sgLang, ollama}

	unknownProduct = product{
		largerContext: "start the server with a larger context",
		cacheCount:    "start vLLM with --enable-prompt-tokens-details, or SGLang with --enable-cache-report",
	}
)

// identify tells the kind of server from its list of models.
func identify(listing clients.Listing) product {
	for _, model := range listing.Models {
		for _, p := range knownProducts {
			if slices.Contains(p.owners, strings.ToLower(model.OwnedBy)) {
				return p
			}
		}
	}
	switch {
	case listing.Server == "llama.cpp":
		return llamaCPP
	case slices.ContainsFunc(listing.Models, func(m clients.Model) bool { return strings.HasSuffix(m.ID, ":latest") }):
		return ollama // the owner of a model that is not from its library is a user's name
	}
	return unknownProduct
}

// LargerContext says how to give this server a larger context.
func (c *Conn) LargerContext() string {
	if c.contextTokens > 0 {
		return fmt.Sprintf("%s (it lists one of %d tokens)", c.product.largerContext, c.contextTokens)
	}
	return c.product.largerContext
}

// CountHint ends a sentence with how to make this server count cached tokens, if that can be done.
func (c *Conn) CountHint() string {
	if c.product.cacheCount == "" {
		return ""
	}
	return "; to get the count, " + c.product.cacheCount
}
