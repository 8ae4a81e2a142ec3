# The short way in; CMake does the work. Each target installs the packages that it lacks.
JOBS ?= $(shell nproc)
MAKEFLAGS += --no-print-directory

# $(call build,FOLDER,CMAKE OPTIONS,TARGET)
build = cmake -S . -B $(1) --log-level=WARNING $(2) && cmake --build $(1) -j $(JOBS) --target $(3)
ctest = cd $(1) && ctest --output-on-failure $(2)

.PHONY: all demo test test-sanitized test-cblas lint bench gpu-check gpu-bundle deps clean
.NOTPARALLEL:

all:
	@scripts/install.sh build
	@$(call build,build,,program modules)

demo:
	@scripts/install.sh build speech
	@$(call build,build,,program)
	@scripts/demo.sh

test:
	@scripts/install.sh build test opencl pocl
	@$(call build,build,-DVOICEFIT_TESTS=ON,all)
	@$(call ctest,build)

test-sanitized:
	@scripts/install.sh build test opencl pocl
	@$(call build,build/sanitized,-DVOICEFIT_TESTS=ON -DVOICEFIT_SANITIZE=ON -DVOICEFIT_CUDA=OFF,all)
	@$(call ctest,build/sanitized)

# The tiles that processors other than x86-64 use.
test-cblas:
	@scripts/install.sh build test cblas
	@$(call build,build/cblas,-DVOICEFIT_TESTS=ON -DVOICEFIT_TILES=cblas -DVOICEFIT_WERROR=ON \
		-DVOICEFIT_CUDA=OFF -DVOICEFIT_OPENCL=OFF,test_ops test_reference test_budget)
	@$(call ctest,build/cblas,-R '^test_(ops|reference|budget)$$')

lint:
	@scripts/install.sh build test opencl cblas lint
	@$(call build,build/strict,-DVOICEFIT_TESTS=ON -DVOICEFIT_WERROR=ON,program modules)
	@scripts/lint.sh

bench: all
	@scripts/install.sh speech bench
	@build/python-bench/bin/python bench/hifigan_step.py build/voicefit \
		/usr/share/asterisk/sounds/en_US_f_Allison $(BENCH_FLAGS)

gpu-check:
	@scripts/install.sh build test opencl
	@$(call build,build,-DVOICEFIT_TESTS=ON,modules test_reference)
	@scripts/gpu-check.sh $(DEVICE)

gpu-bundle:
	@scripts/install.sh build test opencl
	@$(call build,build,-DVOICEFIT_TESTS=ON,modules test_reference)
	@scripts/gpu-bundle.sh

deps:
	@scripts/install.sh build test opencl pocl cblas speech lint

clean:
	rm -rf build
