package clients

import (
	"cmp"
	"errors"
	"fmt"
	"time"

	"github.com/tarebench/tare/internal/clock"
	"github.com/tarebench/tare/internal/escape"
)

// A Stamp is a reading of the machine-wide monotonic clock, in nanoseconds.
// Zero means that it was never taken. Its Sub method gives a time.Duration.
type Stamp = clock.Time

// A Record holds what happened to one request. A failed request has one too.
type Record struct {
	ID int `json:"id"`
	Label

	// Phase is set for a request that only kept the load up, around the window of a schedule.
	Phase Phase `json:"phase,omitempty"`

	// RequestID is the X-Request-Id that a built-in client made for it.
	RequestID string `json:"request_id,omitempty"`

	// SessionID is what it sent for {session} in a header.
	SessionID string `json:"session_id,omitempty"`

	// Group is the value that the answer had for Config.GroupHeader.
	Group string `json:"group,omitempty"`

	Ready      Stamp `json:"ready_ns,omitempty"`      // when it was due, whether or not anyone noticed
	Noticed    Stamp `json:"noticed_ns,omitempty"`    // when the scheduler passed it to the dispatcher
	Dispatched Stamp `json:"dispatched_ns,omitempty"` // when the dispatcher took it
	PickedUp   Stamp `json:"picked_up_ns,omitempty"`  // when a worker took it
	Sent       Stamp `json:"sent_ns,omitempty"`       // just before it was written, on an open connection
	Written    Stamp `json:"written_ns,omitempty"`    // when the system had taken the last byte of a request of 64 KiB or more
	Ended      Stamp `json:"ended_ns,omitempty"`      // when the end of the answer arrived, or it failed, or the wait for its end did

	// SentAt is Sent on the wall clock, in UTC. For a request that never left, it is when that was tried.
	SentAt time.Time `json:"sent_at,omitzero"`

	OpenLoop bool          `json:"open_loop,omitempty"`    // it was due at a time of its own, under a rate
	SlotWait time.Duration `json:"slot_wait_ns,omitempty"` // from Ready until a slot was free

	// ConnectWait is how long it waited for a connection, if none was ready.
	ConnectWait time.Duration `json:"connect_wait_ns,omitempty"`

	Outputs  []Stamp         `json:"outputs_ns,omitempty"`      // arrival of each chunk with generated output
	Others   []Stamp         `json:"other_chunks_ns,omitempty"` // arrival of chunks without, such as a lone role
	ReadLags []time.Duration `json:"read_lags_ns,omitempty"`    // from each output's kernel stamp to our read; tuned path only
	Inputs   []Input         `json:"inputs,omitempty"`

	// Choices holds the index of the choice of each output, and is nil while all are of
	// choice 0. An event with output of several choices gives one output for each.
	Choices []int32 `json:"output_choices,omitempty"`

	// FinishReason is why a text answer ended. Among several choices, a failure wins,
	// and then a reason that is not known.
	FinishReason string `json:"finish_reason,omitempty"`
	FinishedAt   Stamp  `json:"finished_ns,omitempty"` // arrival of the last finish reason

	// Answer is the text of the first choice, if the request had KeepAnswer. For an answer that
	// was all reasoning, it is that.
	Answer string `json:"-"`

	// Model is Request.Model, if OwnModel says that there was one, and else the one that the answer names.
	Model    string `json:"model,omitempty"`
	OwnModel bool   `json:"own_model,omitempty"`

	// AnsweredBy is the model that the answer names, where Model is not that. InPlaceOf is set if the
	// first answer for the same model named another.
	AnsweredBy string `json:"answered_by,omitempty"`
	InPlaceOf  string `json:"in_place_of_model,omitempty"`

	// Unknown names a member or an event that tare does not know, and that had text. UnknownChunks of the outputs are its.
	Unknown       string `json:"unknown_member,omitempty"`
	UnknownChunks int    `json:"unknown_chunks,omitempty"`

	UnseenTokens  int `json:"unseen_tokens,omitempty"`  // of Usage.Completion: reasoning that was not streamed
	SummaryChunks int `json:"summary_chunks,omitempty"` // the first outputs, if they only sum that up
	WholeChunks   int `json:"whole_chunks,omitempty"`   // outputs that are a part of the answer at once, with no deltas

	// RareOutputs holds those of Outputs that came whole, or under a member that few servers use or tare does not know.
	RareOutputs []Stamp `json:"rare_outputs_ns,omitempty"`

	// Refuted is the server's count of the output, if the answer itself shows it to be too low. Usage then has what was seen.
	Refuted *int `json:"refuted_completion_tokens,omitempty"`

	Whole         bool `json:"whole,omitempty"`          // the answer was asked for as one body, and so has no first token
	Blank         bool `json:"blank,omitempty"`          // all the text of the answer was white space
	SkippedEvents int  `json:"skipped_events,omitempty"` // events or messages that were not a JSON object

	OutputBytes []int32       `json:"output_bytes,omitempty"`        // PCM16 in each output of a speech pathway
	SampleRate  int           `json:"sample_rate,omitempty"`         // of that audio; 0 if it is not PCM16
	RateAssumed bool          `json:"sample_rate_assumed,omitempty"` // the server stated no sample rate
	InputAudio  time.Duration `json:"input_audio_ns,omitempty"`      // length of the audio to transcribe

	Usage   Usage   `json:"usage,omitzero"`
	Timings Timings `json:"server_timings,omitzero"`

	// Resent is set if a connection that the server had already closed was replaced.
	Resent bool `json:"resent,omitempty"`

	// Dropped is set if the request was Resent, and a stale connection does not explain that.
	Dropped bool `json:"dropped,omitempty"`

	// RetryAfter is how long a refusal asked the client to wait: at least 1 ns if it asked at all.
	RetryAfter time.Duration `json:"retry_after_ns,omitempty"`

	Cause  string `json:"cause,omitempty"`  // the kind of failure; empty on success
	Error  string `json:"error"`            // the failure in full
	Status int    `json:"status,omitempty"` // the HTTP status of a refusal

	// OutOfFiles is set if the request could not connect because this host has too few file descriptors.
	OutOfFiles bool `json:"-"`

	kept                     *keptAnswer // nil unless Answer is wanted
	pieces                   *pieces     // nil unless a textStream is reading an event
	unknown                  []unknownText
	reasoningChunks, letters int // outputs that are reasoning, and that are one letter
	reasoningBytes           int
	lastReasoning            int // the number of that output, from 1
	totalTokens              int // as the usage states it
	mostChunks               int
	textBytes                int  // of the output, which bounds the tokens that were shown
	countedEarly             bool // Usage.Completion was stated before any output
}

// A Phase is a part of a run that is not measured.
type Phase string

// The phases before a window, and after it.
const (
	Fill  Phase = "fill"
	Drain Phase = "drain"
)

// Measured reports whether the request counts: it is of no ramp, fill or drain.
func (r *Record) Measured() bool { return !r.Rampup && r.Phase == "" }

// An Input is one paced segment of a request.
type Input struct {
	Due  Stamp `json:"due_ns"`
	Sent Stamp `json:"sent_ns"`
}

// Usage holds the last token counts that the server stated. Nil is not zero:
// the server did not say.
type Usage struct {
	Prompt     *int `json:"prompt_tokens,omitempty"`
	Completion *int `json:"completion_tokens,omitempty"`
	Cached     *int `json:"cached_tokens,omitempty"`
	Reasoning  *int `json:"reasoning_tokens,omitempty"`
}

// MarkSent stamps the request as sent. Call it just before the write.
func (r *Record) MarkSent() {
	r.SentAt = time.Now().UTC()
	r.Sent = clock.Now()
}

// MarkOutput stamps a chunk of output as arrived. Call it before parsing if you can.
func (r *Record) MarkOutput() { r.Outputs = append(r.Outputs, clock.Now()) }

// MarkInput stamps an input segment that was due at that time. Call it just
// before the write.
func (r *Record) MarkInput(due time.Time) {
	now := clock.Now()
	r.Inputs = append(r.Inputs, Input{Due: now.Add(time.Until(due)), Sent: now})
}

// Finish closes the record with the result of its Call.
func (r *Record) Finish(err error) {
	if r.Ended == 0 {
		r.Ended = clock.Now()
	}
	if r.SentAt.IsZero() {
		r.SentAt = time.Now().Add(cmp.Or(r.Sent, r.PickedUp, r.Ended).Sub(clock.Now())).UTC()
	}
	if err == nil && len(r.Outputs) == 0 {
		err = &Error{Cause: CauseNoOutput, Text: "the answer was complete, but held no generated output"}
	}
	if err == nil {
		return
	}
	r.Cause, r.Error = CauseOther, escape.Cut(err.Error(), maxErrorText)
	if e, ok := errors.AsType[*Error](err); ok {
		r.Cause, r.Status = e.Cause, e.Status
		r.OutOfFiles = e.OutOfFiles
	}
}

// OK reports whether the request succeeded.
func (r *Record) OK() bool { return r.Cause == "" && len(r.Outputs) > 0 }

// Cancelled reports whether the client left before the answer's end. Such a request has neither succeeded nor failed.
func (r *Record) Cancelled() bool { return r.Cause == CauseCancelled }

// Origin returns the stamp that the request's latencies run from: when it was
// due under a rate, or else when it, or its first audio, was sent.
func (r *Record) Origin() Stamp {
	switch {
	case r.OpenLoop:
		return r.Ready
	case r.InputAudio > 0 && len(r.Inputs) > 0:
		return r.Inputs[0].Sent
	}
	return r.Sent
}

// OutputTokens returns the server's count, or else the number of outputs.
func (r *Record) OutputTokens() int {
	if r.Usage.Completion != nil {
		return *r.Usage.Completion
	}
	return len(r.Outputs)
}

// An arrival is when the bytes in hand came, and how long they waited for us.
type arrival struct {
	at     Stamp
	lag    time.Duration
	kernel bool // at is the kernel's stamp, so lag is known
}

func (r *Record) addOutput(a arrival) error {
	r.Outputs = append(r.Outputs, a.at)
	if a.kernel {
		r.ReadLags = append(r.ReadLags, a.lag)
	}
	return r.checkRoom()
}

func (r *Record) addChoiceOutput(a arrival, index int32) error {
	if r.Choices == nil && index != 0 {
		r.Choices = make([]int32, len(r.Outputs), cap(r.Outputs))
	}
	if r.Choices != nil {
		r.Choices = append(r.Choices, index)
	}
	return r.addOutput(a)
}

func (r *Record) addAudio(a arrival, size int) error {
	if size == 0 {
		return nil
	}
	if r.OutputBytes == nil {
		r.OutputBytes = make([]int32, 0, cap(r.Outputs))
	}
	r.OutputBytes = append(r.OutputBytes, int32(size))
	return r.addOutput(a)
}

func (r *Record) addOther(a arrival) error {
	r.Others = append(r.Others, a.at)
	return r.checkRoom()
}

func (r *Record) checkRoom() error {
	if len(r.Outputs)+len(r.Others) > r.mostChunks {
		return &Error{Cause: CauseLimit, Text: fmt.Sprintf("the answer is past the limit of %d chunks", r.mostChunks)}
	}
	return nil
}
