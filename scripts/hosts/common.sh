# shellcheck shell=bash
# What every test host shares. A test host keeps its caller's directory, so paths here are absolute.
set -euo pipefail

project=$(realpath "$(dirname "${BASH_SOURCE[0]}")/../..")
cache=$project/target/hosts
# shellcheck source=scripts/lib/packages.sh
source "$project/scripts/lib/packages.sh"
# shellcheck source=scripts/lib/namespaces.sh
source "$project/scripts/lib/namespaces.sh"

fail() {
    echo "$(basename "$0") host: $*" >&2
    exit 1
}

# Prints the comment at the top of the test host's script.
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

# unpack PACKAGE PATTERN FILE [APT OPTION...]: saves the file of a package that matches, without installing anything.
unpack() {
    local folder
    folder=$(mktemp -d "$cache/unpack.XXXXXX")
    chmod 755 "$folder"
    (cd "$folder" && apt-get -qq -o APT::Sandbox::User=root "${@:4}" download "$1")
    dpkg-deb --fsys-tarfile "$folder"/*.deb | tar -xO --wildcards "$2" >"$folder/file"
    mv "$folder/file" "$3"
    rm -r "${folder:?}"
}

# has_package REGEX: whether apt knows such a package, after an update if need be.
has_package() {
    [ -n "$(apt-cache search --names-only "$1")" ] || with_apt as_root apt-get -qq update
    [ -n "$(apt-cache search --names-only "$1")" ]
}

# parse ARGUMENT...: reads a test host's options into `shares`, `variables` and `command`.
# Any other option goes to the test host's own `option NAME NEXT`, which sets `taken=2` if NEXT is its value.
# shellcheck disable=SC2034  # for the test host
parse() {
    shares=() variables=()
    while [[ ${1:-} = -* ]]; do
        local taken=1
        case $1 in
        --) shift && break ;;
        --share) shares+=("${2:-}") taken=2 ;;
        --env) variables+=("${2:-}") taken=2 ;;
        *) option "$1" "${2:-}" ;;
        esac
        shift "$taken" || usage
    done
    [ $# -gt 0 ] || usage
    command=("$@")
    if [[ $1 = */* && -f $1 && $(realpath "$1") != /usr/* ]]; then
        shares+=("$1")
        command[0]=/opt/test-host/share/$(basename "$1")
    fi
}

# stage FOLDER PATTERN: fills what becomes /opt/test-host with the binaries of dist/ that match, and the shares.
stage() {
    local path dist
    dist=$("$project/scripts/lib/dist")
    mkdir -p "${1:?}"/{bin,share}
    find "$dist" -maxdepth 1 -type f -name "$2" -exec cp -t "$1/bin" {} +
    for path in "${shares[@]}"; do
        cp -rLT "$path" "$1/share/$(basename "$path")"
    done
    chmod -R a+rX "$1"
}

# Sets `scratch` to a new folder. However the script ends, the test host's `stop` runs and the folder is removed.
make_scratch() {
    scratch=$(mktemp -d "${TMPDIR:-/tmp}/test-host.XXXXXXXX")
    trap 'stop; remove_scratch' EXIT
    trap 'exit 130' INT TERM HUP
}

# remove_scratch [as_root]: never follows a mount that was left in the folder.
remove_scratch() {
    [[ ${scratch:-} = */test-host.???????? ]] || refuse "'${scratch:-}' is not a scratch folder"
    "$@" rm -rf --one-file-system -- "$scratch"
}

# in_namespaces ARGUMENT...: runs `SCRIPT inside RECORD ARGUMENT...` as root, and as process 1 of new namespaces.
# The script must pass the record to `require_apart` before it does anything else.
in_namespaces() {
    # Made here, so that target/ gets no folder of root's.
    "$project/scripts/lib/etc" >/dev/null
    as_root ${E2E_DIST:+env "E2E_DIST=$E2E_DIST"} setpriv --pdeathsig KILL \
        unshare --mount --propagation private --net --uts --ipc --pid --mount-proc --kill-child \
        "$0" inside "$(whereabouts)" "$@"
}

# replace_etc FOLDER: covers /etc with a copy that may be edited, kept in that new folder. Only after `require_apart`.
replace_etc() {
    local etc
    etc=$("$project/scripts/lib/etc")
    cp -RPT "$etc" "${1:?}"
    mount --bind "$1" /etc
}

# Covers the folders that users write to with empty ones of a bounded size. Only after `require_apart`.
replace_shared_folders() {
    local path
    for path in /tmp /var/tmp /dev/shm; do mount -t tmpfs -o size=2g tmpfs $path; done
    mount -t tmpfs -o mode=755,size=2g tmpfs /home
}

# add_staff UID: only after `replace_etc` and `replace_shared_folders`.
add_staff() {
    sed -i '/^staff:/d' /etc/passwd /etc/group
    echo "staff:x:$1:$1::/home/staff:/bin/bash" >>/etc/passwd
    echo "staff:x:$1:" >>/etc/group
    install -d -o "$1" -g "$1" /home/staff
}

# attend COMMAND...: runs it in the background and waits, because a shell handles no signal during a foreground command.
attend() {
    "$@" <&0 &
    wait $!
}

# The command line of a test host that defines `prepare`, `option` and `run`.
main() {
    case ${1:-} in
    prepare) prepare ;;
    run)
        parse "${@:2}"
        prepare
        run "${@:2}"
        ;;
    *) usage ;;
    esac
}
