package flow

// #include <openadapt_flow.h>
import "C"

import "context"

// RecordOptions describe a recording.
type RecordOptions struct {
	URL                string   `json:"url"`
	Out                string   `json:"out"`
	Verify             string   `json:"verify,omitempty"` // where the app keeps its records
	Params             []string `json:"params,omitempty"`
	Secrets            []string `json:"secrets,omitempty"`
	Headless           bool     `json:"headless,omitempty"`
	BrowserCDPEndpoint string   `json:"browser_cdp_endpoint,omitempty"`
	BrowserPageURL     string   `json:"browser_page_url,omitempty"`
}

// Recording is a task that has been shown.
type Recording struct {
	Path     string   `json:"path"`
	Inputs   int      `json:"inputs"`
	Warnings []string `json:"warnings"`
}

// Recorder is a browser in which a person, or its own methods, show a task.
// A selector is CSS, and must have one visible match.
type Recorder struct{ handle *handle[*C.oaf_recorder] }

// StartRecorder opens the app, and returns once every input will be heard.
func StartRecorder(ctx context.Context, options RecordOptions) (*Recorder, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	var recorder *C.oaf_recorder
	err := callWith(options, func(text *C.char, failure **C.oaf_error) C.oaf_status {
		return C.oaf_recorder_start(text, &recorder, failure)
	})
	if err != nil {
		return nil, err
	}
	return &Recorder{&handle[*C.oaf_recorder]{pointer: recorder, free: func() { C.oaf_recorder_free(recorder) }}}, nil
}

// Click clicks an element.
func (r *Recorder) Click(ctx context.Context, selector string) error {
	return r.act(ctx, map[string]string{"action": "click", "selector": selector})
}

// Type enters text in a field.
func (r *Recorder) Type(ctx context.Context, selector, text string) error {
	return r.act(ctx, map[string]string{"action": "type", "selector": selector, "text": text})
}

// Choose picks an option of a list.
func (r *Recorder) Choose(ctx context.Context, selector, option string) error {
	return r.act(ctx, map[string]string{"action": "choose", "selector": selector, "option": option})
}

// Press presses a key, such as "Enter".
func (r *Recorder) Press(ctx context.Context, key string) error {
	return r.act(ctx, map[string]string{"action": "press", "key": key})
}

func (r *Recorder) act(ctx context.Context, action map[string]string) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	return r.handle.callWith(action, func(recorder *C.oaf_recorder, text *C.char, failure **C.oaf_error) C.oaf_status {
		return C.oaf_recorder_act(recorder, text, failure)
	})
}

// Wait returns when the person closes the browser or ctx ends. Either way, Finish keeps the recording.
func (r *Recorder) Wait(ctx context.Context) error {
	return r.handle.waitFor(ctx, func(recorder *C.oaf_recorder, closed *C.bool, failure **C.oaf_error) C.oaf_status {
		return C.oaf_recorder_wait(recorder, pollMilliseconds, closed, failure)
	})
}

// Finish stops listening and writes the recording.
func (r *Recorder) Finish() (*Recording, error) {
	var result *C.oaf_result
	err := r.handle.call(func(recorder *C.oaf_recorder, failure **C.oaf_error) C.oaf_status {
		return C.oaf_recorder_finish(recorder, &result, failure)
	})
	return decode[Recording](result, err)
}

// Close closes the browser. A recording that was not finished is discarded.
func (r *Recorder) Close() error { return r.handle.close() }

// CompileOptions describe a bundle. It is written only with AcceptChecks, so compile without that
// first, and show a person the result.
type CompileOptions struct {
	Recording    string `json:"recording"`
	Out          string `json:"out"`
	Name         string `json:"name"`
	NoAudit      bool   `json:"no_audit,omitempty"`
	AcceptChecks bool   `json:"accept_checks,omitempty"`
}

// Compilation says what a bundle does and checks.
type Compilation struct {
	Steps           []string `json:"steps"`
	Checks          []string `json:"checks"`
	Gaps            []Gap    `json:"gaps"`
	Params          []string `json:"params"`
	SecretVariables []string `json:"secret_variables"`
	Bundle          string   `json:"bundle"` // empty unless it was written
}

// Gap is something that a bundle does not check.
type Gap struct {
	Severity string `json:"severity"`
	Code     string `json:"code"`
	StepID   string `json:"step_id"`
	Message  string `json:"message"`
}

// Compile turns a recording into a bundle.
func Compile(options CompileOptions) (*Compilation, error) {
	var result *C.oaf_result
	err := callWith(options, func(text *C.char, failure **C.oaf_error) C.oaf_status {
		return C.oaf_compile(text, &result, failure)
	})
	return decode[Compilation](result, err)
}
