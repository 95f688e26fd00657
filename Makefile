export CGO_ENABLED := 0

# Tools are built into .bin at these versions, so that they stay out of go.mod.
SQLC  := .bin/sqlc-v1.31.1
TEMPL := .bin/templ-v0.3.1118
LINT  := .bin/golangci-lint-v2.15.0
$(SQLC):  PACKAGE := github.com/sqlc-dev/sqlc/cmd/sqlc
$(TEMPL): PACKAGE := github.com/a-h/templ/cmd/templ
$(LINT):  PACKAGE := github.com/golangci/golangci-lint/v2/cmd/golangci-lint

.PHONY: help run build test lint generate conformance interop bench soak dist browser

help: ## List the targets
	@awk -F ':.*## ' '/^[a-z-]+:.*## / { printf "  %-14s%s\n", $$1, $$2 }' $(MAKEFILE_LIST)

run: build ## Start the demo (ARGS adds flags)
	./countersign demo $(ARGS)

build: ## Build ./countersign
	go build -o countersign ./cmd/countersign

test: browser ## Run the tests, on a real PostgreSQL and in Chromium
	RAPID_SEED=1 RAPID_NOFAILFILE=true go test -count=1 -parallel 4 -timeout 15m ./...

lint: $(LINT) ## Check style, mistakes and the direction of imports
	$(LINT) run

generate: $(SQLC) $(TEMPL) ## Regenerate the code for queries and templates
	$(SQLC) generate -f store/sqlc.yaml
	$(TEMPL) generate

conformance: browser ## Check against the published vectors and recorded calls in COUNTERSIGN_CONFORMANCE_DATA
	go test -count=1 -v -tags conformance ./internal/test/conformance

interop: browser ## Test with real outside programs (needs npm and micromamba)
	go test -count=1 -timeout 30m -tags interop ./internal/test/interop/...

bench: ## Measure speed against PostgreSQL's own (ONLY picks benchmarks, ARGS adds flags)
	go test -tags bench ./internal/test/bench -run "^$$" -bench "$(or $(ONLY),.)" -benchtime 1x -timeout 0 $(ARGS)

soak: ## Run two servers under load and faults (DURATION, default 10m), then fill the disk; needs root
	go test -count=1 -v -timeout 0 -tags soak ./internal/test/soak -run "$(or $(ONLY),.)" -duration $(or $(DURATION),10m)

PLATFORMS := linux-amd64 linux-arm64 darwin-amd64 darwin-arm64
dist: ## Build the release archives and their checksums into dist/
	rm -rf dist
	for platform in $(PLATFORMS); do \
		GOOS=$${platform%-*} GOARCH=$${platform#*-} go build -trimpath -ldflags="-s -w" -o dist/$$platform/countersign ./cmd/countersign && \
		cp LICENSE README.md dist/$$platform && \
		tar -czf dist/countersign-$$platform.tar.gz -C dist/$$platform countersign LICENSE README.md && \
		rm -r dist/$$platform || exit 1; \
	done
	cd dist && $$(command -v sha256sum || echo shasum -a 256) *.tar.gz > SHA256SUMS

browser:
	@.ci/install-chromium

.bin/%:
	GOBIN=$(CURDIR)/.bin go install $(PACKAGE)@$(lastword $(subst -, ,$*))
	mv .bin/$(notdir $(PACKAGE)) $@

include client/clients.mk
