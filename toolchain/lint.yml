# What `./dev lint` and `./dev format` need beyond the build environment.
name: headrace-lint
channels: [conda-forge]
dependencies:
  - clang-tools=22
  - clang-22 # for the built-in headers, without which clang-tidy parses nothing
  - python=3.14
  - ruff=0.16
  - mypy=1.20
  - types-pyyaml=6
  - pytest=9 # for its types
  - shellcheck=0.11
