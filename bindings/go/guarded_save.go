package flow

import (
	"context"
	"errors"
	"fmt"
	"time"
)

const defaultApprovalWait = 15 * time.Minute

// GuardedSave calls write at most once, only with the permit, and then reads the store back.
//
// With no Verdict, write was not called. With one, the error is nil only if it is Verified, and is
// otherwise ErrNotVerified; what write returned is in Verdict.WriteErr. If write panics, the store is
// read back into the ledger before the panic goes on.
func (e *Engine) GuardedSave(ctx context.Context, options GuardOptions, write func() error) (verdict *Verdict, err error) {
	if write == nil {
		return nil, newError(ErrNullArgument, "there is no write to guard")
	}
	guard, err := e.Begin(ctx, options)
	if err != nil {
		return nil, err
	}
	defer guard.Close()

	writing, writeErr := false, errors.New("the write did not return")
	defer func() {
		if writing {
			verdict, err = guard.conclude(ctx, writeErr)
		} else if stuck := guard.Withdraw(); stuck != nil && !errors.Is(stuck, ErrWrongState) {
			// A guard that has refused has already ended, hence the wrong state.
			err = errors.Join(err, stuck)
		}
	}()
	if err := guard.awaitPermit(ctx); err != nil {
		return nil, err
	}
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	writing = true
	writeErr = write()
	return
}

func (g *Guard) awaitPermit(ctx context.Context) error {
	err := g.Commit(ctx)
	if !errors.Is(err, ErrWaitingForApproval) {
		return err
	}
	if status, _ := g.Status(); status != nil && status.Pending != nil && g.options.OnRequest != nil {
		g.options.OnRequest(*status.Pending)
	}
	limit := g.options.ApprovalWait
	if limit == 0 {
		limit = defaultApprovalWait
	}
	unanswered := &Error{Status: ErrRefused, Code: "approval_wait_timed_out", Message: "nobody answered in time; nothing was written"}
	waiting, stop := context.WithTimeoutCause(ctx, limit, unanswered)
	defer stop()
	if err := g.Wait(waiting); err != nil {
		if context.Cause(waiting) == unanswered {
			return unanswered
		}
		return err
	}
	return g.Commit(ctx)
}

// conclude always gives a Verdict, since the write may have landed. Its error wraps no other, so that
// a write's context.Canceled cannot be taken to mean that nothing happened.
func (g *Guard) conclude(ctx context.Context, writeErr error) (*Verdict, error) {
	verdict, err := g.Confirm(ctx, writeErr)
	if err != nil {
		verdict = &Verdict{
			Outcome:  ReconciliationRequired,
			Summary:  "the store could not be read back: " + err.Error(),
			NextStep: "Do not write again. Reconcile the task.",
		}
	}
	verdict.WriteErr = writeErr
	if verdict.Outcome != Verified {
		return verdict, fmt.Errorf("%w: %s: %s", ErrNotVerified, verdict.Outcome, verdict.Summary)
	}
	return verdict, nil
}
