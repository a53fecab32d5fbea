package main

import (
	"context"
	"io"
	"net"
	"net/http"
	"strings"
	"testing"

	. "github.com/yoke/yoke/internal/testenv"
)

func TestTheShopComesAlive(t *testing.T) {
	listener := Must(net.Listen("tcp", "127.0.0.1:0"))
	stop := Run(t, func(ctx context.Context) error { return run(ctx, listener) })
	for query, want := range map[string]string{
		"":                                       "yoke rescue --from shop:invoices --to shop:prod:invoices",
		"queue=shop:prod:invoices&view=failures": "ledger:",
		"queue=shop:prod:webhooks&view=groups":   "taking turns",
		"queue=shop:prod:reports&view=job&id=close-month": "sum-europe",
	} {
		Eventually(t, "a page has "+want, func() bool {
			response := Must(http.Get("http://" + listener.Addr().String() + "/admin/queues/?" + query))
			defer response.Body.Close()
			return strings.Contains(string(Must(io.ReadAll(response.Body))), want)
		})
	}
	OK(t, stop())
}
