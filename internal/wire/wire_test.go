package wire

import (
	"encoding/json"
	"testing"

	. "github.com/yoke/yoke/internal/testenv"
)

func TestOptionsAsOtherClientsSpellThem(t *testing.T) {
	for stored, want := range map[string]string{
		`{"attempts":3.0,"delay":1000.5,"priority":1e1}`:                 `{"attempts":3,"delay":1000,"priority":10}`,
		`{"backoff":500,"jobId":7,"removeOnComplete":5}`:                 `{"attempts":0,"backoff":{"type":"fixed","delay":500},"jobId":"7","removeOnComplete":{"count":5}}`,
		`{"removeOnComplete":null,"removeOnFail":-1,"lifo":"yes","x":1}`: `{"attempts":0,"lifo":false,"removeOnFail":false}`,
		`{"removeOnFail":{"age":"old","count":1},"jobId":"a\/b"}`:        `{"attempts":0,"jobId":"a/b","removeOnFail":false}`,
		`{"repeat":{"every":"50","endDate":"2027-01-02T00:00:00.000Z"}}`: `{"attempts":0,"repeat":{"count":0,"every":50,"endDate":1798848000000}}`,
	} {
		Equal(t, stored, JSON(Must(ParseOptions(stored))), want)
	}
}

func FuzzJobHash(f *testing.F) {
	f.Add(`{"attempts":2,"backoff":{"type":"fixed","delay":1e99},"removeOnFail":{"age":1},"repeat":{"every":5}}`, `{"id":"p","queueKey":"b:q"}`, "1.5")
	f.Add(`{"repeat":null}`, `[`, "NaN")
	f.Fuzz(func(t *testing.T, opts, text, number string) {
		r := ParseRecord("repeat:"+text, []string{"opts", opts, "parent", text, "stacktrace", text, "rjk", text, "atm", number, "delay", number})
		_, _ = r.Traces(), r.ParentField()
		LegacyStem(&r)
		ParseScheduler(text, 0, nil)
		if r.Made < 0 || r.Delay.Duration() < 0 || !json.Valid([]byte(NextOptions(opts, text, 2))) {
			t.Errorf("record %+v", r)
		}
		if o, err := ParseOptions(opts); err == nil {
			// What reaches a script must be safe to act on.
			if keep := o.KeepFailed; keep.Count < 0 || keep.Age < 0 || !json.Valid([]byte(Ending{To: Retry, Keep: keep}.Encode())) {
				t.Errorf("rule %+v", keep)
			}
		}
	})
}
