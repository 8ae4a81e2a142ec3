# The short way in; CMake does the work. Each target installs the packages that it lacks.
PREFIX ?= /usr/local
JOBS ?= $(shell nproc)
FUZZ_SECONDS ?= 600
LINT_BUILD ?= build/strict
MAKEFLAGS += --no-print-directory

speech = /usr/share/asterisk/sounds/en_US_f_Allison
no_modules = -DVOICEFIT_CUDA=OFF -DVOICEFIT_OPENCL=OFF -DVOICEFIT_MPI=OFF -DVOICEFIT_CURL=OFF

# NVIDIA's driver, on Linux or under WSL.
has_nvidia = $(wildcard /proc/driver/nvidia /dev/nvidiactl /usr/lib/wsl/lib/libcuda.so.1)
all_cards = -UVOICEFIT_CUDA_ARCHITECTURES
emulated_cards = -DVOICEFIT_CUDA_ARCHITECTURES='sm_61 sm_75 sm_86'
# The tests need kernels for only three cards, but leave a module that is in use as it is.
tested_cards = $(if $(has_nvidia)$(wildcard $(1)/libvoicefit-cuda.so),,$(emulated_cards))

# $(call build,FOLDER,CMAKE OPTIONS,TARGET)
build = cmake -S . -B $(1) --log-level=WARNING $(2) && cmake --build $(1) -j $(JOBS) --target $(3)
ctest = cd $(1) && ctest -j 2 --output-on-failure --no-tests=error $(2)
speed = scripts/install.sh bench && build/python-bench/bin/python -m bench.speed build/voicefit $(1) $(BENCH_FLAGS)

.PHONY: all install uninstall package cuda cuda-emulator mpi demo whisper gpu-check gpu-bundle deps clean
.PHONY: windows test-windows bench-windows
.PHONY: test test-fast test-slow test-sanitized test-cblas test-aarch64 test-install fuzz lint
.PHONY: bench bench-threads bench-plots bench-commands bench-crowded bench-peers bench-data bench-glowtts bench-tacotron2 bench-deepvoice3 bench-learning bench-precision bench-cloning bench-piper bench-vits-trainers bench-xtts-exchange bench-xtts-text bench-xtts-speech bench-tortoise-speech bench-ranks bench-gpu bench-gpu-counts
.PHONY: wheel test-wheel bench-python
.NOTPARALLEL:

all:
	@scripts/install.sh build
	@$(if $(has_nvidia),scripts/install.sh cuda || echo "Going on without CUDA. \`make cuda\` tries again." >&2)
	@$(call build,build,$(if $(has_nvidia),$(all_cards)) $(CMAKE_FLAGS),product)

cuda:
	@scripts/install.sh build cuda
	@$(call build,build,-DVOICEFIT_CUDA=ON $(all_cards) $(CMAKE_FLAGS),product)

# A stand-in for NVIDIA's driver, in build/cuda-emulator, on which the CUDA module runs without a card.
cuda-emulator:
	@scripts/install.sh build test cuda
	@$(call build,build,-DVOICEFIT_CUDA=ON -DVOICEFIT_TESTS=ON $(call tested_cards,build) $(CMAKE_FLAGS),product cuda-emulator)

install uninstall: export PREFIX := $(PREFIX)

install: all
	@scripts/deploy.sh install

uninstall:
	@scripts/deploy.sh uninstall

package:
	@scripts/install.sh package
	@$(MAKE) cuda
	@scripts/package.sh

wheel:
	@scripts/install.sh build cuda wheel
	@packaging/wheel/build.sh $(CMAKE_FLAGS)
# Cross-compiles a zip and a wheel. The build for this machine supplies the programs that write parts of them.
windows:
	@scripts/install.sh build cuda wheel windows
	@JOBS=$(JOBS) packaging/windows/libraries.sh
	@$(call build,build,-DVOICEFIT_CUDA=ON,describe compile_kernels)
	@JOBS=$(JOBS) packaging/windows/package.sh $(CMAKE_FLAGS)

mpi:
	@scripts/install.sh mpi
	@$(MAKE) all

demo:
	@scripts/install.sh build speech
	@scripts/install.sh demo || true # it can do without these
	@$(call build,build,,program)
	@scripts/demo.sh

test:
	@scripts/install.sh build test cuda opencl pocl mpi viewers
	@$(call build,build,-DVOICEFIT_TESTS=ON $(call tested_cards,build) $(CMAKE_FLAGS),all)
	@$(call ctest,build)

# Under a minute on two cores: no devices, ranks, Python or long runs.
test-fast:
	@scripts/install.sh build test
	@$(call build,build,-DVOICEFIT_TESTS=ON $(CMAKE_FLAGS),fast_tests)
	@$(call ctest,build,-L fast)

# What `make test` has no time for: full-size budgets, every op and model on PoCL, and every card and library on
# the CUDA emulator.
test-slow:
	@scripts/install.sh build test cuda opencl pocl
	@$(call build,build,-DVOICEFIT_TESTS=ON $(call tested_cards,build),all)
	@build/tests/test_budget
	@$(call ctest,build,-C slow -R '^slow_')

test-sanitized:
	@scripts/install.sh build test opencl pocl mpi
	@$(call build,build/sanitized,-DVOICEFIT_TESTS=ON -DVOICEFIT_SANITIZE=ON -DVOICEFIT_CUDA=OFF,all)
	@$(call ctest,build/sanitized,-E '^test_(ops_avx2|ops_baseline|minimum_budget)$$')

# The tiles that processors other than x86-64 use.
test-cblas:
	@scripts/install.sh build test cblas
	@$(call build,build,-DVOICEFIT_TESTS=ON,cblas_tests)
	@$(call ctest,build,-C cblas -R '_cblas$$')

# Cross-compiles the program and the library, and runs the op tests under QEMU.
test-aarch64:
	@scripts/install.sh aarch64
	@$(call build,build/aarch64,-DCMAKE_TOOLCHAIN_FILE=packaging/aarch64.cmake --no-warn-unused-cli \
		-DCMAKE_BUILD_TYPE=Release -DCMAKE_C_FLAGS_RELEASE=-O2 -DVOICEFIT_TESTS=ON -DVOICEFIT_WERROR=ON \
		$(no_modules),product test_ops)
	@$(call ctest,build/aarch64,-R '^test_ops$$')

# Installs the .deb and removes it again, so it needs root or sudo.
test-install: package
	@scripts/install.sh pocl install-test
	@CMAKE_FLAGS='$(CMAKE_FLAGS)' tests/e2e/install/test_install.sh

# Makes a Debian root and enters it, so it needs root or sudo.
test-wheel: wheel
	@scripts/install.sh wheel-test
	@tests/e2e/python/test_wheel.sh
test-windows: windows
	@scripts/install.sh test wine
	@$(call build,build,-DVOICEFIT_TESTS=ON,windows_tests)
	@scripts/wine.sh tests/e2e/windows/run.sh

fuzz:
	@scripts/install.sh build test fuzz
	@$(call build,build/fuzz,-DCMAKE_C_COMPILER=clang -DVOICEFIT_TESTS=ON -DVOICEFIT_SANITIZE=ON \
		-DVOICEFIT_FUZZ=ON $(no_modules),fuzzers)
	@scripts/fuzz.sh $(FUZZ_SECONDS)

lint:
	@scripts/install.sh build test cuda opencl mpi cblas lint
	@$(call build,$(LINT_BUILD),-DVOICEFIT_TESTS=ON -DVOICEFIT_WERROR=ON $(call tested_cards,$(LINT_BUILD)),product)
	@scripts/lint.sh $(LINT_BUILD)

# BENCH_FLAGS takes names of rows and flags; `make bench BENCH_FLAGS=--help` lists them.
bench: all
	@$(call speed,table)

bench-threads: all
	@$(call speed,threads)

bench-plots: all
	@$(call speed,plots)

bench-commands: all
	@python3 -m bench.speed.commands build/voicefit $(BENCH_FLAGS)

bench-crowded: all
	@python3 -m bench.speed.crowded build/voicefit $(BENCH_FLAGS)

bench-peers:
	@scripts/install.sh bench
	@build/python-bench/bin/python -m bench.peers.check

bench-data: all
	@scripts/install.sh bench-data
	@build/python-bench-data/bin/python -m bench.speed.prepare build/voicefit $(speech)
	@python3 -m bench.memory.dataset_scale build/voicefit
	@python3 -m bench.quality.split_accuracy build/voicefit

bench-glowtts: all
	@scripts/install.sh prompts bench
	@python3 -m bench.memory.glowtts build/voicefit
	@rm -rf build/speech
	@build/python-bench/bin/python -m bench.quality.intelligibility build/voicefit build/speech

bench-tacotron2: all
	@$(call speed,table tacotron2-wide tacotron2-long --peers original)

bench-deepvoice3: all
	@python3 -m bench.memory.deepvoice3 build/voicefit

bench-learning: all
	@scripts/install.sh speech bench
	@build/python-bench/bin/python -m bench.quality.learning build/voicefit build/learning $(BENCH_FLAGS)

bench-precision: all
	@scripts/install.sh speech
	@python3 -m bench.quality.precision build/voicefit build/precision $(BENCH_FLAGS)

bench-cloning: all whisper
	@scripts/install.sh bench-cloning
	@build/python-bench-cloning/bin/python -m bench.quality.cloning build/voicefit build/cloning $(BENCH_FLAGS)

bench-piper: all
	@scripts/install.sh bench-piper
	@build/python-bench-piper/bin/python -m bench.quality.piper_runtimes build/voicefit build/piper $(BENCH_FLAGS)

bench-vits-trainers: all
	@scripts/install.sh bench-vits-trainers
	@rm -rf build/vits-trainers
	@build/python-bench-vits-trainers/bin/python -m bench.quality.vits_trainers build/voicefit build/vits-trainers $(BENCH_FLAGS)

bench-xtts-exchange: all
	@scripts/install.sh bench-vits-trainers
	@build/python-bench-vits-trainers/bin/python -m bench.xtts.exchange build/voicefit build/xtts-exchange $(BENCH_FLAGS)

bench-xtts-text: all
	@scripts/install.sh catalogues bench-vits-trainers
	@build/python-bench-vits-trainers/bin/python -m bench.xtts.text build/voicefit build/xtts-text $(BENCH_FLAGS)

bench-xtts-speech: all
	@scripts/install.sh bench-vits-trainers
	@build/python-bench-vits-trainers/bin/python -m bench.xtts.speech agree build/voicefit build/xtts-speech $(BENCH_FLAGS)
	@build/python-bench-vits-trainers/bin/python -m bench.xtts.speech speed build/voicefit build/xtts-speech $(BENCH_FLAGS)

bench-tortoise-speech: all
	@scripts/install.sh bench-vits-trainers
	@build/python-bench-vits-trainers/bin/python -m bench.tortoise.speech agree build/voicefit build/tortoise-speech --candidates 3 --codes 30 --steps 4 $(BENCH_FLAGS)
	@build/python-bench-vits-trainers/bin/python -m bench.tortoise.speech speed build/voicefit build/tortoise-speech $(BENCH_FLAGS)

bench-gpu-counts: cuda-emulator
	@scripts/install.sh bench-gpu-counts
	@$(call build,build,,count_launches)
	@PATH="$(CURDIR)/build/cuda-tools/bin:$$PATH" build/python-bench-gpu-counts/bin/python -m bench.gpu_counts build $(BENCH_FLAGS)

bench-gpu: cuda
	@scripts/install.sh bench
	@build/python-bench/bin/python -m bench.speed.card build/voicefit $(BENCH_FLAGS)

bench-python:
	@scripts/install.sh build test
	@$(call build,build,-DVOICEFIT_TESTS=ON,python time_sentences)
	@PYTHONPATH=build/python /usr/bin/python3 -m bench.speed.binding build/time_sentences $(BENCH_FLAGS)

bench-ranks: mpi
	@python3 -m bench.speed.ranks build/voicefit $(BENCH_FLAGS)

bench-windows: windows
	@scripts/install.sh wine
	@$(call build,build,,program)
	@scripts/wine.sh python3 -m bench.speed.windows build/voicefit $(BENCH_FLAGS)

whisper:
	@scripts/install.sh whisper
	@scripts/install-whisper.sh $(SIZE)

gpu-check:
	@scripts/install.sh build test cuda opencl
	@$(call build,build,-DVOICEFIT_TESTS=ON $(all_cards),modules test_reference)
	@scripts/gpu-check.sh $(DEVICE)

gpu-bundle:
	@scripts/install.sh build test cuda opencl
	@$(call build,build,-DVOICEFIT_TESTS=ON $(all_cards),modules test_reference)
	@scripts/gpu-bundle.sh

deps:
	@scripts/install.sh build test cuda opencl pocl mpi viewers cblas speech fuzz lint package install-test

clean:
	rm -rf build
