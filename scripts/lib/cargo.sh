# shellcheck shell=bash
# Makes cargo link statically. That needs an explicit target, because procedural macros cannot be static.
CARGO_BUILD_TARGET=${CARGO_BUILD_TARGET:-$(rustc --print host-tuple)}
export CARGO_BUILD_TARGET RUSTFLAGS="-C target-feature=+crt-static"
# rustc's allocator is jemalloc, and with huge pages it compiles faster, above all in a virtual machine.
export MALLOC_CONF=${MALLOC_CONF:-thp:always,metadata_thp:always}
# shellcheck disable=SC2034  # for the scripts that source this one
built=${CARGO_TARGET_DIR:-target}/$CARGO_BUILD_TARGET
