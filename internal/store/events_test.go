package store

import "testing"

func FuzzEvent(f *testing.F) {
	f.Add("1700000000000-0", "9-10")
	f.Add("-", "99999999999999999999-1")
	f.Fuzz(func(t *testing.T, a, b string) {
		event := Event{a, map[string]any{"event": b, "odd": 1}}
		if event.Field("event") != b || event.Field("odd") != "" || event.Time().Unix() < 0 || CompareEventIDs(a, b) != -CompareEventIDs(b, a) {
			t.Errorf("event %+v", event)
		}
	})
}
