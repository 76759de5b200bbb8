# The front door. Every target installs what it needs in .deps/ and builds in build/.
ENV := $(CURDIR)/.deps/env
RUN := tools/dev/in_env.sh
PRESET ?= release

.PHONY: build test demo lint format env peers clean distclean

build: env
	@test -f build/build.ninja -a "$$(cat build/.preset 2>/dev/null)" = $(PRESET) || \
	  { $(RUN) cmake --preset $(PRESET) && echo $(PRESET) > build/.preset; }
	@$(RUN) cmake --build build --target $(or $(TARGET),all)

test: build
	@$(RUN) ctest --test-dir build --output-on-failure --no-tests=error --parallel $$(nproc)
	@$(RUN) pytest -q --numprocesses auto --dist worksteal

demo:
	@$(MAKE) --no-print-directory build TARGET=sluice_cli
	@tools/examples/demo.sh build/bin/sluice build/demo

lint: build
	@$(RUN) tools/dev/lint.sh

format: env
	@$(RUN) tools/dev/lint.sh --fix

env: .deps/installed

.deps/installed: environment.yml
	@tools/dev/create_env.sh environment.yml "$(ENV)"
	@touch $@

peers: .deps/peers-installed

.deps/peers-installed: tools/benchmarks/peers/environment.yml
	@tools/dev/create_env.sh $< "$(CURDIR)/.deps/peers"
	@touch $@

clean:
	rm -rf build

distclean: clean
	rm -rf .deps
