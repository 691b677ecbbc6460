# shellcheck shell=bash
# What every bed shares. A bed keeps its caller's directory, so paths here are absolute.
set -euo pipefail

project=$(realpath "$(dirname "${BASH_SOURCE[0]}")/../..")
cache=$project/target/beds
# shellcheck source=scripts/lib/packages.sh
source "$project/scripts/lib/packages.sh"

fail() {
    echo "$(basename "$0") bed: $*" >&2
    exit 1
}

# Prints the comment at the top of the bed's script.
usage() {
    sed -n '2,/^[^#]/s/^# \?//p' "$0" >&2
    exit 2
}

# locked NAME COMMAND...: runs the command while no other holder of NAME in this project does.
locked() {
    mkdir -p "$cache"
    (
        flock 9
        "${@:2}"
    ) 9>"$cache/$1.lock"
}

# await WHAT COMMAND...: repeats the command until it succeeds, for about two minutes.
await() {
    local deadline=$((SECONDS + 120))
    until "${@:2}"; do
        [ $SECONDS -lt $deadline ] || fail "gave up waiting for $1"
        sleep 0.1
    done
}
