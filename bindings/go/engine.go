// Package flow records a data-entry task, compiles it, and runs it with a checked save. It can also
// guard or verify a write that your own code makes. It wraps libopenadapt_flow and decides nothing.
//
// An error says that a call did not work. What happened to the record is the Outcome of its result,
// so a run that stops returns no error. A cancelled context never hides an outcome.
//
// Every type is safe for concurrent use, but of two calls on one guard or recorder at once, one
// gives ErrWrongState and can be made again. Start with [Open].
package flow

// #include <openadapt_flow.h>
import "C"

// Outcome is what happened to the record. More may be added: treat one that you do not know as doubt.
type Outcome string

const (
	Verified               Outcome = "VERIFIED"
	CompletedUnverified    Outcome = "COMPLETED_UNVERIFIED"
	ReconciliationRequired Outcome = "RECONCILIATION_REQUIRED"
	RejectedPolicy         Outcome = "REJECTED_POLICY"
	HaltedBeforeEffect     Outcome = "HALTED_BEFORE_EFFECT"
	Canceled               Outcome = "CANCELED"
	FailedPlatform         Outcome = "FAILED_PLATFORM"
	Refuted                Outcome = "REFUTED"         // only of a guard
	FoundNotSaved          Outcome = "FOUND_NOT_SAVED" // only of a Standing
	NotVerified            Outcome = "NOT_VERIFIED"    // only of a ReceiptCheck
)

// ApprovalMode says whether a save waits for a yes. Left empty, it is the library's default.
type ApprovalMode string

const (
	EachItem ApprovalMode = "each_item"
	NotGated ApprovalMode = "not_gated"
)

// Version is the library's release.
func Version() string { return C.GoString(C.oaf_version()) }

// EngineOptions say where request ids are remembered.
type EngineOptions struct {
	Ledger   string `json:"ledger,omitempty"`
	StateDir string `json:"state_dir,omitempty"` // guards need it
}

// Engine makes runs and guards. It may be closed before they are.
type Engine struct{ handle *handle[*C.oaf_engine] }

// Open makes an engine.
func Open(options EngineOptions) (*Engine, error) {
	var engine *C.oaf_engine
	err := callWith(options, func(text *C.char, failure **C.oaf_error) C.oaf_status {
		return C.oaf_engine_new(text, &engine, failure)
	})
	if err != nil {
		return nil, err
	}
	return &Engine{&handle[*C.oaf_engine]{pointer: engine, free: func() { C.oaf_engine_free(engine) }}}, nil
}

// Close frees the engine.
func (e *Engine) Close() error { return e.handle.close() }

// Standing is what the ledger says of an id. It holds after a crash.
type Standing struct {
	ID           string         `json:"request_id"`
	Outcome      Outcome        `json:"outcome"`
	IDIsFree     bool           `json:"id_is_free"`
	OwnerIsAlive bool           `json:"owner_is_alive"`
	Finding      map[string]any `json:"finding"`
}

// RequestStatus looks up a run's request id.
func (e *Engine) RequestStatus(requestID string) (*Standing, error) {
	return e.standing(map[string]string{"request_id": requestID})
}

// TaskStatus looks up a guard's task id.
func (e *Engine) TaskStatus(taskID string) (*Standing, error) {
	return e.standing(map[string]string{"task_id": taskID})
}

func (e *Engine) standing(options any) (*Standing, error) {
	var result *C.oaf_result
	err := e.handle.callWith(options, func(engine *C.oaf_engine, text *C.char, failure **C.oaf_error) C.oaf_status {
		return C.oaf_request_status(engine, text, &result, failure)
	})
	return decode[Standing](result, err)
}
