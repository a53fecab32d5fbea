// Package cli is the yoke command.
package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"regexp"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/spf13/cobra"
)

// The exit codes.
const (
	exitProblem = 1
	exitError   = 2
)

// errProblem ends a command that has run, and has already said what is wrong.
var errProblem = errors.New("a problem was found")

// app is one run of the command.
type app struct {
	in       io.Reader
	out, err io.Writer

	url, caFile string
	json, yes   bool

	rdb redis.UniversalClient
	// shownAt is when progress was last shown, and lineOpen says that it is still on the terminal's last line.
	shownAt  time.Time
	lineOpen bool
}

// credentials matches those of any URL, which cobra would quote if it were given in the wrong place.
var credentials = regexp.MustCompile(`://\S*@`)

// Main returns the exit code: 0, 1 if the command has found a problem, or 2 if it could not do its work.
func Main(ctx context.Context, args []string, in io.Reader, out, errOut io.Writer) int {
	a := &app{in: in, out: out, err: errOut, shownAt: time.Now()}
	root := a.root()
	root.SetArgs(args)
	err := root.ExecuteContext(ctx)
	a.endProgress()
	if a.rdb != nil {
		_ = a.rdb.Close() // The process is about to end.
	}
	switch {
	case err == nil:
		return 0
	case errors.Is(err, errProblem):
		return exitProblem
	}
	a.note("Error: %s", credentials.ReplaceAllString(err.Error(), "://***@"))
	return exitError
}

func (a *app) root() *cobra.Command {
	root := &cobra.Command{
		Use:   "yoke",
		Short: "Inspect and repair BullMQ queues",
		Long: "Inspect and repair BullMQ queues, whether Go or Node services use them.\n\n" +
			"A QUEUE is written PREFIX:NAME, as in bull:prod:extraction.\n" +
			"The exit code is 0, or 1 if a problem was found, or 2 if the command could not do its work.",
		SilenceErrors: true, SilenceUsage: true,
	}
	root.SetOut(a.out)
	root.SetErr(a.err)
	flags := root.PersistentFlags()
	flags.StringVar(&a.url, "redis", "", "the server's `URL`, or else $REDIS_URL: redis://, rediss://, unix://, redis+sentinel:// or rediss+sentinel://")
	flags.StringVar(&a.caFile, "tls-ca", "", "a PEM `file` with the certificates to trust for TLS")
	flags.BoolVar(&a.json, "json", false, "print JSON, for scripts")
	flags.BoolVarP(&a.yes, "yes", "y", false, "do not ask before deleting, cancelling or moving jobs, or running completed ones again")

	for _, group := range []struct {
		title    string
		commands []*cobra.Command
	}{
		{"Find and repair drift:", []*cobra.Command{a.doctor(), a.rescue(), a.contract()}},
		{"Look:", []*cobra.Command{a.queues(), a.top(), a.jobs(), a.failures(), a.show(), a.events(), a.schedulers(), a.groups(), a.ui()}},
		{"Change:", []*cobra.Command{
			a.add(), a.retry(), a.promote(), a.cancel(), a.remove(), a.pause(), a.resume(), a.clean(), a.drain(), a.obliterate(),
		}},
	} {
		root.AddGroup(&cobra.Group{ID: group.title, Title: group.title})
		for _, command := range group.commands {
			command.GroupID = group.title
			root.AddCommand(command)
		}
	}
	addExamples(root)
	return root
}

// command checks the number of arguments. most is -1 for any.
func command(use, short string, least, most int, run func(ctx context.Context, args []string) error) *cobra.Command {
	return &cobra.Command{
		Use: use, Short: short,
		RunE: func(cmd *cobra.Command, args []string) error {
			if len(args) < least || most >= 0 && len(args) > most {
				return fmt.Errorf("usage: %s", cmd.UseLine())
			}
			return run(cmd.Context(), args)
		},
	}
}

// readFile reads at most limit bytes and one more, so that the caller can refuse an endless file.
func readFile(path string, limit int64) ([]byte, error) {
	file, err := os.Open(path) //nolint:gosec // The user has named it.
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return io.ReadAll(io.LimitReader(file, limit+1))
}
