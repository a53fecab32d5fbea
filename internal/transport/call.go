package transport

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strconv"
	"sync"
	"time"

	"github.com/redis/go-redis/v9"
)

const (
	// unsentTimeout is how long a call that has certainly not run waits for Redis to come back.
	unsentTimeout = 10 * time.Second
	// resendTimeout is how long a call that may have run is resent to learn its outcome.
	resendTimeout = time.Minute
	// ReceiptTTL is how long Redis keeps the answer to a sender's last write.
	ReceiptTTL = 5 * resendTimeout
	// reportAfter is how long a call may keep failing before its OnRetry hears of it.
	reportAfter = time.Second
	// frameSize is the number of arguments before a script's own: command, script, key count, two keys, sequence.
	frameSize = 6
)

var (
	errWithdrawn = errors.New("the call was withdrawn")
	// errFollowUp passes for a broken connection whatever its cause, since the call has run and its answer is needed.
	errFollowUp = fmt.Errorf("what belongs to the answer could not be read: %w", io.ErrUnexpectedEOF)
)

// Target is where calls go.
type Target struct {
	Server *Server
	// Key is every script's first key, which picks the node of a cluster.
	Key string
	// ReceiptPrefix starts the second key, which holds the sender's receipt.
	ReceiptPrefix string
}

// A Call is one run of a script, however often it must be sent. It is used once.
type Call struct {
	// Args are the command's arguments. Append the script's own.
	Args []any
	// ReadOnly says that the script changes nothing, so that it needs no receipt and can be given up at any time.
	ReadOnly bool
	// Replicas must acknowledge the write.
	Replicas Replicas
	// OnRetry, if set, hears of the errors of a call that has kept failing for a second, and that is sent again.
	OnRetry func(error)
	// FollowUp, if set, gets each answer, and reads what belongs to it. If that fails, the call is sent again as if its
	// reply had been lost.
	FollowUp func(ctx context.Context, answer []string) error
	// SentAt is when the last attempt began.
	SentAt time.Time

	target *Target
	script *Script
	sender *sender
	// began is when the first attempt did.
	began time.Time
	// giveUpAt is when to stop trying if the call has certainly not run.
	giveUpAt time.Time

	mu sync.Mutex
	// written says that the current attempt has reached a connection.
	written bool
	// mayHaveRun says that an earlier attempt did, and was not refused.
	mayHaveRun bool
	// withdrawn says that the caller has been told that the call will never run.
	withdrawn bool
	lastErr   error
}

// NewCall returns a call with room for that many arguments of the script's own.
func (t *Target) NewCall(script *Script, arguments int) *Call {
	return &Call{target: t, script: script, Args: make([]any, frameSize, frameSize+arguments)}
}

// Do sends the call until its outcome is known, its time is up or ctx ends.
// An answer may come together with [ErrNotReplicated], and with no other error.
func (c *Call) Do(ctx context.Context) ([]string, error) {
	if ctx.Err() != nil {
		return nil, ContextError(ctx)
	}
	c.giveUpAt = time.Now().Add(unsentTimeout)
	return interruptible(ctx, c.sendUntilKnown, c.abandon)
}

// DoInline is Do for a loop that retries by itself and cannot afford a goroutine for each call. It gives up at once
// on a call that has certainly not run, and it may outlast ctx by the client's read timeout.
func (c *Call) DoInline(ctx context.Context) ([]string, error) { return c.sendUntilKnown(ctx) }

// sendUntilKnown notices the end of ctx only between attempts, since go-redis does not interrupt a read.
func (c *Call) sendUntilKnown(ctx context.Context) ([]string, error) {
	c.sender = takeSender(c.ReadOnly)
	defer c.sender.release()
	c.began = time.Now()
	c.Args[2] = "2"
	c.Args[3] = c.target.Key
	c.Args[4] = c.target.ReceiptPrefix + c.sender.id
	c.Args[5] = (*sequenceArgument)(c)

	pauses := retryPauses{server: c.target.Server}
	for {
		answer, err := c.attempt(ctx)
		if err == nil && c.FollowUp != nil && c.FollowUp(ctx, answer) != nil {
			err = errFollowUp
		}
		if err == nil || errors.Is(err, ErrNotReplicated) {
			return answer, err
		}
		if final := c.finalError(ctx, err); final != nil {
			return nil, final
		}
		if c.OnRetry != nil && time.Since(c.began) > reportAfter {
			c.OnRetry(err)
		}
		if !Sleep(ctx, pauses.after(err)) {
			return nil, c.abandon(ctx)
		}
	}
}

// finalError takes the error of an attempt. It returns the error of the call, or nil if that is to be sent again.
func (c *Call) finalError(ctx context.Context, err error) error {
	mayHaveRun, withdrawn := c.recordFailure(ctx, err)
	switch {
	case withdrawn:
		return errWithdrawn
	case ctx.Err() != nil:
		return c.abandon(ctx)
	case mayHaveRun && (!isTransient(err) || time.Since(c.began) > resendTimeout):
		return unknown(err)
	case !isTransient(err):
		return err
	case !mayHaveRun && time.Now().After(c.giveUpAt):
		return unavailable(err)
	}
	return nil
}

func (c *Call) recordFailure(ctx context.Context, err error) (mayHaveRun, withdrawn bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.written && !c.ReadOnly && !isRefusal(err) {
		c.mayHaveRun = true
	}
	c.written = false
	if ctx.Err() == nil {
		c.lastErr = err
	}
	return c.mayHaveRun, c.withdrawn
}

// tryWithdraw stops the call for good if it cannot have changed anything, and reports whether it has stopped it.
func (c *Call) tryWithdraw() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.ReadOnly || !c.written && !c.mayHaveRun {
		c.withdrawn = true
	}
	return c.withdrawn
}

// abandon withdraws the call if it can, for a caller whose context has ended, and returns that caller's error.
func (c *Call) abandon(ctx context.Context) error {
	withdrawn := c.tryWithdraw()
	err := ContextError(ctx)
	c.mu.Lock()
	defer c.mu.Unlock()
	switch {
	case withdrawn && c.lastErr == nil:
		return err
	case withdrawn:
		return fmt.Errorf("%w: %w", err, unavailable(c.lastErr))
	case c.lastErr == nil:
		return unknown(err)
	}
	return unknown(fmt.Errorf("%w (after: %w)", err, c.lastErr))
}

// attempt sends the script's digest, and its source only if Redis does not know that.
func (c *Call) attempt(ctx context.Context) ([]string, error) {
	c.SentAt = time.Now()
	c.Args[0] = "evalsha"
	c.Args[1] = c.script.digest()
	answer, err := c.send(ctx)
	if err != nil && HasCode(err, "NOSCRIPT") {
		c.Args[0] = "eval"
		c.Args[1] = c.script.source
		return c.send(ctx)
	}
	return answer, err
}

// scriptCmd is a command that go-redis does not resend: only we know whether an attempt that failed may have run.
type scriptCmd struct{ *redis.StringSliceCmd }

func (scriptCmd) NoRetry() bool { return true }

func (c *Call) send(ctx context.Context) ([]string, error) {
	cmd := scriptCmd{redis.NewStringSliceCmd(ctx, c.Args...)}
	cmd.SetFirstKeyPos(3)
	var err error
	if c.Replicas.Count > 0 {
		err = c.sendAndWait(ctx, cmd)
	} else {
		err = c.target.Server.rdb.Process(ctx, cmd)
	}
	if err == nil || errors.Is(err, ErrNotReplicated) {
		return cmd.Val(), err
	}
	if isReply(err) {
		return nil, &scriptError{err: err, script: c.script}
	}
	c.target.Server.reroute(ctx)
	return nil, err
}

// sequenceArgument is a call's sequence number as an argument of its command.
//
// go-redis asks for its bytes while it writes the command, which is the only way to know, and to decide, whether a
// command reaches a connection. A hook that asks as well can only make a call that has not run pass for one that may have.
type sequenceArgument Call

func (a *sequenceArgument) MarshalBinary() ([]byte, error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.withdrawn {
		return nil, errWithdrawn
	}
	a.written = true
	return strconv.AppendUint(nil, a.sender.sequence, 10), nil
}

// String keeps the call's insides out of hooks that print commands.
func (*sequenceArgument) String() string { return "sequence" }
