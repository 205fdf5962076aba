# ARGS goes to the script of demo, storm, compare, bench or soak, or to vitest: make storm ARGS=--help
TSX := node --import tsx

.PHONY: build tools test test-clients test-node test-packaging lint demo storm compare bench soak manifests

node_modules: package-lock.json
	npm ci --ignore-scripts --no-audit --no-fund
	@touch $@

build: node_modules
	@npm run --silent build

tools: node_modules
	@$(TSX) test/harness/install-tools.ts

test: build tools
	npx vitest run --project unit --project e2e $(ARGS)

test-clients: build
	npx vitest run --project clients $(ARGS)

test-node: build tools
	npx vitest run --project node $(ARGS)

test-packaging: build
	npx vitest run --project packaging $(ARGS)

lint: node_modules
	npx oxlint --type-aware --deny-warnings
	npx prettier --check .
	npx tsc

demo storm compare: build
	@$(TSX) test/$@/main.ts $(ARGS)

bench: build
	@$(TSX) bench/main.ts $(ARGS)

soak: build
	@$(TSX) bench/soak.ts $(ARGS)

manifests: node_modules
	$(TSX) test/harness/write-install-yaml.ts
