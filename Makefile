# The front door. Every target installs what it needs in .deps/ and builds in build/.
ENV := $(CURDIR)/.deps/env
RUN := tools/dev/in_env.sh
PRESET ?= release

CUDA_RUN := SLUICE_ENV=cuda $(RUN)
TORCH_PYTHON := $(or $(PYTHON),.deps/pip-torch/bin/python)
KIT := build-pip/sluice-gpu-kit

.PHONY: sanitize fuzz install wheel cuda cuda-check gpu-kit gpu-test gpu-suites pip-torch build test demo lint format env peers pyg clean distclean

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

install: env
	@$(MAKE) --no-print-directory build TARGET=sluice_cli
	@$(RUN) cmake --install build --prefix $(or $(PREFIX),$(HOME)/.local)

wheel: env
	@tools/dev/build_wheel.sh build/dist

sanitize: env
	@$(RUN) tools/dev/sanitize.sh

fuzz: env
	@test -f build-fuzz/build.ninja || $(RUN) cmake --preset fuzz
	@$(RUN) cmake --build build-fuzz --target sluice_fuzzer
	@printf '%s\n' text arrays stored calls | xargs -P $$(nproc) -I {} tools/dev/fuzz.sh {} $(or $(SECONDS),600)

lint: build
	@$(RUN) tools/dev/lint.sh

format: env
	@$(RUN) tools/dev/lint.sh --fix

cuda: .deps/cuda-installed
	@test -f build-cuda/build.ninja || $(CUDA_RUN) cmake --preset cuda
	@$(CUDA_RUN) cmake --build build-cuda --target $(or $(TARGET),sluice_cli)

# What can be checked of that build with no GPU.
cuda-check: .deps/cuda-installed env
	@test -f build-cuda-check/build.ninja || $(RUN) cmake --preset cuda-check
	@$(RUN) cmake --build build-cuda-check --target sluice_cli
	@SLUICE_BIN=$(CURDIR)/build-cuda-check/bin/sluice $(RUN) pytest -q tests/e2e/test_devices.py

gpu-kit: pip-torch
	@$(CUDA_RUN) cmake --build build-pip --target engine_tests
	@$(CUDA_RUN) python tools/gpu_kit/pack.py build-pip $(TORCH_PYTHON) $(KIT).tar.xz

gpu-test: export DEVICE := cuda
gpu-test: gpu-suites gpu-kit
	@rm -rf $(KIT) && tar -C build-pip -xf $(KIT).tar.xz
	@$(TORCH_PYTHON) $(KIT)/check.py $(or $(FOLDER),build-pip)

gpu-suites:
	@$(MAKE) --no-print-directory cuda TARGET="sluice_cli engine_tests"
	SLUICE_TEST_GPU=1 build-cuda/bin/engine_tests --gtest_filter='*RealGpu'

pip-torch: .deps/cuda-installed
	@$(CUDA_RUN) tools/dev/build_with_pip_torch.sh build-pip $(PYTHON)

.deps/cuda-installed: environment-cuda.yml
	@CONDA_OVERRIDE_CUDA=13.0 tools/dev/create_env.sh $< "$(CURDIR)/.deps/cuda"
	@touch $@

env: .deps/installed

.deps/installed: environment.yml
	@tools/dev/create_env.sh environment.yml "$(ENV)"
	@touch $@

peers: .deps/peers-installed

.deps/peers-installed: tools/benchmarks/peers/environment.yml
	@tools/dev/create_env.sh $< "$(CURDIR)/.deps/peers"
	@touch $@

pyg: .deps/pyg-installed

.deps/pyg-installed: tools/benchmarks/peers/environment-pyg.yml
	@tools/dev/create_env.sh $< "$(CURDIR)/.deps/pyg"
	@touch $@

clean:
	rm -rf build build-cuda build-cuda-check build-pip build-wheel build-asan build-tsan build-fuzz

distclean: clean
	rm -rf .deps
