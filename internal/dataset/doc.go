// Package dataset reads users' prompts, logs, traces and audio, as their editors and tools
// really save them, in bounded memory. Every error names the file.
package dataset
