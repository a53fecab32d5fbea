package store

import (
	"context"
	"strings"

	"github.com/yoke/yoke/internal/scripts"
	"github.com/yoke/yoke/internal/wire"
)

// CancelOutcome is the cancel script's word for what it did.
type CancelOutcome string

// Cancel fails a pending job, which is then kept by the given rule, or marks a running one and tells its worker.
func (s *Store) Cancel(ctx context.Context, id string, keep wire.Keep) (CancelOutcome, error) {
	answer, err := s.write(ctx, scripts.Cancel, id, cancelEnding(keep), s.Queue.Inbox(""))
	if err != nil {
		return "", err
	}
	code := answer.text()
	return CancelOutcome(code), refusal(code, &answer)
}

func cancelEnding(keep wire.Keep) string { return wire.Ending{To: wire.Failed, Keep: keep}.Encode() }

// ParseCancel reads a member of a worker's inbox.
func ParseCancel(member string) Lock {
	token, id, _ := strings.Cut(member, " ")
	return Lock{ID: id, Token: token}
}
