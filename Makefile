# The front door. Every target installs what it needs in .deps/ and builds in build/.
RUN := tools/dev/in_env.sh
BUILD := tools/dev/build.sh
PRESET ?= release
PREFIX ?= $(HOME)/.local

CUDA := $(CURDIR)/.deps/cuda
TORCH_PYTHON := $(or $(PYTHON),.deps/pip-torch/bin/python)
KIT := build/sluice-gpu-kit

.PHONY: build test demo package wheel archive install sanitize fuzz lint format cuda cuda-wheel \
  cuda-check gpu-kit gpu-test env peers pyg clean distclean

build: env
	@$(BUILD) $(PRESET) $(TARGET)

test: build
	@$(RUN) ctest --test-dir build --output-on-failure --no-tests=error --parallel $$(nproc)
	@$(RUN) pytest -q --numprocesses auto --dist worksteal

demo: .deps/stage-demo
	@$(BUILD) demo sluice_cli
	@tools/examples/demo.sh build/bin/sluice build/demo

package: .deps/stage-package
	@$(BUILD) package sluice_package

wheel archive: package
	@$(RUN) python packaging/bundle.py $@ build/dist

install: package
	@$(RUN) python packaging/bundle.py prefix $(PREFIX)

sanitize: env
	@$(RUN) tools/dev/sanitize.sh

fuzz: env
	@test -f build-fuzz/build.ninja || $(RUN) cmake --preset fuzz
	@$(RUN) cmake --build build-fuzz --target sluice_fuzzer
	@printf '%s\n' text arrays stored calls | xargs -P $$(nproc) -I {} tools/dev/fuzz.sh {} $(or $(SECONDS),600)

lint: build
	@$(RUN) tools/dev/lint.sh

format: build
	@$(RUN) tools/dev/lint.sh --fix

# Adds the GPU back end to the build in build/.
cuda: .deps/cuda-installed package
	@$(RUN) cmake build -DSLUICE_CUDA=ON -DCUDAToolkit_ROOT=$(CUDA) -DCMAKE_CUDA_COMPILER=$(CUDA)/bin/nvcc
	@$(BUILD) package sluice_cuda_module

cuda-wheel: cuda
	@$(RUN) python packaging/bundle.py $@ build/dist

# What can be checked of the back end with no GPU.
cuda-check: env cuda
	@$(RUN) pytest -q tests/e2e/test_devices.py tests/e2e/test_modules.py

gpu-kit: build cuda $(if $(PYTHON),,.deps/pip-torch/installed)
	@$(RUN) cmake build -DSLUICE_KIT_PYTHON=$(abspath $(TORCH_PYTHON))
	@$(BUILD) release gpu_tests
	@$(RUN) python tools/gpu_kit/pack.py build $(TORCH_PYTHON) $(KIT).tar.xz

gpu-test: gpu-kit
	@rm -rf $(KIT) && tar -C build -xf $(KIT).tar.xz
	@$(TORCH_PYTHON) $(KIT)/check.py $(or $(FOLDER),build)

.deps/pip-torch/installed: | env
	@$(RUN) python -m venv .deps/pip-torch
	@.deps/pip-torch/bin/pip install --quiet --no-compile --no-cache-dir 'torch==2.11.*' numpy
	@touch $@

.deps/cuda-installed: environment-cuda.yml
	@CONDA_OVERRIDE_CUDA=13.0 tools/dev/create_env.sh $< "$(CUDA)"
	@touch $@

env: .deps/stage-test

# Each stage of the environment holds those before it.
STAGES_demo := demo
STAGES_package := demo package
STAGES_test := demo package test
.deps/stage-%: environment.yml
	@rm -f .deps/stage-* build/.preset
	@tools/dev/create_env.sh $< "$(CURDIR)/.deps/env" $*
	@touch $(STAGES_$*:%=.deps/stage-%)

peers: .deps/peers-installed

.deps/peers-installed: tools/benchmarks/peers/environment.yml
	@tools/dev/create_env.sh $< "$(CURDIR)/.deps/peers"
	@touch $@

pyg: .deps/pyg-installed

.deps/pyg-installed: tools/benchmarks/peers/environment-pyg.yml
	@tools/dev/create_env.sh $< "$(CURDIR)/.deps/pyg"
	@touch $@

clean:
	rm -rf build build-asan build-tsan build-fuzz

distclean: clean
	rm -rf .deps
