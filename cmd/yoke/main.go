// Command yoke inspects and repairs BullMQ queues, whether Go or Node services use them.
package main

import (
	"context"
	"os"
	"os/signal"
	"syscall"

	"github.com/redis/go-redis/v9/logging"

	"github.com/yoke/yoke/internal/cli"
)

func main() {
	logging.Disable() // Whatever go-redis would log comes back as an error too.
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	code := cli.Main(ctx, os.Args[1:], os.Stdin, os.Stdout, os.Stderr)
	stop()
	os.Exit(code)
}
