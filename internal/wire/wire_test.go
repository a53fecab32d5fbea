package wire

import (
	"encoding/json"
	"fmt"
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

func TestNextOptionsKeepWhatTheyDoNotKnow(t *testing.T) {
	for stored, want := range map[string]string{
		`{"jobId":"a","delay":5,"timestamp":1,"prevMillis":2,"repeat":{"every":5,"count":1},"repeatJobKey":"old","attempts":3}`: `"attempts":3,"repeat":{"count":2,"every":5}`,
		` { "x" : [ {"delay":"}"} , 1e3 ] , "repeat" : { } , "delay" : 1 } `:                                                    `"x":[ {"delay":"}"} , 1e3 ],"repeat":{"count":2}`,
		`{"a\",:":"\\","repeat":{"pattern":"1,2 * * * *"}}`:                                                                     `"a\",:":"\\","repeat":{"count":2,"pattern":"1,2 * * * *"}`,
		`{"repeat":["a",1]}`: `"repeat":{"count":2}`,
		`{"broken":`:         `"repeat":{"count":2}`,
	} {
		Equal(t, stored, NextOptions(stored, `s"`, 2), `{"repeatJobKey":"s\"",`+want+"}")
	}
}

func FuzzMembers(f *testing.F) {
	f.Add(`{"a":{"b":[1,"]"]},"c\\":"\"","a":null}`)
	f.Fuzz(func(t *testing.T, text string) {
		var want map[string]json.RawMessage
		if json.Unmarshal([]byte(text), &want) != nil {
			return
		}
		got := map[string]json.RawMessage{}
		for quoted, value := range members(text) {
			var name string
			Must(0, json.Unmarshal([]byte(quoted), &name))
			got[name] = json.RawMessage(value)
		}
		Equal(t, "members", fmt.Sprintf("%q", got), fmt.Sprintf("%q", want))
	})
}
