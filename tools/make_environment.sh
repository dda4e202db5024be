#!/bin/sh
# Makes the conda environment PREFIX match FILE, doing nothing if it already does.
# This is shell because it is what installs the Python that the other tools run on.
#
#   make_environment.sh FILE PREFIX
set -eu

# The last release that runs on Python 3.9.
rattler_version=0.25.0

fail() {
  echo "dev: $*" >&2
  exit 1
}

[ $# -eq 2 ] || fail "usage: make_environment.sh FILE PREFIX"
file=$1
[ -f "$file" ] || fail "$file does not exist"
mkdir -p "$(dirname "$2")"
parent=$(cd -P "$(dirname "$2")" && pwd)
prefix=$parent/$(basename "$2")
location_stamp=$prefix.location
content_stamp=$prefix.installed

has() {
  command -v "$1" >/dev/null
}

has_moved() {
  [ -f "$location_stamp" ] && [ "$(cat "$location_stamp")" != "$prefix" ]
}

is_current() {
  [ -d "$prefix/conda-meta" ] && [ -f "$content_stamp" ] && ! has_moved &&
    [ "$(cat "$content_stamp")" = "$(cat "$file")" ]
}

# The items under `dependencies:`, one a line. The clients disagree on how to apply an environment
# file to an existing prefix, and on ignoring the user's channels; they agree on plain specs.
package_specs() {
  sed -n -e 's/ *#.*//' -e '/^dependencies:/,/^[^ -]/s/^ *- *//p' "$file"
}

install_with_client() {
  client=$1
  shift
  if [ -f "$prefix/conda-meta/history" ]; then action=install; else action=create; fi
  # Not --quiet, with which micromamba fails without saying why.
  "$client" "$action" --yes --prefix "$prefix" --override-channels --channel conda-forge "$@" \
    >"$prefix.log" 2>&1 || fail "$client failed:
$(cat "$prefix.log")"
}

install_with_rattler() {
  if ! has python3 || ! python3 -c 'import sys; sys.exit(sys.version_info < (3, 9))'; then
    fail "install micromamba, mamba, conda, or Python 3.9 or later"
  fi
  # Made afresh because a venv breaks when it is moved or the system's Python is upgraded.
  venv=$prefix.installer
  python3 -m venv --clear "$venv" ||
    fail "install Python's venv module (python3-venv on Debian and Ubuntu), or micromamba"
  "$venv/bin/python" -m pip install --quiet --disable-pip-version-check --only-binary :all: \
    "py-rattler==$rattler_version"
  "$venv/bin/python" -I "$(dirname "$0")/rattler_install.py" "$prefix" "$@"
  rm -rf "$venv"
}

install_packages() {
  for candidate in micromamba mamba conda; do
    if has "$candidate"; then
      echo "dev: installing $file with $candidate" >&2
      install_with_client "$candidate" "$@"
      return
    fi
  done
  echo "dev: installing $file with py-rattler" >&2
  install_with_rattler "$@"
}

is_current && exit 0
[ "$(uname -sm)" = "Linux x86_64" ] || fail "the toolchain is for Linux on x86-64"
if has flock; then
  exec 9>"$prefix.lock"
  flock 9
  is_current && exit 0
fi

# Packages have their prefix written into them, so a moved environment cannot be repaired. One that
# is only out of date is changed in place, since something may be running from it.
if has_moved; then rm -rf "$prefix"; fi
rm -f "$content_stamp"
echo "$prefix" >"$location_stamp"

set -f
IFS='
'
# shellcheck disable=SC2046 # one argument a line is the intent
install_packages $(package_specs) >&2
cat "$file" >"$content_stamp"
