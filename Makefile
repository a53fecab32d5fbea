# make test needs only Go. What else it finds, it uses; what it does not, it names at the end.
GO_TEST := go test -timeout 8m -parallel 8
RACE := $(if $(filter 1,$(shell go env CGO_ENABLED)),-race)
MODULES := . integration examples/outbox
TOOLS := $(CURDIR)/.tools
GOLANGCI := $(TOOLS)/golangci-lint-2.15.0
APIDIFF := $(TOOLS)/apidiff
MYSQL := $(TOOLS)/mysql-server-8
NODE_MODULES := $(if $(shell command -v npm),integration/node/node_modules)
export PATH := $(PATH):/usr/sbin

.PHONY: quick test test-library test-integration lint generate api bench bench-all chaos soak matrix

# The library on the fake and on one Redis, with no race detector, faults, Node or SQL.
quick:
	go test -short -timeout 2m -parallel 8 . ./yoketest ./internal/behaviour ./internal/engine ./internal/scripts/... ./internal/store ./internal/wire

# The modules run side by side, since their tests spend much of their time waiting for servers.
test: $(NODE_MODULES)
	@$(MAKE) --no-print-directory --jobs 2 --output-sync test-library test-integration
	@sh scripts/missing.sh

# In GOFLAGS, the flags also reach the go commands that tests run, which then need not build everything again.
test-library test-integration: export GOFLAGS += $(RACE)

test-library:
	$(GO_TEST) ./...

test-integration:
	cd integration && $(GO_TEST) -parallel 3 ./...
	cd examples/outbox && $(GO_TEST) ./...

lint: $(GOLANGCI)
	luacheck --quiet lua
	go build -o $(TOOLS)/yokevet ./cmd/yokevet
	for module in $(MODULES); do \
		(cd $$module && go mod tidy -diff && $(GOLANGCI) run ./... && go vet -vettool=$(TOOLS)/yokevet ./...) || exit 1; \
	done

generate:
	go generate ./internal/scripts

api: $(APIDIFF)
	sh scripts/api-check.sh $(APIDIFF)

# GROUPS may list core, real, fleet, features, shapes, options, groups, admin and million. The chart needs the first two.
GROUPS ?= core,real,fleet
REPEATS ?= 5
COMMA := ,
bench: $(NODE_MODULES)
	cd integration && go run ./bench -groups $(GROUPS) -repeats $(REPEATS) $(if $(findstring core$(COMMA)real,$(GROUPS)),-chart ../docs/performance.svg)

bench-all:
	$(MAKE) bench GROUPS=core,real,fleet,features,shapes,options,groups,admin,million
	go test -run '^$$' -bench . -timeout 1h -p 1 ./yoketest ./yokeui ./internal/cli ./internal/faults ./internal/shape
	cd integration && go test -run '^$$' -bench . .

chaos: $(NODE_MODULES)
	cd integration && YOKE_CHAOS_JOBS=1000000 YOKE_CHAOS_FAULTS=200 go test -v -count 1 -timeout 1h -run '^TestChaos$$' .

soak:
	YOKE_SOAK=10m go test -v -count 1 -timeout 15m -run '^TestSoak$$' ./internal/faults

matrix:
	for server in redis-server=6.2 redis-server=8 valkey-server=9; do \
		home=$(TOOLS)/$$(echo $$server | tr = -); \
		test -d $$home || micromamba create -qy -p $$home -c conda-forge $$server || exit 1; \
		echo $$server; \
		YOKE_REDIS_SERVER=$$home/bin/$${server%=*} go test -parallel 8 -count 1 ./internal/behaviour ./internal/damage || exit 1; \
	done
	test -d $(MYSQL) || micromamba create -qy -p $(MYSQL) -c conda-forge mysql-server=8
	cd integration && YOKE_MYSQL_SERVER=$(MYSQL)/bin/mysqld go test -count 1 -run 'Outbox|Row|Relay|Effects/mysql' .
	sh scripts/versions-check.sh

integration/node/node_modules: integration/node/package-lock.json
	cd integration/node && npm ci --no-audit --no-fund
	@touch $@

$(GOLANGCI):
	GOBIN=$(TOOLS) go install github.com/golangci/golangci-lint/v2/cmd/golangci-lint@v2.15.0
	mv $(TOOLS)/golangci-lint $@

$(APIDIFF):
	GOBIN=$(TOOLS) go install golang.org/x/exp/cmd/apidiff@v0.0.0-20261211212107-2c960c75c82f
