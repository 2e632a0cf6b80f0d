// Package abort carries, in an error, why a run could not be made or finished.
package abort

import (
	"context"
	"errors"

	"github.com/tarebench/tare/fidelity/report"
)

type causedError struct {
	error
	cause report.AbortCause
}

func (e causedError) Unwrap() error { return e.error }

// With returns err with its cause, and the same text. It returns nil for nil.
func With(cause report.AbortCause, err error) error {
	if err == nil {
		return nil
	}
	return causedError{err, cause}
}

// After returns the error of work that ran under ctx. One that follows the end of ctx is put down
// to that, whatever it says itself: a signal may have reached the server too.
func After(ctx context.Context, err error) error {
	if err == nil || ctx.Err() == nil {
		return err
	}
	if ending := context.Cause(ctx); !errors.Is(err, ending) {
		err = errors.Join(ending, err)
	}
	if errors.Is(ctx.Err(), context.DeadlineExceeded) {
		return With(report.AbortTimeLimit, err)
	}
	return With(report.AbortInterrupted, err)
}

// Cause returns the outermost cause in err. An error with none is one of the setup.
func Cause(err error) report.AbortCause {
	if e, ok := errors.AsType[causedError](err); ok {
		return e.cause
	}
	return report.AbortSetup
}
