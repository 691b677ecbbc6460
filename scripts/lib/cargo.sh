# shellcheck shell=bash
# Makes cargo link statically. That needs an explicit target, because procedural macros cannot be static.
CARGO_BUILD_TARGET=${CARGO_BUILD_TARGET:-$(rustc --print host-tuple)}
export CARGO_BUILD_TARGET RUSTFLAGS="-C target-feature=+crt-static"
# shellcheck disable=SC2034  # for the scripts that source this one
built=${CARGO_TARGET_DIR:-target}/$CARGO_BUILD_TARGET
