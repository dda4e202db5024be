# What `./dev build` needs, and what the built programs run on.
# Arrow stays at 23.0.1 and Python at 3.14: Google Cloud's C++ clients are built against those.
name: headrace-build
channels: [conda-forge]
dependencies:
  - gxx_linux-64=14
  - cmake=4
  - ninja=1.13
  - ccache=4
  - mold=2.40
  - python=3.14
  - libarrow=23.0.1
  - libarrow-compute=23.0.1
  - libparquet=23.0.1
  - libgoogle-cloud-storage-devel=3.3.0
  - libduckdb=1.5.1
  - libarchive=3.8
  - libcurl=8
  - libedit=3.1
  - libsodium=1.0
  - nodejs=26.2
  - simdjson=4.6
  - simdutf=8
  - fmt=12
  - nlohmann_json=3.12
  - sqlitecpp=3.3
  - libseccomp=2.6
  - cli11=2.7
  - yaml-cpp=0.8
  - xxhash=0.8
  - zlib-ng=2
  - libiconv=1.18
  - zstd=1.5
  # For tests: frameworks, and independent readers of what we write.
  - gtest=1.17
  - rapidcheck=2023.4.13
  - pytest=9
  - pyyaml=6
  - pyarrow=23.0.1
  - pip
