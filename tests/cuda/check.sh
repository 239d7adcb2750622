#!/usr/bin/env bash
# Checks a CUDA build on a machine with no NVIDIA driver. `.ci/devices cuda` builds one and runs it.
# Usage: tests/cuda/check.sh BINARY MODELS, with the build's CUDA_HOME and CUDA_COMPUTE_CAP set.
set -euo pipefail
oncue=$(realpath "$1")
ONCUE_MODELS=$(realpath "$2")
cd "$(dirname "$0")"

work=$(mktemp -d)
trap '"$oncue" daemon stop >/dev/null; rm -rf "$work"' EXIT
export HOME="$work" ONCUE_HOME="$work/home" ONCUE_MODELS ONCUE_DEADLINE_MS=60000

# Fails unless the command prints the text, whatever its exit code.
expect() {
  local output
  output=$("${@:2}" 2>&1) || true
  [[ "$output" == *"$1"* ]] || {
    printf 'expected "%s" from %s, and got:\n%s\n' "$1" "${*:2}" "$output" >&2
    exit 1
  }
}

# With the libraries of the given folders, `auto` must route on the CPU and give the reason, and
# `cuda` must fail with it.
check_fallback() {
  local -x LD_LIBRARY_PATH=$1
  local reason=$2

  "$oncue" daemon start --wait >/dev/null
  expect "Sign every commit" "$oncue" retrieve "commit these changes"
  expect "Device:   cpu, since" "$oncue" status
  expect "$reason" "$oncue" status
  "$oncue" daemon stop >/dev/null

  expect "$reason" "$oncue" --device cuda daemon start --wait
  "$oncue" daemon stop >/dev/null
  echo "ok: $reason"
}

# Builds the mock under each library's name, in one folder for the driver and one for the toolkit.
build_mock() {
  mkdir "$work/driver" "$work/toolkit"
  sed -n '/^forward!/,/^}/p' ../../src/cuda/libraries.rs | grep -ow 'cu[[:alnum:]_]*' |
    sed 's/.*/__attribute__((weak)) int &() { return 0; }/' >"$work/others.c"
  cc -shared -fPIC -o "$work/driver/libcuda.so.1" mock.c "$work/others.c"

  for library in "$CUDA_HOME"/lib/lib{cublas,curand}.so.??; do
    ln -s "$work/driver/libcuda.so.1" "$work/toolkit/$(basename "$library")"
  done
}

if readelf --dynamic "$oncue" | grep -E 'NEEDED.*lib(cu|nv)'; then
  echo "oncue links CUDA, because src/cuda/libraries.rs lacks these functions:" >&2
  nm --dynamic --undefined-only "$oncue" | grep -E ' _*(cu|nvrtc)' >&2
  exit 1
fi
echo "ok: oncue links none of CUDA's libraries"

mkdir "$work/stub"
ln -s "$CUDA_HOME/lib/stubs/libcuda.so" "$work/stub/libcuda.so.1"
build_mock
"$oncue" daemon start --wait >/dev/null
"$oncue" write "Sign every commit" --when "about to commit" >/dev/null

hook_libraries=$(
  echo '{"hook_event_name": "UserPromptSubmit", "session_id": "a", "prompt": "commit this"}' |
    LD_LIBRARY_PATH="$work/stub:$CUDA_HOME/lib" LD_DEBUG=files "$oncue" hook 2>&1
)
"$oncue" daemon stop >/dev/null
if grep -E 'file=lib(cu|nv)' <<<"$hook_libraries"; then
  echo "the hook loads CUDA" >&2
  exit 1
fi
echo "ok: the hook loads none of them"

check_fallback "" "libcuda.so.1 cannot be loaded"
check_fallback "$work/stub:$CUDA_HOME/lib" "CUDA_ERROR_STUB_LIBRARY"

export MOCK_CAPABILITY=52
check_fallback "$work/driver" "the Mock GPU has compute capability 5.2"

MOCK_CAPABILITY=$CUDA_COMPUTE_CAP
check_fallback "$work/driver" "libcublas.so"
check_fallback "$work/driver:$work/toolkit" "the cuda device failed: in its trial"
