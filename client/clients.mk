# The JavaScript and Python clients. The top Makefile includes this file.

NODE_MODULES := client/js/node_modules/.package-lock.json
PYTHON_TOOLS := .bin/python-tools

.PHONY: test-clients lint-clients clients
lint: lint-clients
interop: $(NODE_MODULES)
conformance: $(NODE_MODULES) $(PYTHON_TOOLS)/installed # source code, to count false masks in

test-clients: $(NODE_MODULES) ## Test the JavaScript and Python clients (needs npm and Python 3.11)
	npm --prefix client/js test
	cd client/python && python3 -m unittest discover -s tests

# The Python adapters' types are checked by `make interop`, which has their frameworks.
lint-clients: $(NODE_MODULES) $(PYTHON_TOOLS)/installed ## Check their style and types (needs npm and micromamba)
	npm --prefix client/js run lint
	cd client/python && export PATH="$(CURDIR)/$(PYTHON_TOOLS)/bin:$$PATH" && \
		ruff check . && ruff format --check . && mypy countersign/__init__.py tests

clients: $(NODE_MODULES) $(PYTHON_TOOLS)/installed ## Pack them into dist/ (needs npm and micromamba)
	mkdir -p dist
	cd client/js && npm pack --silent --pack-destination ../../dist
	$(PYTHON_TOOLS)/bin/python -m pip wheel --quiet --no-deps --no-build-isolation --wheel-dir dist client/python
	rm -rf client/python/build client/python/*.egg-info

$(NODE_MODULES): client/js/package-lock.json
	npm --prefix client/js ci --no-audit --no-fund --ignore-scripts --loglevel error

# The mark comes last, so that an install that broke off is begun again.
$(PYTHON_TOOLS)/installed: client/clients.mk
	rm -rf "$(@D)"
	micromamba create --yes --quiet --prefix "$(CURDIR)/$(@D)" --override-channels --channel conda-forge \
		python=3.12 ruff=0.16.9 mypy=1.20.0 pip setuptools
	touch "$@"
