package flow

// #include <stdlib.h>
// #include <openadapt_flow.h>
import "C"

import (
	"context"
	"encoding/json"
	"sync"
	"unsafe"
)

// pollMilliseconds is how long a wait stays in the library before its context is looked at again.
const pollMilliseconds = 100

// handle owns a C pointer. It is freed once it is closed and no call is using it, so Close neither
// waits nor pulls it from under another goroutine or a callback.
type handle[T any] struct {
	mutex   sync.Mutex
	pointer T
	free    func()
	users   int
	closed  bool
}

func (h *handle[T]) acquire() bool {
	if h == nil {
		return false
	}
	h.mutex.Lock()
	defer h.mutex.Unlock()
	if !h.closed {
		h.users++
	}
	return !h.closed
}

func (h *handle[T]) release(closing bool) {
	h.mutex.Lock()
	h.users--
	h.closed = h.closed || closing
	last := h.closed && h.users == 0
	h.mutex.Unlock()
	if last {
		h.free()
	}
}

func (h *handle[T]) close() error {
	if h.acquire() {
		h.release(true)
	}
	return nil
}

func errClosed() error { return newError(ErrWrongState, "it has been closed, or was never opened") }

func (h *handle[T]) call(function func(T, **C.oaf_error) C.oaf_status) error {
	if !h.acquire() {
		return errClosed()
	}
	defer h.release(false)
	return call(func(failure **C.oaf_error) C.oaf_status { return function(h.pointer, failure) })
}

func (h *handle[T]) callWith(options any, function func(T, *C.char, **C.oaf_error) C.oaf_status) error {
	if !h.acquire() {
		return errClosed()
	}
	defer h.release(false)
	return callWith(options, func(text *C.char, failure **C.oaf_error) C.oaf_status {
		return function(h.pointer, text, failure)
	})
}

// waitFor repeats a timed wait until it is over or ctx ends.
func (h *handle[T]) waitFor(ctx context.Context, wait func(T, *C.bool, **C.oaf_error) C.oaf_status) error {
	for over := C.bool(false); !over; {
		if err := ctx.Err(); err != nil {
			return err
		}
		err := h.call(func(pointer T, failure **C.oaf_error) C.oaf_status { return wait(pointer, &over, failure) })
		if err != nil {
			return err
		}
	}
	return nil
}

func call(function func(**C.oaf_error) C.oaf_status) error {
	if found := C.oaf_abi_version(); found < C.OAF_ABI_VERSION {
		return newError(ErrUnsupportedVersion,
			"libopenadapt_flow has ABI %d, and this program needs %d; install a newer one", found, C.OAF_ABI_VERSION)
	}
	var failure *C.oaf_error
	status := function(&failure)
	if status == C.OAF_OK {
		return nil
	}
	defer C.oaf_error_free(failure)
	return &Error{
		Status:  Status(status),
		Code:    C.GoString(C.oaf_error_code(failure)),
		Message: C.GoString(C.oaf_error_message(failure)),
	}
}

func callWith(options any, function func(*C.char, **C.oaf_error) C.oaf_status) error {
	encoded, err := encodeOptions(options)
	if err != nil {
		return err
	}
	text := C.CString(encoded)
	defer C.free(unsafe.Pointer(text))
	return call(func(failure **C.oaf_error) C.oaf_status { return function(text, failure) })
}

// decode reads and frees the result of a call that returned err.
func decode[T any](result *C.oaf_result, err error) (*T, error) {
	if err != nil {
		return nil, err
	}
	defer C.oaf_result_free(result)
	value := new(T)
	if err := json.Unmarshal([]byte(C.GoString(C.oaf_result_json(result))), value); err != nil {
		return nil, newError(ErrPanic, "the library's result cannot be read: %v", err)
	}
	return value, nil
}
