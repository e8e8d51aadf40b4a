package flow

// #include <openadapt_flow.h>
import "C"

import (
	"context"
	"encoding/json"
	"time"
	"unsafe"
)

// Task is one write: which record must be open, and what is to be saved there.
type Task struct {
	ID               string            `json:"task_id"` // one id gives at most one save
	ExpectedRecord   map[string]string `json:"expected_record"`
	IntendedFields   map[string]string `json:"intended_fields"`
	AuthorizationRef string            `json:"authorization_ref,omitempty"`
}

// MarshalJSON writes a task with no intended fields, such as a deletion, with an empty map.
func (t Task) MarshalJSON() ([]byte, error) {
	if t.IntendedFields == nil {
		t.IntendedFields = map[string]string{}
	}
	type plain Task
	return json.Marshal(plain(t))
}

// GuardOptions describe a guarded write. Resume and Reconcile take the ones that began it.
type GuardOptions struct {
	Verify        any          `json:"verify"` // a verify.yaml's path, or its content as a map or json.RawMessage
	Task          any          `json:"task"`   // a Task, or a task file's path
	ApprovalMode  ApprovalMode `json:"approval_mode,omitempty"`
	AgentID       string       `json:"agent_id,omitempty"`
	IdentityScope string       `json:"identity_scope,omitempty"`
	KeyDir        string       `json:"key_dir,omitempty"`
	ApproverRoot  string       `json:"approver_root,omitempty"`
	Host          Host         `json:"-"`

	// ScreenText reads what is on the screen now. It is called again just before the permit.
	ScreenText func() (string, error) `json:"-"`

	// The rest serve a signed approval, which needs the screenshot.
	ScreenshotPNG func() ([]byte, error) `json:"-"`
	Reason        string                 `json:"-"`
	OnRequest     func(Pending)          `json:"-"` // GuardedSave calls it before it waits
	ApprovalWait  time.Duration          `json:"-"` // how long GuardedSave waits; 15 minutes if zero
}

// Pending is a request that a person has yet to answer.
type Pending struct {
	RequestID     string `json:"request_id"`
	RequestSHA256 string `json:"request_sha256"`
	RunDir        string `json:"run_dir"`
}

// GuardStatus is how far a guard has come.
type GuardStatus struct {
	GuardID string   `json:"guard_id"`
	State   string   `json:"state"`
	Pending *Pending `json:"pending"`
}

// Verdict is what the store shows after a guarded write. No outcome allows another write.
type Verdict struct {
	Outcome      Outcome         `json:"outcome"` // Verified, Refuted or ReconciliationRequired
	Summary      string          `json:"summary"`
	NextStep     string          `json:"next_step"`
	WriteIsRight bool            `json:"write_is_right"`
	ReceiptPath  string          `json:"receipt_path"`
	Warnings     []string        `json:"warnings"`
	Details      json.RawMessage `json:"details"`
	WriteErr     error           `json:"-"` // what the write given to GuardedSave returned
}

// Guard is one guarded write, step by step: Commit, write, Confirm. [Engine.GuardedSave] does all three.
type Guard struct {
	handle    *handle[*C.oaf_guard]
	callbacks *callbacks
	options   GuardOptions
}

func (o GuardOptions) screenText() (string, error) {
	if o.ScreenText == nil {
		return "", newError(ErrNullArgument, "a guard needs ScreenText, to see which record is open")
	}
	return o.ScreenText()
}

// Begin checks that the task is new, that the screen shows its record, and that the store can be read.
func (e *Engine) Begin(ctx context.Context, options GuardOptions) (*Guard, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	screen, err := options.screenText()
	if err != nil {
		return nil, err
	}
	return e.guard(ctx, options, screen, false)
}

// Resume gives the task's guard after a restart. One that had committed can only be confirmed.
func (e *Engine) Resume(ctx context.Context, options GuardOptions) (*Guard, error) {
	return e.guard(ctx, options, "", true)
}

func (e *Engine) guard(ctx context.Context, options GuardOptions, screen string, resume bool) (*Guard, error) {
	c, err := newCallbacks(ctx, options.Host)
	if err != nil {
		return nil, err
	}
	whole := struct {
		GuardOptions
		Screen string `json:"screen_text"`
	}{options, screen}
	var guard *C.oaf_guard
	err = c.during(ctx, func() error {
		return e.handle.callWith(whole, func(engine *C.oaf_engine, text *C.char, failure **C.oaf_error) C.oaf_status {
			if resume {
				return C.oaf_guard_resume(engine, text, c.pointer, &guard, failure)
			}
			return C.oaf_guard_begin(engine, text, c.pointer, &guard, failure)
		})
	})
	if err != nil {
		c.free()
		return nil, err
	}
	return &Guard{&handle[*C.oaf_guard]{pointer: guard, free: func() { C.oaf_guard_free(guard); c.free() }}, c, options}, nil
}

// Commit asks for leave to write. Write once if it returns nil, and never otherwise.
// After ErrWaitingForApproval, call Wait and commit again.
func (g *Guard) Commit(ctx context.Context) (err error) {
	var png []byte
	if g.options.ScreenshotPNG != nil {
		if png, err = g.options.ScreenshotPNG(); err != nil {
			return err
		}
	}
	// An approver may take minutes, so the screen is read again after it.
	if err := g.show(ctx, png, false); err != nil {
		return err
	}
	return g.show(ctx, png, true)
}

func (g *Guard) show(ctx context.Context, png []byte, commit bool) error {
	if g.handle == nil {
		return errClosed()
	}
	screen, err := g.options.screenText()
	if err != nil {
		return err
	}
	if err := ctx.Err(); err != nil {
		return err
	}
	seen := struct {
		Screen string `json:"screen_text"`
		Reason string `json:"reason,omitempty"`
	}{screen, g.options.Reason}
	bytes, length := (*C.uint8_t)(unsafe.SliceData(png)), C.size_t(len(png))
	return g.callbacks.during(ctx, func() error {
		return g.handle.callWith(seen, func(guard *C.oaf_guard, text *C.char, failure **C.oaf_error) C.oaf_status {
			if commit {
				return C.oaf_guard_commit(guard, text, bytes, length, failure)
			}
			return C.oaf_guard_prepare(guard, text, bytes, length, failure)
		})
	})
}

// Wait returns when a person has answered or ctx ends. Commit again to learn the answer.
func (g *Guard) Wait(ctx context.Context) error {
	return g.handle.waitFor(ctx, func(guard *C.oaf_guard, answered *C.bool, failure **C.oaf_error) C.oaf_status {
		return C.oaf_guard_wait(guard, pollMilliseconds, answered, failure)
	})
}

// Status says how far the guard has come.
func (g *Guard) Status() (*GuardStatus, error) {
	var result *C.oaf_result
	err := g.handle.call(func(guard *C.oaf_guard, failure **C.oaf_error) C.oaf_status {
		return C.oaf_guard_status(guard, &result, failure)
	})
	return decode[GuardStatus](result, err)
}

// Confirm reads the store back, even if ctx has ended. Call it after every write, with that write's error.
func (g *Guard) Confirm(ctx context.Context, writeErr error) (*Verdict, error) {
	var result *C.oaf_result
	options := map[string]bool{"write_failed": writeErr != nil}
	err := g.callbacks.during(ctx, func() error {
		return g.handle.callWith(options, func(guard *C.oaf_guard, text *C.char, failure **C.oaf_error) C.oaf_status {
			return C.oaf_guard_confirm(guard, text, &result, failure)
		})
	})
	return decode[Verdict](result, err)
}

// Withdraw ends the guard and frees its task. After Commit, call it only if the write was never even begun.
func (g *Guard) Withdraw() error {
	return g.handle.call(func(guard *C.oaf_guard, failure **C.oaf_error) C.oaf_status {
		return C.oaf_guard_withdraw(guard, failure)
	})
}

// Close frees the guard. Between Commit and Confirm, that leaves its task in doubt, as a crash would.
func (g *Guard) Close() error { return g.handle.close() }

// Reconcile reads the store again for a task in doubt. Whatever it shows, the id stays used.
func (e *Engine) Reconcile(ctx context.Context, options GuardOptions) (*Verdict, error) {
	return withHost[Verdict](ctx, options.Host, func(host *C.oaf_host, result **C.oaf_result) error {
		return e.handle.callWith(options, func(engine *C.oaf_engine, text *C.char, failure **C.oaf_error) C.oaf_status {
			return C.oaf_guard_reconcile(engine, text, host, result, failure)
		})
	})
}

// Finding is what a person saw in the app, for a task in doubt.
type Finding string

const (
	Saved    Finding = "saved"
	NotSaved Finding = "not_saved" // frees the id
)

// SettleOptions name the task, and the person who looked.
type SettleOptions struct {
	TaskID       string `json:"task_id"`
	ApproverKey  string `json:"approver_key"` // the file with their key
	KeyDir       string `json:"key_dir,omitempty"`
	ApproverRoot string `json:"approver_root,omitempty"`
}

// Settle records a person's signed finding.
func (e *Engine) Settle(finding Finding, options SettleOptions) error {
	if finding != Saved && finding != NotSaved {
		return newError(ErrInvalidInput, "the finding must be Saved or NotSaved")
	}
	whole := struct {
		SettleOptions
		Saved bool `json:"saved"`
	}{options, finding == Saved}
	return e.handle.callWith(whole, func(engine *C.oaf_engine, text *C.char, failure **C.oaf_error) C.oaf_status {
		return C.oaf_guard_settle(engine, text, failure)
	})
}
