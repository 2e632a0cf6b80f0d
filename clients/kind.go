package clients

// A Kind says what a pathway produces.
type Kind int

// The kinds of pathway.
const (
	Text       Kind = iota // text from a prompt
	Speech                 // audio from text
	Transcript             // text from audio
	Embedding              // vectors from texts; the whole answer is one output
	Ranking                // scores from a query and documents; likewise
)

// Traits say what all pathways of one kind have in common.
type Traits struct {
	ReadsTokens bool // the input is text, whose tokens the server counts
	TakesAudio  bool // the input is Config.Audio, and a request has no prompt
	Batches     bool // a request may hold several inputs
	NeedsModel  bool // servers refuse a request that names no model

	Streams     bool // an answer comes in parts; if not, its one output is its end
	MakesTokens bool // an answer is text of a length that was asked for, and a conversation can follow it
	MakesAudio  bool // an answer is speech, in Config.Voice

	RanksDocuments bool // the inputs of a request are documents, which each get a score

	// What the first output and the later ones are, in words. Empty for tokens, and without a stream.
	FirstOutput, Outputs string
}

var traits = map[Kind]Traits{
	Text:       {ReadsTokens: true, NeedsModel: true, Streams: true, MakesTokens: true},
	Speech:     {Streams: true, MakesAudio: true, FirstOutput: "audio", Outputs: "audio chunks"},
	Transcript: {TakesAudio: true, Streams: true, FirstOutput: "visible transcript", Outputs: "its parts"},
	Embedding:  {ReadsTokens: true, Batches: true, NeedsModel: true},
	Ranking:    {ReadsTokens: true, Batches: true, RanksDocuments: true},
}
