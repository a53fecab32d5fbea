package prefix

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/yoke/yoke/yoketest"
)

func TestInvoiceReachesTheLedger(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		fake := yoketest.New(t)
		posted := 0
		ledger, err := NewLedger(fake.Client(), "prod", func(invoice int) { posted = invoice })
		if err != nil {
			t.Fatal(err)
		}
		Extracted(t.Context(), fake.Client(), "prod", 42)

		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		if err := ledger.Run(ctx); err != nil || posted != 42 {
			t.Errorf("posted %d, and stopped with %v", posted, err)
		}
	})
}
