# shellcheck shell=bash
# What the suites that run tests in test hosts share. They start in the project's root.
set -euo pipefail
source scripts/lib/cargo.sh
source scripts/lib/packages.sh
source scripts/lib/namespaces.sh
need jq
scripts/lib/dist >/dev/null

declare -A names=()
logs=$(mktemp -d)
trap 'end_jobs; wait; rm -rf "${logs:?}"' EXIT
trap 'exit 130' INT TERM HUP

# test_binary AREA: builds tests/tests/AREA, with the crate's programs, and prints its path.
test_binary() {
    cargo test --locked --quiet --package e2e --test "$1" --no-run --message-format json-render-diagnostics |
        jq -r 'select(.target.kind == ["test"]).executable'
}

# start NAME COMMAND...: runs the command beside the others, at most `width` at a time. HOSTS=REGEX picks by name.
start() {
    [[ $1 =~ ${HOSTS:-} ]] || return 0
    [ ${#names[@]} -lt "${width:-$(nproc)}" ] || collect
    "${@:2}" &>"$logs/$1" &
    names[$!]=$1
}

# Waits for one command, and shows its output if it failed.
collect() {
    local pid status=0
    wait -n -p pid "${!names[@]}" || status=$?
    local name=${names[$pid]}
    unset "names[$pid]"
    if [ $status = 0 ]; then
        echo "ok      $name$(sed -n 's/^test result: ok\./:/p' "$logs/$name")"
    else
        cat "$logs/$name"
        echo "FAILED  $name"
        failed=1
    fi
}

finish() {
    while [ ${#names[@]} -gt 0 ]; do collect; done
    exit "${failed:-0}"
}

# choose ARGUMENT...: sets the filters for `promises`, unless the suite's caller gave some.
choose() {
    selection=("$@")
    [ ${#wanted[@]} = 0 ] || selection=("${wanted[@]}")
}
wanted=("$@")
# shellcheck disable=SC2034  # for the suites: the tests that need no more than a shell's usual commands
portable=(--skip soak:: --skip heavy:: --skip manual:: --skip toolchains:: --skip node_)

# promises NAME HOST SCRIPT [OPTION...]: starts runner's promise tests in a test host that must behave as HOST.
promises() {
    promise_tests=${promise_tests:-$(test_binary runner)}
    # shellcheck disable=SC2016  # for the shell in the test host
    start "$1" "scripts/hosts/$3" run "${@:4}" --env "E2E_NATIVE=$2" --env "E2E_OUTSIDE=$(whereabouts)" \
        --share "$promise_tests" --share "$built/debug/probe" -- \
        sh -c ': >/.e2e-throwaway && PATH=$PATH:/opt/test-host/share exec "$@"' sh \
        "/opt/test-host/share/$(basename "$promise_tests")" --quiet --color never "${selection[@]}"
}
