# shellcheck shell=bash
# Installs what a script needs from the distribution's packages.

as_root() {
    if [ "$(id -u)" = 0 ]; then "$@"; else sudo "$@"; fi
}

# need PACKAGE...: installs those that are missing.
need() {
    local package missing=()
    for package in "$@"; do
        [ "$(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null)" = installed ] || missing+=("$package")
    done
    [ ${#missing[@]} -gt 0 ] || return 0
    echo "Installing ${missing[*]}" >&2
    # `apt-get update` fails rather than waits for another, so scripts take turns by locking this file.
    { flock 8 && install_packages "${missing[@]}" 8<&-; } 8<"${BASH_SOURCE[0]}"
}

install_packages() {
    as_root apt-get -qq update
    # Runlevel 1 keeps packages from starting their services: each test host starts and stops its own.
    as_root env DEBIAN_FRONTEND=noninteractive RUNLEVEL=1 \
        apt-get -qq -o DPkg::Lock::Timeout=600 install --no-install-recommends "$@" >/dev/null
}
