package integration

import (
	"encoding/json"
	"math/rand/v2"
	"reflect"
	"regexp"
	"strings"
	"testing"

	"github.com/yoke/yoke/internal/jobspec"
)

var jsonToken = regexp.MustCompile(`"(?:[^"\\]|\\.)*"|[^,:\[\]{}"]+|.`)

var oddTokens = []string{
	"null", "true", "0", "-0", "-1", "1.0", "1e2", "01", "300", "1e400", "18446744073709551616", `""`, `"1"`, `"null"`, `"YQ"`, `"\ud800"`, "\"\xff\"",
	`"\x"`, `"NAME"`, `"name"`, `"2027-01-02T03:04:05+01:00"`, "[]", "[1,2,3]", "{}", `{"a":{"b":[null]}}`, ",", " ", "",
}

// The default decoder is not the standard one, and must give what that gives: for any type, and for JSON that is a little off.
func TestTheDefaultDecoderAgreesWithTheStandardOne(t *testing.T) {
	t.Parallel()
	m := typeMaker{Rand: rand.New(rand.NewPCG(5, 6))}
	decoded := 0
	for range 3000 {
		goType := m.anyType(3)
		sample, err := m.sample(goType)
		if err != nil {
			continue
		}
		for changes := range 12 {
			tokens := jsonToken.FindAllString(string(sample), -1)
			for range min(changes, 1+changes%2) {
				tokens[m.IntN(len(tokens))] = oneOf(m, oddTokens...)
			}
			text := strings.Join(tokens, "")
			want, got := reflect.New(goType).Interface(), reflect.New(goType).Interface()
			wantErr, gotErr := json.Unmarshal([]byte(text), want), jobspec.Codec{}.Decode(text, got)
			if reflect.TypeOf(wantErr) != reflect.TypeOf(gotErr) || wantErr == nil && !reflect.DeepEqual(got, want) {
				t.Errorf("%s as %v:\n got %+v, %v\nwant %+v, %v", text, goType, got, gotErr, want, wantErr)
			}
			if wantErr == nil {
				decoded++
			}
		}
	}
	if decoded < 3000 {
		t.Errorf("only %d texts have decoded", decoded)
	}
}
