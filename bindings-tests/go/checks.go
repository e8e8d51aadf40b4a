package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"strings"
	"sync"
	"time"

	flow "openadapt-flow/go"
)

var (
	verify = json.RawMessage(`{"effects": [{"kind": "record_written", "count_new_only": true, "timeout_s": 0.2,
		"match": {"member": {"param": "member"}, "note": {"param": "note"}}}]}`)
	errMine = errors.New("the app's own error")
)

// app is a host with a store of its own.
type app struct {
	*flow.Engine
	mutex sync.Mutex
	rows  []flow.Record
}

func (a *app) read(ctx context.Context, _ flow.ReadRequest) (flow.Tables, error) {
	a.mutex.Lock()
	defer a.mutex.Unlock()
	return flow.Tables{"notes": a.rows}, ctx.Err()
}

func (a *app) write(note string) func() error {
	return func() error {
		a.mutex.Lock()
		defer a.mutex.Unlock()
		a.rows = append(a.rows, flow.Record{"id": len(a.rows), "member": "K-1", "note": note})
		return nil
	}
}

// task is the saving of one note, whose text is also its id.
func (a *app) task(note string) flow.GuardOptions {
	return flow.GuardOptions{
		Verify:     verify,
		Task:       flow.Task{ID: note, ExpectedRecord: map[string]string{"member": "K-1"}, IntendedFields: map[string]string{"note": note}},
		ScreenText: func() (string, error) { return "Patient K-1", nil },
		Host:       flow.Host{Approve: yes, Source: &flow.RecordSource{Name: "notes", Read: a.read}},
	}
}

// refuses checks that nothing is written, and why.
func (a *app) refuses(ctx context.Context, options flow.GuardOptions, reasons ...error) error {
	verdict, err := a.GuardedSave(ctx, options, func() error { panic("the write was called") })
	expect(verdict == nil, verdict)
	for _, reason := range reasons {
		expect(errors.Is(err, reason), err)
	}
	return err
}

func (a *app) saves(ctx context.Context, options flow.GuardOptions, write func() error) *flow.Verdict {
	verdict := must(a.GuardedSave(ctx, options, write))
	expect(verdict.Outcome == flow.Verified, verdict)
	return verdict
}

func expect(holds bool, found any) {
	if !holds {
		panic(fmt.Sprintf("unexpected: %+v", found))
	}
}

func must[T any](value T, err error) T {
	expect(err == nil, err)
	return value
}

func errOf[T any](_ T, err error) error { return err }

func is(err, wanted error) { expect(errors.Is(err, wanted), err) }

func hasCode(err error, code string) {
	var failed *flow.Error
	expect(errors.As(err, &failed) && failed.Code == code, err)
}

func check(words []string) (flow.Outcome, error) {
	a := &app{Engine: must(flow.Open(flow.EngineOptions{StateDir: "state"}))}
	defer a.Close()
	map[string]func(){
		"text": a.text, "closed": a.closed, "callbacks": a.callbacks, "failed-write": a.failedWrite,
		"cancel": a.cancel, "screen": a.screen, "threads": a.threads, "receipt": a.receipt,
		"person": func() { a.person(words[1]) }, "run": func() { a.run(words[1], claim(words[2:])) },
	}[words[0]]()
	return "passed", nil
}

func (a *app) text() {
	a.refuses(background, a.task("note-0001\xff"), flow.ErrInvalidUTF8)
	a.refuses(background, a.task("note-0001\x00"), flow.ErrInvalidInput)
	options := a.task("note-0001")
	options.Host.Source.Name = "notes\x00other"
	a.refuses(background, options, flow.ErrInvalidInput)
	loop := map[string]any{}
	loop["self"] = loop
	is(errOf(flow.CaptureBaseline(background, flow.BaselineOptions{Verify: loop})), flow.ErrInvalidJSON)
	for _, stored := range []any{"caf\xe9", []byte("text")} {
		a.rows = []flow.Record{{"id": 0, "note": stored}}
		a.refuses(background, a.task("note-0001"), flow.ErrCallbackFailed)
	}
	a.rows = []flow.Record{{"id": 0, "note": "old\x00 \uFFFD 🩹"}}
	a.saves(background, a.task("note-0001"), a.write("note-0001"))
}

func (a *app) closed() {
	options := a.task("note-0001")
	var guard *flow.Guard
	options.Host.Approve = func(context.Context, flow.Proposal) (bool, error) { return true, guard.Close() }
	guard = must(a.Begin(background, options))
	is(errOf(guard.Confirm(background, nil)), flow.ErrWrongState)
	is(guard.Commit(background), flow.ErrWrongState)
	is(errOf(guard.Status()), flow.ErrWrongState)
	is(guard.Close(), nil)
	is(new(flow.Guard).Commit(background), flow.ErrWrongState)
	is(errOf(new(flow.Run).Execute(background)), flow.ErrWrongState)
	a.saves(background, a.task("note-0001"), func() error { a.Close(); return a.write("note-0001")() })
	a.refuses(background, a.task("note-0002"), flow.ErrWrongState)
}

func (a *app) callbacks() {
	for _, fail := range []func(){func() { panic("no") }, runtime.Goexit} {
		options := a.task("note-0001")
		options.Host.Approve = func(context.Context, flow.Proposal) (bool, error) { fail(); return true, nil }
		a.refuses(background, options, flow.ErrCallbackFailed)
		options.Host.Source.Read = func(context.Context, flow.ReadRequest) (flow.Tables, error) { fail(); return nil, nil }
		a.refuses(background, options, flow.ErrCallbackFailed)
	}
	options := a.task("note-0001")
	options.Host.Approve = func(context.Context, flow.Proposal) (bool, error) { return true, errMine }
	a.refuses(background, options, flow.ErrCallbackFailed, errMine)
	options.Host.Approve = func(context.Context, flow.Proposal) (bool, error) { return false, nil }
	hasCode(a.refuses(background, options), "declined")
	a.saves(background, a.task("note-0001"), a.write("note-0001"))
}

func (a *app) failedWrite() {
	verdict := a.saves(background, a.task("note-0001"), func() error { a.write("note-0001")(); return errMine })
	is(verdict.WriteErr, errMine)
	func() {
		defer func() { value := recover(); expect(value == errMine, value) }()
		a.GuardedSave(background, a.task("note-0002"), func() error { a.write("note-0002")(); panic(errMine) })
	}()
	standing := must(a.TaskStatus("note-0002"))
	expect(standing.Outcome == flow.Verified && !standing.IDIsFree, standing)

	verdict, err := a.GuardedSave(background, a.task("note-0003"), func() error { return context.Canceled })
	expect(errors.Is(err, flow.ErrNotVerified) && !errors.Is(err, context.Canceled), err)
	expect(verdict.Outcome == flow.ReconciliationRequired, verdict)
	a.write("note-0003")()
	verdict = must(a.Reconcile(background, a.task("note-0003")))
	expect(verdict.Outcome == flow.Verified, verdict)

	guard := must(a.Begin(background, a.task("note-0004")))
	is(errors.Join(guard.Commit(background), a.write("note-0004")(), guard.Close()), nil)
	guard = must(a.Resume(background, a.task("note-0004")))
	defer guard.Close()
	is(guard.Commit(background), flow.ErrWrongState)
	verdict = must(guard.Confirm(background, nil))
	expect(verdict.Outcome == flow.Verified, verdict)
}

// cancel cancels during each read in turn. Once one is late enough for the write, the verdict must come.
func (a *app) cancel() {
	for turn := 1; ; turn++ {
		ctx, cancel := context.WithCancel(background)
		options, reads := a.task("note-0001"), 0
		options.Host.Source.Read = func(ctx context.Context, request flow.ReadRequest) (flow.Tables, error) {
			if reads++; reads == turn {
				cancel()
			}
			return a.read(ctx, request)
		}
		verdict, err := a.GuardedSave(ctx, options, a.write("note-0001"))
		if verdict != nil {
			expect(turn > 1 && ctx.Err() != nil && err == nil && len(a.rows) == 1, verdict)
			cancel()
			return
		}
		cancel()
		expect(errors.Is(err, context.Canceled) && len(a.rows) == 0, err)
	}
}

func (a *app) screen() {
	options, screen := a.task("note-0001"), "Patient K-1"
	options.ScreenText = func() (string, error) { return screen, nil }
	options.Host.Approve = func(context.Context, flow.Proposal) (bool, error) { screen = "Patient K-2"; return true, nil }
	hasCode(a.refuses(background, options, flow.ErrRefused), "identity_mismatch")
	options.ScreenText = nil
	a.refuses(background, options, flow.ErrNullArgument)
}

func (a *app) threads() {
	verdicts := make(chan *flow.Verdict)
	for i := 0; i < 16; i++ {
		go func() {
			verdict, _ := a.GuardedSave(background, a.task("note-0001"), a.write("note-0001"))
			verdicts <- verdict
		}()
	}
	var outcomes []flow.Outcome
	for i := 0; i < 16; i++ {
		if verdict := <-verdicts; verdict != nil {
			outcomes = append(outcomes, verdict.Outcome)
		}
	}
	expect(len(a.rows) == 1 && len(outcomes) == 1 && outcomes[0] == flow.Verified, outcomes)
}

func (a *app) receipt() {
	params, host := map[string]string{"member": "K-1", "note": "seen"}, a.task("").Host
	baseline := must(flow.CaptureBaseline(background, flow.BaselineOptions{Verify: verify, Params: params, Out: "before.json", Host: host}))
	a.write("seen")()
	ended, cancel := context.WithCancel(background)
	cancel()
	found := must(flow.VerifyRun(ended, flow.VerifyRunOptions{
		Verify: verify, Params: params, Baseline: baseline.Path, Out: "out", Host: host,
		RunRecord: map[string]any{"executor_kind": "script"}, AuthorizationRef: "ticket-4711",
	}))
	expect(found.Outcome == flow.Verified && *found.WriteIsRight, found)
	checked := must(flow.CheckReceipt(flow.ReceiptOptions{Receipt: found.ReceiptPath, Keys: "keys.json"}))
	expect(checked.OK && checked.Outcome == flow.Verified, checked)
}

func (a *app) person(command string) {
	options := a.task("note-0001")
	options.Host.Approve, options.ApprovalWait = nil, time.Millisecond
	options.ScreenshotPNG = func() ([]byte, error) { return []byte("\x89PNG\r\n\x1a\n"), nil }
	hasCode(a.refuses(background, options), "approval_wait_timed_out")
	options.ApprovalWait = time.Minute
	options.OnRequest = func(pending flow.Pending) {
		answer := exec.Command(command, "item-approval", "approve", pending.RunDir, "--request-id", pending.RequestID,
			"--request-sha256", pending.RequestSHA256, "--decided-by", "human", "--route", "desktop_run_it", "--approver-key", "ann.pem")
		answer.Stdout, answer.Stderr = os.Stderr, os.Stderr
		is(answer.Run(), nil)
	}
	is(errOf(a.GuardedSave(background, options, func() error { return errMine })), flow.ErrNotVerified)
	person := flow.SettleOptions{TaskID: "note-0001", ApproverKey: "ann.pem"}
	is(a.Settle("", person), flow.ErrInvalidInput)
	is(a.Settle(flow.NotSaved, person), nil)
	standing := must(a.TaskStatus("note-0001"))
	expect(standing.Outcome == flow.FoundNotSaved && standing.Finding != nil, standing)
	a.saves(background, options, a.write("note-0001"))
}

func (a *app) run(bundle string, params map[string]string) {
	options := flow.RunOptions{Bundle: bundle, Params: params, RequestID: "claim-0001"}
	ctx, cancel := context.WithCancel(background)
	defer cancel()
	options.Host.Approve = func(context.Context, flow.Proposal) (bool, error) { cancel(); return true, nil }
	// First the approver cancels, and then the context has ended before the run begins.
	for i := 0; i < 2; i++ {
		result := must(a.Run(ctx, options))
		expect(result.Outcome == flow.Canceled && result.NothingWritten, result)
	}
	var run *flow.Run
	var first *flow.RunStatus
	options.Host = flow.Host{Approve: yes, Progress: func(flow.RunStatus) {
		if first == nil {
			first, _ = run.Status()
			run.Close()
		}
		panic("no progress")
	}}
	run = must(a.NewRun(background, options))
	result := must(run.Execute(background))
	expect(result.Outcome == flow.Verified && strings.Contains(fmt.Sprint(result.Warnings), "no progress"), result)
	expect(first.State == "running" && first.Steps > 1, first)
	is(run.Cancel(), flow.ErrWrongState)
	standing := must(a.RequestStatus("claim-0001"))
	expect(standing.Outcome == flow.Verified, standing)
}
