# shellcheck shell=bash
# Installs, under target/, the tools that the distribution lacks. It is sourced in the project's root.
source scripts/lib/packages.sh

tools=$PWD/target/tools
python_tools=$tools/python/bin

# The linter and the suites run at the same time.
with_tools() {
    mkdir -p "$tools"
    { flock 7 && "$@" >&2 7<&-; } 7>"$tools/lock"
}

# need_python_tools PACKAGE...: installs them in a virtual environment, whose commands are in $python_tools.
need_python_tools() {
    need python3-venv
    with_tools install_python_tools "$@"
}

install_python_tools() {
    [ -x "$python_tools/pip" ] || python3 -m venv "$tools/python"
    "$python_tools/pip" install --quiet "$@"
}

# Makes `cargo deny` work: with the one on PATH, or else conda-forge's, or else one that it compiles.
need_cargo_deny() {
    PATH=$PATH:$tools/cargo-deny/bin
    with_tools install_cargo_deny 0.19.0
}

install_cargo_deny() {
    if command -v cargo-deny >/dev/null; then
        return
    elif command -v micromamba >/dev/null; then
        rm -rf "${tools:?}/cargo-deny"
        micromamba create --quiet --yes --prefix "$tools/cargo-deny" --override-channels --channel conda-forge \
            "cargo-deny=$1"
    else
        env -u RUSTFLAGS -u CARGO_BUILD_TARGET cargo install --locked --root "$tools/cargo-deny" "cargo-deny@$1"
    fi
}
