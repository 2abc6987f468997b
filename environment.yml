# The compiler and the libraries of a build on any Linux; see docs/install.md.
name: neurun
channels:
  - conda-forge
  - nodefaults
dependencies:
  - ccache
  - cli11=2.4
  - cmake>=3.25
  - flatbuffers=23.5
  - fmt=10
  - gtest
  - gxx=14.3
  - libhwy=1.2
  - libjpeg-turbo=3
  - make
  - ninja
  - nlohmann_json=3.11
  - opencl-headers
  - pip
  - pkgconf
  - python=3.12
  # Later ones need a newer CPU.
  - sysroot_linux-64=2.28
  - sysroot_linux-aarch64=2.28
  - xxhash=0.8
  - zlib=1.3
