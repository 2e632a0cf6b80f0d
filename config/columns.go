package config

// Columns names the columns or members of a file that does not use the usual names. A name may be a path
// into JSON, such as usage.prompt_tokens. An empty one stands for the usual names, and NoColumn for none.
type Columns struct {
	Time    string // when a request was due
	Delay   string // its pause after the answer before it, in its session
	Session string
	Input   string // tokens of its prompt, in a trace
	Output  string // tokens of its answer
	Blocks  string // ids of the blocks of its prompt, in a trace
	Prompt  string // its text, messages or token ids
	Body    string // the whole request, as an object or as JSON in a string
}

// NoColumn says that a file has no such column, whatever its names.
const NoColumn = "none"
