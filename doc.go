// Package yoke is a job queue on Redis that shares its queues with Node's BullMQ,
// and in which nothing fails silently.
//
// A [Contract] names a queue and holds its default job options. A [Queue] adds and
// administers jobs, a [Worker] runs them, and both are made only from a Contract,
// so they cannot disagree about where the jobs are.
//
// A nil error from an add means that the job is stored, or that what happened
// instead is what the caller asked for: see [Outcome]. Every call returns promptly
// when its context ends, and a write whose fate could not be learned by then says
// so with [ErrOutcomeUnknown].
//
// A job's options are functions, since a zero must be able to override a default of the
// contract, and so are those of [NewQueue]. All else is configured by a struct whose zero value is the default.
//
// Jobs are delivered at least once. Package outbox ties jobs, and their effects, to
// database transactions, and package yoketest is the fake for unit tests.
package yoke
