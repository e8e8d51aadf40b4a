package flow

import "context"

// Host holds your callbacks. Each is optional. One that panics has failed, and the program goes on.
type Host struct {
	// Source reads records in place of the configured source.
	Source *RecordSource
	// Approve decides on each save, unless the mode is NotGated. Only true with no error is a yes.
	Approve func(context.Context, Proposal) (bool, error)
	// Progress is told of each step of a run.
	Progress func(RunStatus)
}

// RecordSource is your app's own store.
type RecordSource struct {
	// Name must be the same after a restart.
	Name string
	// Read gives every record in scope, or an error: a part would be taken for the whole. Its context
	// is never cancelled, since a save must still be read back, so set a deadline of your own.
	Read func(context.Context, ReadRequest) (Tables, error)
}

// Record is one row, by field name.
type Record = map[string]any

// Tables holds records by table name. Where the checks name no table, give one under any name.
type Tables map[string][]Record

// ReadRequest says which records the checks need.
type ReadRequest struct {
	Params     map[string]string `json:"params"`
	Tables     []TableQuery      `json:"tables"`
	Everything bool              `json:"everything"` // other records are watched too
}

// TableQuery is one table that a check reads.
type TableQuery struct {
	Name   string            `json:"name"`
	Filter map[string]string `json:"filter"`
}

// Proposal is a save that waits for a yes.
type Proposal struct {
	WorkflowName string   `json:"workflow_name"`
	RequestID    string   `json:"request_id"`
	Record       []Field  `json:"record"`
	Values       []Field  `json:"values"`
	Notes        []string `json:"notes"`
}

// Field is one line of a Proposal.
type Field struct {
	Label string `json:"label"`
	Text  string `json:"text"`
}
