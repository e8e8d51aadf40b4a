package flow

// #include <openadapt_flow.h>
import "C"

import (
	"context"
	"encoding/json"
)

// BaselineOptions describe the read before your write.
type BaselineOptions struct {
	Verify any               `json:"verify"` // a verify.yaml's path, or its content as a map or json.RawMessage
	Params map[string]string `json:"params,omitempty"`
	Out    string            `json:"out"` // the baseline's file
	Host   Host              `json:"-"`
}

// Baseline is the store as it was before your write.
type Baseline struct {
	ExecutionID string `json:"execution_id"`
	Path        string `json:"path"`
}

// CaptureBaseline reads the store before your write. Do not write if it fails.
func CaptureBaseline(ctx context.Context, options BaselineOptions) (*Baseline, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	return withHost[Baseline](ctx, options.Host, func(host *C.oaf_host, result **C.oaf_result) error {
		return callWith(options, func(text *C.char, failure **C.oaf_error) C.oaf_status {
			return C.oaf_baseline(text, host, result, failure)
		})
	})
}

// VerifyRunOptions describe the read after your write.
type VerifyRunOptions struct {
	Verify           any               `json:"verify"`
	Params           map[string]string `json:"params,omitempty"`
	Baseline         string            `json:"baseline"`   // its file, which serves once
	Out              string            `json:"out"`        // the receipt's folder
	RunRecord        map[string]any    `json:"run_record"` // who wrote, such as {"executor_kind": "script"}
	AuthorizationRef string            `json:"authorization_ref"`
	Approver         map[string]any    `json:"approver,omitempty"`
	Remediates       string            `json:"remediates,omitempty"`
	CorrelationID    string            `json:"correlation_id,omitempty"`
	Host             Host              `json:"-"`
}

// Verification is what the store shows of your write.
type Verification struct {
	Outcome      Outcome         `json:"outcome"`
	Summary      string          `json:"summary"`
	WriteIsRight *bool           `json:"write_is_right"` // nil if the reads cannot tell
	ReceiptPath  string          `json:"receipt_path"`
	Warnings     []string        `json:"warnings"`
	Receipt      json.RawMessage `json:"receipt"`
}

// VerifyRun judges your write and seals a receipt, even if ctx has ended.
func VerifyRun(ctx context.Context, options VerifyRunOptions) (*Verification, error) {
	return withHost[Verification](ctx, options.Host, func(host *C.oaf_host, result **C.oaf_result) error {
		return callWith(options, func(text *C.char, failure **C.oaf_error) C.oaf_status {
			return C.oaf_verify_run(text, host, result, failure)
		})
	})
}

// ReceiptOptions name a receipt's file and the file of pinned keys.
type ReceiptOptions struct {
	Receipt        string   `json:"receipt"`
	Keys           string   `json:"keys"`
	AcceptOutcomes []string `json:"accept_outcomes,omitempty"`
}

// ReceiptCheck has the outcome Verified only for a genuine receipt of a verified write.
type ReceiptCheck struct {
	Outcome Outcome         `json:"outcome"`
	OK      bool            `json:"ok"`
	Reason  string          `json:"reason"`
	Details json.RawMessage `json:"details"`
}

// CheckReceipt checks a receipt against the pinned keys.
func CheckReceipt(options ReceiptOptions) (*ReceiptCheck, error) {
	var result *C.oaf_result
	err := callWith(options, func(text *C.char, failure **C.oaf_error) C.oaf_status {
		return C.oaf_check_receipt(text, &result, failure)
	})
	return decode[ReceiptCheck](result, err)
}

// withHost lends the callbacks to one call.
func withHost[T any](ctx context.Context, host Host, body func(*C.oaf_host, **C.oaf_result) error) (*T, error) {
	c, err := newCallbacks(ctx, host)
	if err != nil {
		return nil, err
	}
	defer c.free()
	var result *C.oaf_result
	err = c.during(ctx, func() error { return body(c.pointer, &result) })
	return decode[T](result, err)
}
