package cli

import (
	"strings"

	"github.com/spf13/cobra"
)

// examples has the lines that each command's help shows, without the command's own name.
var examples = map[string][]string{
	"yoke doctor":        {"", "--contract contracts/invoices.json --var env=prod", "--deep"},
	"yoke rescue":        {"--from bull:invoices --to bull:prod:invoices --dry-run"},
	"yoke contract":      {"contracts/invoices.json --var env=prod", "contracts/invoices.json --ts src/invoices.ts"},
	"yoke contract diff": {"old/invoices.json contracts/invoices.json"},

	"yoke queues": {"", "bull:prod:invoices --json"},
	"yoke top":    {"", "bull:prod:invoices --interval 5s"},
	"yoke jobs": {
		"bull:prod:invoices --where invoice=4711", "bull:prod:invoices --state active",
		"bull:prod:invoices --state failed --reason timeout --newer-than 1h",
	},
	"yoke failures":   {"bull:prod:invoices", "bull:prod:invoices --newer-than 1h --name post"},
	"yoke show":       {"bull:prod:invoices 42", "bull:prod:invoices 42 --json"},
	"yoke events":     {"bull:prod:invoices", "bull:prod:invoices --after 0-0 --count 100"},
	"yoke schedulers": {"bull:prod:invoices"},
	"yoke ui":         {"", "--listen 127.0.0.1:9000 --allow-changes --redact email,iban"},

	"yoke groups":        {"bull:prod:invoices --limit 10"},
	"yoke groups show":   {"bull:prod:invoices acme"},
	"yoke groups limit":  {"bull:prod:invoices acme --concurrency 2 --rate 10 --per 1s"},
	"yoke groups pause":  {"bull:prod:invoices acme"},
	"yoke groups resume": {"bull:prod:invoices acme"},
	"yoke groups drain":  {"bull:prod:invoices acme"},
	"yoke groups off":    {"bull:prod:invoices"},

	"yoke add":        {`bull:prod:invoices post '{"invoice":4711}' --id invoice-4711`},
	"yoke retry":      {"bull:prod:invoices --reason timeout --dry-run", "bull:prod:invoices 42 43", "bull:prod:invoices --all"},
	"yoke promote":    {"bull:prod:invoices 42", "bull:prod:invoices --name reminder"},
	"yoke cancel":     {"bull:prod:invoices 42", "bull:prod:invoices --where customer.id=7"},
	"yoke remove":     {"bull:prod:invoices 42", "bull:prod:invoices --state failed --name ping --dry-run"},
	"yoke pause":      {"bull:prod:invoices"},
	"yoke resume":     {"bull:prod:invoices"},
	"yoke clean":      {"bull:prod:invoices --state completed --older-than 24h"},
	"yoke drain":      {"bull:prod:invoices --delayed"},
	"yoke obliterate": {"bull:staging:invoices"},
}

func addExamples(cmd *cobra.Command) {
	var lines []string
	for _, example := range examples[cmd.CommandPath()] {
		lines = append(lines, "  "+strings.TrimSpace(cmd.CommandPath()+" "+example))
	}
	cmd.Example = strings.Join(lines, "\n")
	for _, sub := range cmd.Commands() {
		addExamples(sub)
	}
}
