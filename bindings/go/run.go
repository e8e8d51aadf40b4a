package flow

// #include <openadapt_flow.h>
import "C"

import (
	"context"
	"encoding/json"
	"sync/atomic"
)

// RunOptions describe one run of a bundle. Unless ApprovalMode is NotGated, Host needs an approver.
type RunOptions struct {
	Bundle             string            `json:"bundle"`
	Params             map[string]string `json:"params,omitempty"`
	RequestID          string            `json:"request_id,omitempty"` // one id gives at most one save
	ApprovalMode       ApprovalMode      `json:"approval_mode,omitempty"`
	Config             string            `json:"config,omitempty"`
	URL                string            `json:"url,omitempty"`
	RunDir             string            `json:"run_dir,omitempty"`
	Profile            string            `json:"profile,omitempty"`
	Policy             string            `json:"policy,omitempty"`
	Replay             bool              `json:"replay,omitempty"`
	Headed             bool              `json:"headed,omitempty"`
	BrowserCDPEndpoint string            `json:"browser_cdp_endpoint,omitempty"`
	BrowserPageURL     string            `json:"browser_page_url,omitempty"`
	PinDigest          string            `json:"pin_digest,omitempty"`
	Host               Host              `json:"-"`
}

// RunResult is how a run ended.
type RunResult struct {
	Outcome        Outcome         `json:"outcome"`
	Summary        string          `json:"summary"`
	NextStep       string          `json:"next_step"`
	NothingWritten bool            `json:"nothing_written"`
	RequestID      string          `json:"request_id"`
	RunDir         string          `json:"run_dir"`
	Warnings       []string        `json:"warnings"`
	Report         json.RawMessage `json:"report"`
}

// RunStatus is how far a run has come.
type RunStatus struct {
	State   string  `json:"state"` // ready, running, reading_back, finished or failed
	Step    int     `json:"step"`
	Steps   int     `json:"steps"`
	Intent  string  `json:"intent"`
	Outcome Outcome `json:"outcome"` // once finished
}

// Run is one run of a bundle. While one goroutine executes it, others may ask for its status or cancel it.
type Run struct {
	handle    *handle[*C.oaf_run]
	callbacks *callbacks
	ctx       atomic.Pointer[context.Context] // of the first Execute
	warning   atomic.Pointer[string]
}

// Run prepares, executes and closes a run.
func (e *Engine) Run(ctx context.Context, options RunOptions) (*RunResult, error) {
	run, err := e.NewRun(ctx, options)
	if err != nil {
		return nil, err
	}
	defer run.Close()
	return run.Execute(ctx)
}

// NewRun checks the bundle, the parameters and the set-up, and writes nothing.
func (e *Engine) NewRun(ctx context.Context, options RunOptions) (*Run, error) {
	r := &Run{}
	c, err := newCallbacks(ctx, r.watch(options.Host))
	if err != nil {
		return nil, err
	}
	var run *C.oaf_run
	err = c.during(ctx, func() error {
		return e.handle.callWith(options, func(engine *C.oaf_engine, text *C.char, failure **C.oaf_error) C.oaf_status {
			return C.oaf_run_new(engine, text, c.pointer, &run, failure)
		})
	})
	if err != nil {
		c.free()
		return nil, err
	}
	r.callbacks, r.handle = c, &handle[*C.oaf_run]{pointer: run, free: func() { C.oaf_run_free(run); c.free() }}
	return r, nil
}

// watch makes a cancel that came during a callback count before the run goes on, and keeps a panic
// in Progress as a warning.
func (r *Run) watch(host Host) Host {
	watched := host
	if host.Approve != nil {
		watched.Approve = func(_ context.Context, proposal Proposal) (bool, error) {
			defer r.heed()
			return host.Approve(*r.ctx.Load(), proposal)
		}
	}
	if host.Progress != nil {
		watched.Progress = func(status RunStatus) {
			defer r.heed()
			if err := contain(func() error { host.Progress(status); return nil }); err != nil {
				warning := "the progress callback failed: " + err.Error()
				r.warning.Store(&warning)
			}
		}
	}
	return watched
}

// heed passes on a cancel, even after Close. Its callers hold the handle.
func (r *Run) heed() {
	if (*r.ctx.Load()).Err() != nil {
		C.oaf_run_cancel(r.handle.pointer, nil)
	}
}

// Execute runs it, once. If ctx ends before the save, the outcome is Canceled; after, the save is still
// read back. Either way the result is returned. After any error but ErrPanic, this call saved nothing.
func (r *Run) Execute(ctx context.Context) (*RunResult, error) {
	if !r.handle.acquire() {
		return nil, errClosed()
	}
	defer r.handle.release(false)
	if !r.ctx.CompareAndSwap(nil, &ctx) {
		return nil, newError(ErrWrongState, "this run has already been executed; make a new one, with the same request id")
	}
	r.heed()
	heeded := make(chan struct{})
	stop := context.AfterFunc(ctx, func() { r.heed(); close(heeded) })
	var out *C.oaf_result
	err := r.callbacks.during(ctx, func() error {
		return call(func(failure **C.oaf_error) C.oaf_status {
			return C.oaf_run_execute(r.handle.pointer, &out, failure)
		})
	})
	if !stop() {
		<-heeded
	}
	result, err := decode[RunResult](out, err)
	if warning := r.warning.Load(); warning != nil && err == nil {
		result.Warnings = append(result.Warnings, *warning)
	}
	return result, err
}

// Status says how far the run has come.
func (r *Run) Status() (*RunStatus, error) {
	var result *C.oaf_result
	err := r.handle.call(func(run *C.oaf_run, failure **C.oaf_error) C.oaf_status {
		return C.oaf_run_status(run, &result, failure)
	})
	return decode[RunStatus](result, err)
}

// Cancel asks the run to stop, as the end of its context would, and returns at once.
func (r *Run) Cancel() error {
	return r.handle.call(func(run *C.oaf_run, failure **C.oaf_error) C.oaf_status {
		return C.oaf_run_cancel(run, failure)
	})
}

// Close frees the run. An Execute that is under way goes on, and returns its result.
func (r *Run) Close() error { return r.handle.close() }
