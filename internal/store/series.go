package store

import (
	"math/bits"

	"github.com/yoke/yoke/internal/wire"
)

// A series reads the hashes of one reply, each of which may be told as a change to the last: see the Lua module.
type series struct {
	*reply
	last []string
}

// series starts from the same fields, in the same order, as the Lua module.
func (r *reply) series() *series {
	return &series{r, []string{"data", "", "timestamp", "", "name", "", "opts", "", "delay", "", "priority", ""}}
}

// hash gives an id with names and values, which hold only until the next call.
func (s *series) hash() (id string, hash []string) {
	id, size := s.text(), s.int()
	if size >= 0 {
		s.last = s.take(size)
	}
	for changed := uint(max(-size-1, 0)); changed != 0; changed &= changed - 1 {
		s.last[2*bits.TrailingZeros(changed)+1] = s.text()
	}
	return id, s.last
}

func (s *series) record() wire.Record { return wire.ParseRecord(s.hash()) }
