// Runs a compiled task once, asking at the terminal before it saves.
//
//	go run . bundle claim-0001 K-3307 19.95 "Dressing changed"
package main

import (
	"context"
	"fmt"
	"log"
	"os"
	"os/signal"

	flow "openadapt-flow/go"
)

func ask(ctx context.Context, proposal flow.Proposal) (bool, error) {
	for _, field := range append(proposal.Record, proposal.Values...) {
		fmt.Printf("%s: %s\n", field.Label, field.Text)
	}
	fmt.Print("Save this? [y/N] ")
	answer := make(chan string, 1)
	go func() {
		var word string
		fmt.Scanln(&word)
		answer <- word
	}()
	select {
	case word := <-answer:
		return word == "y", nil
	case <-ctx.Done():
		return false, nil
	}
}

func main() {
	if len(os.Args) != 6 {
		log.Fatal("usage: addclaim BUNDLE REQUEST_ID MEMBER AMOUNT NOTE")
	}
	// Ctrl-C stops the run before its save. After the save, the result still comes.
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	defer stop()

	engine, err := flow.Open(flow.EngineOptions{})
	if err != nil {
		log.Fatal(err)
	}
	defer engine.Close()

	result, err := engine.Run(ctx, flow.RunOptions{
		Bundle:    os.Args[1],
		RequestID: os.Args[2],
		Params:    map[string]string{"member": os.Args[3], "amount": os.Args[4], "note": os.Args[5]},
		Host:      flow.Host{Approve: ask},
	})
	if err != nil {
		log.Fatal(err)
	}
	// The call worked. Only the outcome says what happened to the record.
	fmt.Printf("%s: %s\n", result.Outcome, result.Summary)
	if result.Outcome != flow.Verified {
		log.Fatal(result.NextStep)
	}
}
