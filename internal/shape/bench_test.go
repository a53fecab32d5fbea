package shape

import (
	"encoding/json"
	"reflect"
	"strings"
	"testing"

	fastjson "github.com/goccy/go-json"

	. "github.com/yoke/yoke/internal/testenv"
)

// BenchmarkFit sets the check that every payload gets beside the decoding that it needs anyway.
func BenchmarkFit(b *testing.B) {
	type line struct {
		SKU   string `json:"sku"`
		Cents int    `json:"cents"`
		Taxed bool   `json:"taxed"`
	}
	type order struct {
		ID     int    `json:"id"`
		Tenant string `json:"tenant"`
		Note   string `json:"note"`
		Lines  []line `json:"lines"`
	}
	for _, sample := range []struct {
		name string
		data order
	}{
		{"100 B", order{ID: 4711, Tenant: "acme-corp", Note: strings.Repeat("lorem ips ", 5)}},
		{"10 KB of text", order{ID: 4711, Tenant: "acme-corp", Note: strings.Repeat("lorem ips ", 1000)}},
		{"10 KB nested", order{ID: 4711, Tenant: "acme-corp", Lines: make([]line, 280)}},
	} {
		encoded := Must(json.Marshal(sample.data))
		b.Run(sample.name+"/decode", func(b *testing.B) {
			for b.Loop() {
				OK(b, fastjson.Unmarshal(encoded, new(order)))
			}
		})
		b.Run(sample.name+"/check", func(b *testing.B) {
			text := string(encoded)
			for b.Loop() {
				if fit := Read(reflect.TypeFor[order]()).Fit(text); fit.Misfit != "" {
					b.Fatal(fit.Misfit)
				}
			}
		})
	}
}
