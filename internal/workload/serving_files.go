package workload

import (
	"crypto/sha256"
	"fmt"

	"github.com/tarebench/tare/clients"
	"github.com/tarebench/tare/internal/ground/settings"
	"github.com/tarebench/tare/internal/ground/userfile"
)

func (w *Serving) loadAudio() (err error) {
	w.texts = []string{""}
	file := w.cfg.Serving.AudioFile
	if file == "" {
		w.Client.Audio = clients.Tone(w.cfg.STT.InputLength, w.cfg.STT.SampleRate)
		w.source = fmt.Sprintf("tone of %v", w.cfg.STT.InputLength)
		return nil
	}
	w.Client.Audio, w.Client.SampleRate, err = userfile.WAV(settings.Path(file))
	if err != nil {
		return fmt.Errorf("serving.audio_file: %w", err)
	}
	w.source = fmt.Sprintf("file %.8x", sha256.Sum256(w.Client.Audio))
	return nil
}

func (w *Serving) loadPrompts() error {
	texts, err := userfile.Prompts(settings.Path(w.cfg.Serving.PromptsFile))
	if err != nil {
		return fmt.Errorf("serving.prompts_file: %w", err)
	}
	w.texts = texts[:min(len(texts), w.cfg.Serving.NumRequests)]
	sum := sha256.New()
	for _, text := range w.texts {
		fmt.Fprintf(sum, "%d:%s", len(text), text)
	}
	w.source = fmt.Sprintf("file %.8x", sum.Sum(nil))
	return nil
}
