package search

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/google/uuid"

	. "github.com/yoke/yoke/internal/testenv"
)

func TestMask(t *testing.T) {
	for reason, want := range map[string]string{
		"timed out after 5012ms":                      "timed out after #",
		"dial tcp 10.0.3.17:5432: connection refused": "dial tcp #:#: connection refused",
		"no invoice-4711 for cus_9Xk2LmQ.":            "no invoice-# for cus_#.",
		"bounced: a.b+c@example.com":                  "bounced: #",
		"s3 and http2 over utf8 are down...":          "s3 and http2 over utf8 are down...",
		"closed on 2027-01-04T10:00:00Z":              "closed on #:#:#",
		"GET /users/42/orders/9f8e7d6c failed":        "GET /users/#/orders/# failed",
		"Error: boom 1\n    at main.js:3":             "Error: boom #",
		"注文4711が見つかりません":                              "注文#が見つかりません",
		"balance -12.50":                              "balance #",
		" \n":                                         noReason,
		"a\xffb":                                      "a\uFFFDb",
		strings.Repeat("long ", 1000):                 strings.TrimSpace(strings.Repeat("long ", 40)),
	} {
		Equal(t, fmt.Sprintf("the pattern of %.40q", reason), Mask(reason), want)
	}
}

func TestEveryUUIDHasOnePattern(t *testing.T) {
	random := rand.NewChaCha8([32]byte{1})
	for range 20_000 {
		id := Must(uuid.NewRandomFromReader(random))
		if got := Mask(fmt.Sprintf("no user %v or order-%v", id, id)); got != "no user # or order-#" {
			t.Fatalf("the pattern for %v is %q", id, got)
		}
	}
}

// Redis passes over a job that lacks the clue, so a clue that is not in its own reason would hide that job.
func TestTheClueOfAPatternIsInItsReason(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	parts := []string{"a", "Zq", "7", " ", "-", "_", ".", "@", "#", "\n", "\xff", "é", "+", strings.Repeat("x", 90)}
	for range 20_000 {
		reason := ""
		for range 1 + random.IntN(12) {
			reason += parts[random.IntN(len(parts))]
		}
		if pattern := Mask(reason); pattern != noReason && !strings.Contains(reason, longestWord(pattern)) {
			t.Fatalf("%q has the pattern %q, and lacks its clue", reason, pattern)
		}
	}
}

func TestParseWhere(t *testing.T) {
	Equal(t, "conditions", Must(ParseWhere([]string{" a.b = 1 ", `c=" x=y"`, "d="})), map[string]string{"a.b": "1", "c": " x=y", "d": ""})
	Fails(t, Err(ParseWhere([]string{"4711"})), "FIELD=VALUE")
	Fails(t, Err(ParseWhere([]string{"a=1", "a=2"})), "two conditions")
}

func TestSecretsGiveRedisNoClue(t *testing.T) {
	s := Search{Filter: Filter{Where: map[string]string{"other": "guess"}}, HasSecrets: true}
	Equal(t, "clues", s.query(Brief).Clues, nil)
}
