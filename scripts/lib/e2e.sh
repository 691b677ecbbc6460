# shellcheck shell=bash
# Runs end-to-end tests. They are built by the user, and run by root, who can make their namespaces.
source scripts/lib/cargo.sh

# e2e AREA [ARGUMENT...]: runs tests/tests/AREA, passing the arguments to the test binary.
e2e() {
    local through=()
    scripts/lib/dist >/dev/null || return
    # Made here, so that target/ gets no folder of root's.
    scripts/lib/etc >/dev/null || return
    [ "$(id -u)" = 0 ] || through=(--config "target.$CARGO_BUILD_TARGET.runner = ['sudo', '--preserve-env']")
    cargo "${through[@]}" test --locked --package e2e --test "$1" -- "${@:2}"
}
