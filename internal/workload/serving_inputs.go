package workload

import (
	"cmp"
	"crypto/sha256"
	"fmt"

	"github.com/tarebench/tare/clients"
	"github.com/tarebench/tare/internal/dataset"
	"github.com/tarebench/tare/internal/remark"
	"github.com/tarebench/tare/internal/settings"
)

// promptsLength is the lengthSetting of a source that sends the user's prompts.
const promptsLength = "the length of the prompts in serving.prompts_file"

// loadInputs reads the user's audio or prompts, which a source may then send.
func (w *Serving) loadInputs() error {
	switch s := w.cfg.Serving; {
	case w.pathway.TakesAudio:
		return w.loadAudio()
	case s.PromptsFile != "":
		return w.loadPrompts()
	default:
		w.origin = fmt.Sprintf("built-in %s, %d tokens", textVersion, s.InputTokens)
		return nil
	}
}

func (w *Serving) loadAudio() (err error) {
	w.prompts = []string{""}
	file := w.cfg.Serving.AudioFile
	if file == "" {
		w.Client.Audio = clients.Tone(w.cfg.STT.InputLength, w.cfg.STT.SampleRate)
		w.origin = fmt.Sprintf("tone of %v", w.cfg.STT.InputLength)
		return nil
	}
	w.Client.Audio, w.Client.SampleRate, err = dataset.WAV(settings.Path(file))
	if err != nil {
		return fmt.Errorf("serving.audio_file: %w", err)
	}
	if has, want := w.Client.SampleRate, w.cfg.STT.SampleRate; has != want {
		return fmt.Errorf("serving.audio_file: %s has %d samples a second, and stt.sample_rate is %d: if the server takes that rate, set stt.sample_rate=%d; "+
			"or else convert the file with: ffmpeg -i IN -ac 1 -ar %d -c:a pcm_s16le OUT.wav", file, has, want, has, want)
	}
	w.origin = fmt.Sprintf("file %.8x", sha256.Sum256(w.Client.Audio))
	return nil
}

func (w *Serving) loadPrompts() error {
	const keptForATimedRun = 100_000
	requests := Bound(w.cfg.Serving)
	file, err := dataset.Prompts(settings.Path(w.cfg.Serving.PromptsFile), w.cfg.Serving.Columns.Prompt, cmp.Or(requests, keptForATimedRun))
	if err != nil {
		return fmt.Errorf("serving.prompts_file: %w", err)
	}
	w.prompts = file.Prompts
	w.fileRemarks = promptRemarks(file, requests)
	sum := sha256.New()
	for _, text := range w.prompts {
		fmt.Fprintf(sum, "%d:%s", len(text), text)
	}
	w.origin = fmt.Sprintf("file %.8x", sum.Sum(nil))
	return nil
}

// promptRemarks says what a round of so many requests sends of a file, and what it does not.
// A timed round has 0.
func promptRemarks(file dataset.PromptFile, requests int) (remarks remark.List) {
	prompts := fmt.Sprintf("%d prompts", file.Total)
	if file.Total == 1 {
		prompts = "1 prompt"
	}
	use := "it has " + prompts
	switch {
	case requests == 0:
		use += fmt.Sprintf(", and the first %d are sent in turn for as long as the run lasts", len(file.Prompts))
	case file.Total > requests:
		use = fmt.Sprintf("only the first %d of %s are used, since that is serving.num_requests", requests, prompts)
	case file.Total < requests:
		use += fmt.Sprintf(", repeated to make %d requests", requests)
	}
	remarks.Notef("serving.prompts_file is read as %s: %s", file.Form, use)
	if file.Ignored != nil {
		remarks.Notef("serving.prompts_file also has these, which are not used: %v", file.Ignored)
	}
	if file.Skipped != nil {
		remarks.Warnf("serving.prompts_file has %s, %d skipped: %v", prompts, file.Skipped.Sum(), file.Skipped)
	}
	if file.Dropped != nil {
		remarks.Warnf("serving.prompts_file sends one user message of each entry, and leaves these out of its %s: %v; "+
			"serving.requests_file replays whole requests", prompts, file.Dropped)
	}
	for _, doubt := range file.Doubts {
		remarks.Warnf("serving.prompts_file: %s", doubt)
	}
	return remarks
}
