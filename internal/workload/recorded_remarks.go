package workload

import (
	"github.com/tarebench/tare/internal/dataset"
	"github.com/tarebench/tare/internal/remark"
)

func (r *recorded) remarks() remark.List {
	f := r.file
	remarks := f.read.remarks("whole requests")
	if r.tooLong > 0 {
		remarks.Warnf("%s has entries that are skipped: requests over serving.max_input_tokens, by an estimate (%d)", requestsSetting, r.tooLong)
	}
	if f.bad > 0 {
		remarks.Warnf("%s has %d bad entries past its opening, which are skipped, such as: %v", requestsSetting, f.bad, f.firstBad)
	}
	if stray := f.read.Members[dataset.Stray]; stray != nil {
		remarks.Warnf("%s is a log, so these are taken for its own too, and left out: %s; to send one, put it under extra_body in each entry", requestsSetting, stray.Quoted())
	}
	if models := f.read.models; len(models) > 1 && r.cfg.Models == "" {
		remarks.Warnf("%s names several models, %s, and all requests go to one: set serving.models to recorded to send each to its own", requestsSetting, models.Quoted())
	}
	if n := f.read.continuing; n > 0 {
		remarks.Warnf("%d bodies of %s end in an answer, and so ask the server to go on with it: if they are whole conversations, name that list conversations", n, requestsSetting)
	}
	if n := f.read.unlimited; n > 0 && !r.limits && f.pathway.MakesTokens {
		remarks.Notef("%d bodies of %s have no length limit, and are sent with none: set serving.output_tokens to give them one", n, requestsSetting)
	}
	if n := f.read.withPrompt; n > 0 && f.pathway.MakesTokens && f.pathway.InputMember != "prompt" {
		remarks.Notef("%d bodies of %s have a prompt, which is sent as a user's message: set serving.pathway to completions to send it as it is", n, requestsSetting)
	}
	remarks.Add(r.mediaRemarks())
	return remarks
}

// mediaRemarks doubts a run in which a server may have had media in its cache from an earlier round, or run.
func (r *recorded) mediaRemarks() (remarks remark.List) {
	const cached = "so a server that caches them pays only once, and a slowdown in that would not show"
	read := r.file.read
	if read.fixedMedia != nil {
		remarks.Doubtf("%s has media that tare cannot make new in each round, %s: %v; it can if they are in the body, as PNG, JPEG, GIF or WAV", requestsSetting, cached, read.fixedMedia)
	}
	switch {
	case read.media == 0:
	case read.AsBefore:
		remarks.Doubtf("for the baseline's sake the %d images and sounds of %s are the same in every round, %s", read.media, requestsSetting, cached)
	case r.file.media.failed != nil:
		remarks.Doubtf("%s has media that tare failed to make new in each round, %s: %v", requestsSetting, cached, r.file.media.failed)
	default:
		remarks.Notef("the %d images and sounds of %s differ from round to round, in a few pixels or samples", read.media, requestsSetting)
	}
	return remarks
}
