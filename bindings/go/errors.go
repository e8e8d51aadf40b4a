package flow

// #include <openadapt_flow.h>
import "C"

import (
	"errors"
	"fmt"
)

// Status is one of the library's error numbers. Test for one with errors.Is.
type Status int32

const (
	ErrNullArgument       Status = C.OAF_NULL_ARGUMENT
	ErrInvalidUTF8        Status = C.OAF_INVALID_UTF8
	ErrInvalidJSON        Status = C.OAF_INVALID_JSON
	ErrUnsupportedVersion Status = C.OAF_UNSUPPORTED_VERSION
	ErrInvalidInput       Status = C.OAF_INVALID_INPUT
	ErrWrongState         Status = C.OAF_WRONG_STATE // also any use after Close
	ErrRefused            Status = C.OAF_REFUSED
	ErrUnavailable        Status = C.OAF_UNAVAILABLE
	ErrCallbackFailed     Status = C.OAF_CALLBACK_FAILED
	ErrWaitingForApproval Status = C.OAF_WAITING_FOR_APPROVAL
	ErrPanic              Status = C.OAF_PANIC // a save may have left; ask Engine.RequestStatus
)

// Error is the number's name, such as "invalid_input".
func (s Status) Error() string { return C.GoString(C.oaf_status_name(C.oaf_status(s))) }

// Error is why a call failed. Get it with errors.As.
type Error struct {
	Status  Status
	Code    string // a fixed word, such as "identity_mismatch" or "already_saved"
	Message string // the cause and the fix; it may quote record values
	cause   error
}

func (e *Error) Error() string { return e.Code + ": " + e.Message }

// Is matches the error's Status.
func (e *Error) Is(target error) bool { return target == e.Status }

// Unwrap gives the error of a callback that failed.
func (e *Error) Unwrap() error { return e.cause }

// ErrNotVerified comes with the Verdict of a guarded write that was made, and that the store does not confirm.
var ErrNotVerified = errors.New("the write is not verified; do not make it again")

func newError(status Status, format string, values ...any) *Error {
	return &Error{Status: status, Code: status.Error(), Message: fmt.Sprintf(format, values...)}
}
