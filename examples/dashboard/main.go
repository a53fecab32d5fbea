// Command dashboard serves the dashboard for a small invented shop, with traffic, failures, groups and a flow.
// It uses a Redis inside the process.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"log/slog"
	"net"
	"net/http"
	"time"

	"github.com/alicebob/miniredis/v2"
	"github.com/redis/go-redis/v9"

	"github.com/yoke/yoke/yokeui"
)

func main() {
	address := flag.String("listen", "127.0.0.1:7070", "the address to listen on")
	flag.Parse()
	listener, err := net.Listen("tcp", *address)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Printf("Open http://%s/admin/queues/\n", listener.Addr())
	log.Fatal(run(context.Background(), listener))
}

func run(ctx context.Context, listener net.Listener) error {
	// The shop's jobs fail on purpose, and its log would say so all the time.
	slog.SetDefault(slog.New(slog.DiscardHandler))
	store, err := miniredis.Run()
	if err != nil {
		return err
	}
	defer store.Close()
	rdb := redis.NewClient(&redis.Options{Addr: store.Addr()})
	defer rdb.Close()

	dashboard, err := yokeui.New(rdb, yokeui.Config{
		Authorize:    authorize,
		AllowChanges: true,
		Redact:       []string{"iban"},
	})
	if err != nil {
		return err
	}
	mux := http.NewServeMux()
	mux.Handle("/admin/queues/", dashboard)

	mux.Handle("/{$}", http.RedirectHandler("/admin/queues/", http.StatusFound))
	server := &http.Server{Handler: mux, ReadHeaderTimeout: 10 * time.Second}
	go func() { _ = server.Serve(listener) }() // It ends with the Close below.
	defer server.Close()
	return runShop(ctx, rdb, store.FastForward)
}

// authorize lets this machine in. A real service would look at the request's session here.
func authorize(r *http.Request) (user string, err error) {
	host, _, _ := net.SplitHostPort(r.RemoteAddr)
	if !net.ParseIP(host).IsLoopback() {
		return "", errors.New("not from this machine")
	}
	return "demo", nil
}
