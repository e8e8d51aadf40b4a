package flow

/*
#include <stdlib.h>
#include <openadapt_flow.h>

extern int32_t oafGoRead(void *, char *, oaf_reply *);
extern int32_t oafGoApprove(void *, char *, oaf_reply *);
extern void oafGoProgress(void *, char *);
*/
import "C"

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"runtime/cgo"
	"strings"
	"sync"
	"unsafe"
)

const callbackFailed = -1

// callbacks is a Host as the library holds it, for one call, run or guard.
type callbacks struct {
	host     Host
	pointer  *C.oaf_host
	userData *cgo.Handle // in C's memory, because the library keeps the pointer

	mutex   sync.Mutex
	ctx     context.Context
	failure error
}

func newCallbacks(ctx context.Context, host Host) (*callbacks, error) {
	c := &callbacks{host: host, ctx: ctx}
	c.userData = (*cgo.Handle)(C.calloc(1, C.sizeof_uintptr_t))
	if c.userData == nil {
		return nil, newError(ErrUnavailable, "out of memory")
	}
	*c.userData = cgo.NewHandle(c)
	if err := c.register(); err != nil {
		c.free()
		return nil, err
	}
	return c, nil
}

func (c *callbacks) register() error {
	var name string
	if source := c.host.Source; source != nil {
		if source.Read == nil {
			return newError(ErrNullArgument, "the record source has no Read function")
		}
		if err := checkText(source.Name, false); err != nil {
			return err
		}
		name = source.Name
	}
	text, userData := C.CString(name), unsafe.Pointer(c.userData)
	defer C.free(unsafe.Pointer(text))
	return call(func(failure **C.oaf_error) C.oaf_status {
		var host *C.oaf_host
		status := C.oaf_host_new(&host, failure)
		c.pointer = host
		if status == C.OAF_OK && c.host.Source != nil {
			status = C.oaf_host_set_record_source(host, text, C.oaf_read_fn(C.oafGoRead), userData, failure)
		}
		if status == C.OAF_OK && c.host.Approve != nil {
			status = C.oaf_host_set_approver(host, C.oaf_approve_fn(C.oafGoApprove), userData, failure)
		}
		if status == C.OAF_OK && c.host.Progress != nil {
			status = C.oaf_host_set_progress(host, C.oaf_progress_fn(C.oafGoProgress), userData, failure)
		}
		return status
	})
}

func (c *callbacks) free() {
	C.oaf_host_free(c.pointer)
	c.userData.Delete()
	C.free(unsafe.Pointer(c.userData))
}

// during gives ctx to the callbacks that body leads to, and their own error to the one that it returns.
func (c *callbacks) during(ctx context.Context, body func() error) error {
	if c == nil {
		return errClosed()
	}
	c.mutex.Lock()
	c.ctx = ctx
	c.mutex.Unlock()
	err := body()
	if failed := (*Error)(nil); errors.As(err, &failed) && failed.Status == ErrCallbackFailed {
		c.mutex.Lock()
		failed.cause, c.failure = c.failure, nil
		c.mutex.Unlock()
	}
	return err
}

// contain runs the app's code on a goroutine of its own, so that neither a panic nor runtime.Goexit
// unwinds through the library.
func contain(body func() error) error {
	done := make(chan error)
	go func() {
		err := errors.New("it ended its goroutine")
		defer func() {
			if value := recover(); value != nil {
				err = fmt.Errorf("panic: %v", value)
			}
			done <- err
		}()
		err = body()
	}()
	return <-done
}

// answer decodes the library's question, and reports whether body answered it.
func answer[T any](userData unsafe.Pointer, text *C.char, reply *C.oaf_reply, body func(context.Context, Host, T) error) bool {
	c := (*cgo.Handle)(userData).Value().(*callbacks)
	c.mutex.Lock()
	ctx := c.ctx
	c.mutex.Unlock()
	var question T
	err := json.Unmarshal([]byte(C.GoString(text)), &question)
	if err == nil {
		err = contain(func() error { return body(ctx, c.host, question) })
	}
	if err != nil {
		c.mutex.Lock()
		c.failure = err
		c.mutex.Unlock()
		// Sprint survives an Error method that panics.
		setReply(reply, strings.ToValidUTF8(strings.ReplaceAll(fmt.Sprint(err), "\x00", "\uFFFD"), "\uFFFD"))
	}
	return err == nil
}

func setReply(reply *C.oaf_reply, text string) {
	copied := C.CString(text)
	defer C.free(unsafe.Pointer(copied))
	C.oaf_reply_set(reply, copied)
}

//export oafGoRead
func oafGoRead(userData unsafe.Pointer, request *C.char, reply *C.oaf_reply) C.int32_t {
	var text string
	read := func(ctx context.Context, host Host, request ReadRequest) error {
		tables, err := host.Source.Read(context.WithoutCancel(ctx), request)
		if err != nil {
			return err
		}
		// A nil slice is a table with no rows, not a null.
		lists := make(Tables, len(tables))
		for name, records := range tables {
			lists[name] = append([]Record{}, records...)
		}
		text, err = encode(lists, true)
		return err
	}
	if !answer(userData, request, reply, read) {
		return callbackFailed
	}
	setReply(reply, text)
	return 0
}

//export oafGoApprove
func oafGoApprove(userData unsafe.Pointer, proposal *C.char, reply *C.oaf_reply) C.int32_t {
	var yes bool
	approve := func(ctx context.Context, host Host, proposal Proposal) (err error) {
		yes, err = host.Approve(ctx, proposal)
		return err
	}
	switch {
	case !answer(userData, proposal, reply, approve):
		return callbackFailed
	case yes:
		return C.OAF_APPROVE
	default:
		return C.OAF_DECLINE
	}
}

//export oafGoProgress
func oafGoProgress(userData unsafe.Pointer, status *C.char) {
	answer(userData, status, nil, func(_ context.Context, host Host, status RunStatus) error {
		host.Progress(status)
		return nil
	})
}
