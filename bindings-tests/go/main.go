// The runner that ../README.md describes. `check NAME` runs one of checks.go.
package main

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log"
	"os"
	"os/exec"

	flow "openadapt-flow/go"
)

var background = context.Background()

func yes(context.Context, flow.Proposal) (bool, error) { return true, nil }

func main() {
	verbs := map[string]func([]string) (flow.Outcome, error){"teach": teach, "run": run, "guard": guard, "check": check}
	line, err := verbs[os.Args[1]](os.Args[2:])
	var failed *flow.Error
	switch {
	case errors.As(err, &failed):
		log.Print(err)
		fmt.Println("error", failed.Code)
	case err != nil:
		log.Fatal(err)
	default:
		fmt.Println(line)
	}
}

func teach(words []string) (flow.Outcome, error) {
	recorder, err := flow.StartRecorder(background, flow.RecordOptions{
		URL: words[0], Verify: words[1], Out: words[2], Headless: true,
		Params: []string{"member=K-2041", "amount=42.50", "note=Follow-up visit"},
	})
	if err != nil {
		return "", err
	}
	defer recorder.Close()
	err = errors.Join(
		recorder.Type(background, "#member", "K-2041"),
		recorder.Click(background, "#search"),
		recorder.Click(background, "a.open"),
		recorder.Type(background, "#amount", "42.50"),
		recorder.Type(background, "#note", "Follow-up visit"),
		recorder.Click(background, "#save"),
	)
	if err != nil {
		return "", err
	}
	recording, err := recorder.Finish()
	if err != nil {
		return "", err
	}
	_, err = flow.Compile(flow.CompileOptions{Recording: recording.Path, Out: words[3], Name: "add-claim", AcceptChecks: true})
	return "compiled", err
}

func claim(words []string) map[string]string {
	return map[string]string{"member": words[0], "amount": words[1], "note": words[2]}
}

func run(words []string) (flow.Outcome, error) {
	engine := must(flow.Open(flow.EngineOptions{Ledger: words[0]}))
	defer engine.Close()
	ctx, cancel := context.WithCancel(background)
	defer cancel()
	go func() {
		if bufio.NewScanner(os.Stdin).Scan() {
			cancel()
			fmt.Fprintln(os.Stderr, "canceling")
		}
	}()
	result, err := engine.Run(ctx, flow.RunOptions{
		Bundle: words[1], URL: words[2], RequestID: words[3], Params: claim(words[4:]), Host: flow.Host{Approve: yes},
	})
	if err != nil {
		return "", err
	}
	return result.Outcome, nil
}

func guard(words []string) (flow.Outcome, error) {
	engine := must(flow.Open(flow.EngineOptions{StateDir: words[0]}))
	defer engine.Close()
	read := func(context.Context, flow.ReadRequest) (flow.Tables, error) {
		printed, err := exec.Command(words[7]).Output()
		if err != nil {
			return nil, err
		}
		var records []flow.Record
		decoder := json.NewDecoder(bytes.NewReader(printed))
		decoder.UseNumber()
		err = decoder.Decode(&records)
		return flow.Tables{"claims": records}, err
	}
	verdict, err := engine.GuardedSave(background, flow.GuardOptions{
		Verify: words[1],
		Task: flow.Task{
			ID:             words[2],
			ExpectedRecord: map[string]string{"member": words[3]},
			IntendedFields: map[string]string{"amount": words[4], "note": words[5]},
		},
		ScreenText: func() (string, error) { return words[6], nil },
		Host:       flow.Host{Approve: yes, Source: &flow.RecordSource{Name: "clinic", Read: read}},
	}, exec.Command(words[8]).Run)
	if verdict == nil {
		return "", err
	}
	return verdict.Outcome, nil
}
