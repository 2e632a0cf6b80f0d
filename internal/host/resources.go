package host

import "fmt"

// CheckFiles returns an error if this process may not open enough files for so many
// streams. setting is the one that would lower their number.
func CheckFiles(streams int, setting string) error {
	const spare = 32
	if limit, known := FileLimit(); known && limit < streams+spare {
		return fmt.Errorf("host: too few file descriptors: %d streams need about %d, and the limit is %d; raise ulimit -n, or lower %s",
			streams, streams+spare, limit, setting)
	}
	return nil
}

// A Footprint is what a run keeps in memory.
type Footprint struct {
	Requests int  // of the whole run
	Streamed bool // their records are written out, and only their samples kept
	InFlight int  // the most at once

	Chunks      int // of each answer
	Segments    int // of each request's paced input
	PromptWords int // of each request

	AudioBytes float64 // of the one clip that all requests share
	OtherBytes float64
}

// bytes estimates the peak, from the sizes of the records and buffers.
func (f Footprint) bytes() float64 {
	const (
		perRequest = 1200     // its record, which is copied once, and its samples
		perChunk   = 32       // its stamp and read lag, and a sample or two
		perSegment = 32       // two stamps, in a slice that grew
		perStream  = 96 << 10 // buffers, a stack and early garbage
		perWord    = 6 * 3    // six bytes, in the text, the body and the encoded request
		perAudio   = 4        // the clip, its base64 and their garbage
		gcHeadroom = 1.25
	)
	records := float64(f.Requests) * (perRequest + perChunk*float64(f.Chunks) + perSegment*float64(f.Segments))
	if f.Streamed {
		const samplesPerRequest, samplesPerChunk = 480, 16 // a gap, and its copy for the summary
		records = float64(f.Requests) * (samplesPerRequest + samplesPerChunk*float64(f.Chunks))
	}
	streams := float64(f.InFlight) * (perStream + perWord*float64(f.PromptWords))
	return gcHeadroom * (records + streams + perAudio*f.AudioBytes + f.OtherBytes)
}

// Check returns an error if the run would not fit in this process's memory. settings names
// what would make it smaller.
func (f Footprint) Check(settings string) error {
	const gib = 1 << 30
	if limit := memoryLimit(); f.bytes() > limit {
		return fmt.Errorf("host: too little memory: this run needs about %.1f GiB, and this process may have %.1f GiB; lower %s",
			f.bytes()/gib, limit/gib, settings)
	}
	return nil
}
