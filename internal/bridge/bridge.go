// Package bridge lends yoke's own packages what the root package does not export.
// The root package fills in its functions.
package bridge

import "github.com/yoke/yoke/internal/store"

// Prepared is a job that has passed its contract's checks, as it will be stored.
type Prepared struct{ Name, Data, Opts, OnDuplicate string }

var (
	// Prepare checks and encodes a job. contract is a yoke.Contract, and options a []yoke.JobOption.
	Prepare func(contract any, name string, data, options any) (Prepared, error)
	// Refusal gives the error for a result of the add script, or nil.
	Refusal func(store.Added) error
)
