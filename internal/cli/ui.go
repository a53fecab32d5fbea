package cli

import (
	"cmp"
	"context"
	"crypto/sha256"
	"crypto/subtle"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"net/url"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/yoke/yoke/yokeui"
)

const (
	// passwordVariable is no flag, since other users of the machine can read those.
	passwordVariable = "YOKE_UI_PASSWORD"
	shortestPassword = 12
)

func (a *app) ui() *cobra.Command {
	var address string
	var hosts []string
	var cfg yokeui.Config
	cmd := command("ui [QUEUE...]", "Serve the dashboard, for all queues or for those named", 0, -1, func(ctx context.Context, queues []string) error {
		host, _, err := net.SplitHostPort(address)
		if err != nil {
			return fmt.Errorf("--listen must be HOST:PORT, as in 127.0.0.1:7070, not %q", address)
		}
		door := &doorkeeper{hosts: append(hosts, host, "localhost"), password: os.Getenv(passwordVariable)}
		if err := door.checkSafeOn(host); err != nil {
			return err
		}
		if _, err := a.connect(ctx); err != nil {
			return err
		}
		cfg.Queues = queues
		cfg.Logger = slog.New(slog.NewTextHandler(a.err, nil))
		cfg.Authorize = func(r *http.Request) (string, error) {
			user, _, _ := r.BasicAuth() // The doorkeeper has checked the password, if there is one.
			return cmp.Or(user, "anonymous"), nil
		}
		door.next, err = yokeui.New(a.rdb, cfg)
		if err != nil {
			return err
		}
		return a.serve(ctx, address, door, cfg.AllowChanges)
	})
	cmd.PreRunE = func(cmd *cobra.Command, _ []string) error {
		if cmd.Flags().Changed("redact") && len(cfg.Redact) == 0 {
			return errors.New("--redact is empty, and would redact nothing: give it the names of fields, or leave it out")
		}
		return nil
	}
	cmd.Long = cmd.Short + ".\n\nOn an address other than loopback it needs a password in $" + passwordVariable + ", which browsers ask for, with any user name.\n" +
		"It speaks plain HTTP, so beyond a network that you trust, put a proxy with TLS in front."
	cmd.Flags().StringVar(&address, "listen", "127.0.0.1:7070", "the `address` to listen on")
	cmd.Flags().StringSliceVar(&hosts, "host", nil, "a `name` by which browsers reach the dashboard, beside localhost and IP addresses")
	cmd.Flags().BoolVar(&cfg.AllowChanges, "allow-changes", false, "offer retry, remove, cancel, promote and pause")
	cmd.Flags().BoolVar(&cfg.HidePayloads, "hide-payloads", false, "neither show nor search data, results, progress and steps")
	cmd.Flags().StringSliceVar(&cfg.Redact, "redact", nil, "neither show nor search the payload `fields` with these names")
	return cmd
}

// serve returns once ctx has ended, and the requests under way have.
func (a *app) serve(ctx context.Context, address string, handler http.Handler, allowsChanges bool) error {
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", address)
	if err != nil {
		return fmt.Errorf("%w: give --listen another address", err)
	}
	link := "http://" + listener.Addr().String() + "/"
	mode := map[bool]string{true: "allows changes", false: "is read-only without --allow-changes"}[allowsChanges]
	if err := a.report(map[string]string{"url": link}, "The dashboard is at %s and %s.", link, mode); err != nil {
		return errors.Join(err, listener.Close())
	}
	server := &http.Server{Handler: handler, ReadHeaderTimeout: 10 * time.Second, WriteTimeout: 2 * time.Minute, IdleTimeout: time.Minute}
	failed := make(chan error, 1)
	go func() { failed <- server.Serve(listener) }()
	select {
	case err := <-failed:
		return err
	case <-ctx.Done():
	}
	grace, cancel := context.WithTimeout(context.WithoutCancel(ctx), 30*time.Second)
	defer cancel()
	return server.Shutdown(grace)
}

// A doorkeeper checks the host and the password of each request.
type doorkeeper struct {
	hosts    []string
	password string
	next     http.Handler
}

func (d *doorkeeper) checkSafeOn(host string) error {
	isLoopback := host == "localhost" || net.ParseIP(host).IsLoopback()
	if !isLoopback && d.password == "" {
		return fmt.Errorf("other machines could read every job at that address: set $%s, or listen on 127.0.0.1", passwordVariable)
	}
	if d.password != "" && len(d.password) < shortestPassword {
		return fmt.Errorf("$%s must have at least %d characters", passwordVariable, shortestPassword)
	}
	return nil
}

func (d *doorkeeper) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	// Another site can point a name of its own at this address, and its pages could then read ours.
	host := (&url.URL{Host: r.Host}).Hostname()
	isKnown := slices.ContainsFunc(d.hosts, func(known string) bool { return strings.EqualFold(known, host) })
	if !isKnown && net.ParseIP(host) == nil {
		http.Error(w, "The dashboard is not known by this host name. If it should be, start it with --host.", http.StatusMisdirectedRequest)
		return
	}
	_, given, _ := r.BasicAuth()
	got, want := sha256.Sum256([]byte(given)), sha256.Sum256([]byte(d.password))
	if d.password != "" && subtle.ConstantTimeCompare(got[:], want[:]) == 0 {
		w.Header().Set("WWW-Authenticate", `Basic realm="yoke", charset="UTF-8"`)
		http.Error(w, "The dashboard needs its password.", http.StatusUnauthorized)
		return
	}
	d.next.ServeHTTP(w, r)
}
