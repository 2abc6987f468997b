# A thin front for the CMake presets. Each target first installs the system packages that it lacks.

BUILD_PACKAGES := g++ cmake ninja-build libcli11-dev libfarmhash-dev libflatbuffers-dev libfmt-dev \
                  libgemmlowp-dev libhwy-dev libjpeg-dev libminizip-dev libprotozero-dev libstb-dev \
                  libxxhash-dev nlohmann-json3-dev opencl-c-headers zlib1g-dev
TEST_PACKAGES := libgmock-dev libgtest-dev ocl-icd-libopencl1 pkgconf pocl-opencl-icd \
                 python3-dev python3-venv qemu-user
ARM_LIBRARIES = libfarmhash-dev libfmt-dev $(FMT_RUNTIME) libgmock-dev libgtest-dev \
                libjpeg62-turbo-dev libminizip-dev zlib1g-dev
# Its name changes with each Debian release.
FMT_RUNTIME = $(shell dpkg-query --show --showformat='$${Depends}' libfmt-dev | grep -o 'libfmt[0-9]\+')

PYTHON ?= python3
JOBS ?= $(shell nproc)

.NOTPARALLEL:
.PHONY: all demo test test-arm release packages venv clean

# The libraries in build/lib and the program in build/bin.
all: packages
	cmake --preset release -DNEURUN_TESTS=OFF -DNEURUN_PYTHON=OFF $(CMAKE_ARGS)
	cmake --build build --parallel $(JOBS)

demo: all
	build/bin/neurun run examples/digits/model.tflite --input examples/digits/seven.png \
	    --labels examples/digits/labels.txt

test: packages venv
	cmake --preset release $(CMAKE_ARGS)
	cmake --build build --parallel $(JOBS) --target all tests
	.venv/bin/python tests/run.py build --parallel $(JOBS)

# The cpu backend against the reference, on emulated Arm CPUs with and without dot products.
test-arm: packages venv
	@cmake/install-packages g++-aarch64-linux-gnu
	cmake/fetch-arm-libraries build-arm/libraries $(ARM_LIBRARIES)
	cmake --preset arm
	cmake --build build-arm --parallel $(JOBS) --target cpu_test
	.venv/bin/python tests/run.py build-arm --parallel $(JOBS) --tests-regex '^(cpu_on_|simd_)'

# Wheels and archives for x86-64 and AArch64, in dist/.
release:
	release/build

packages:
	@cmake/install-packages $(BUILD_PACKAGES)

# What the tests need besides, and their Python in .venv.
venv:
	@cmake/install-packages $(TEST_PACKAGES)
	test -x .venv/bin/pip || $(PYTHON) -m venv .venv
	.venv/bin/pip install --quiet --disable-pip-version-check --requirement tests/requirements.txt

clean:
	rm -rf build build-*/
