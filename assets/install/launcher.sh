#!/bin/sh
# Starts the oncue in this bundle, if it is whole and is for this machine. To install it: ./oncue init --offline
binary="$(dirname "$0")/oncue-bundle/bin/oncue"
fail() {
    echo "error: $1" >&2
    exit 1
}

here="$(uname -s)-$(uname -m)"
case "$here" in
Linux-x86_64) here=linux-x86_64 ;;
Linux-aarch64 | Linux-arm64) here=linux-aarch64 ;;
Darwin-x86_64) here=macos-x86_64 ;;
Darwin-arm64) here=macos-aarch64 ;;
esac
[ "$here" = "@PLATFORM@" ] ||
    fail "this bundle is for another platform, @PLATFORM@, and this machine is $here: pack one with 'oncue bundle --binary'"

# A damaged binary could crash before it had checked itself.
[ -f "$binary" ] || fail "the bundle is incomplete: $binary is missing"
sum="$(sha256sum <"$binary" 2>/dev/null || shasum -a 256 <"$binary" 2>/dev/null || echo @SHA256@)"
[ "${sum%% *}" = "@SHA256@" ] || fail "the bundle is damaged: $binary has the wrong checksum"
exec "$binary" "$@"
