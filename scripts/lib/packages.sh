# shellcheck shell=bash
# Installs what a script needs from the distribution's packages.

scripts_lib=$(realpath "$(dirname "${BASH_SOURCE[0]}")")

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
    with_apt install_packages "${missing[@]}"
}

# `apt-get update` fails rather than waits for another, so scripts take turns by locking this file.
with_apt() {
    { flock 8 && "$@" 8<&-; } 8<"$scripts_lib/packages.sh"
}

# Removes no package, and neither enables nor starts a service: each test host starts and stops its own.
install_packages() {
    as_root apt-get -qq update
    as_root env DEBIAN_FRONTEND=noninteractive NEEDRESTART_SUSPEND=1 apt-get -qq -o DPkg::Lock::Timeout=600 \
        -o "DPkg::Path=$scripts_lib/no-services:/usr/sbin:/usr/bin:/sbin:/bin" \
        install --no-install-recommends --no-remove "$@" >/dev/null
}
