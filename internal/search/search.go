// Package search finds the highest load that passes a trial, in few trials.
package search

// Highest doubles the load from start, up to most, until a trial fails, and then
// halves the gap until it is within a tenth. It returns the highest load that
// passed, or 0. A trial that cannot be made ends the search unfinished.
func Highest(start, most int, try func(load int) (passed, tried bool)) (best int, finished bool) {
	failed := 0 // the lowest load that did
	for load := min(start, most); ; {
		passed, tried := try(load)
		switch {
		case !tried:
			return best, false
		case passed:
			best = load
		default:
			failed = load
		}
		switch {
		case best == most, failed != 0 && failed-best <= max(best/10, 1):
			return best, true
		case failed == 0:
			load = min(2*load, most)
		default:
			load = (best + failed) / 2
		}
	}
}
