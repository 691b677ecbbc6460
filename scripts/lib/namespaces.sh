# shellcheck shell=bash
# Proves that a step which would wreck the machine is about to happen somewhere else.

# Prints which boot and which namespaces this process is in. A test host is given this record, taken outside it.
whereabouts() {
    { cat /proc/sys/kernel/random/boot_id && readlink /proc/self/ns/{mnt,pid,net,ipc,uts}; } | paste -sd' '
}

# require_apart RECORD: ends the script unless every namespace differs from the record, which must be of this boot.
require_apart() {
    local outside here index
    read -ra outside <<<"$1"
    read -ra here <<<"$(whereabouts)"
    [[ ${#outside[@]} = 6 && ${#here[@]} = 6 && ${outside[0]} = "${here[0]}" ]] ||
        refuse "there is no record of the machine's namespaces"
    for index in 1 2 3 4 5; do
        [[ ${outside[index]%:*} = "${here[index]%:*}" && ${outside[index]} != "${here[index]}" ]] ||
            refuse "the ${here[index]%:*} namespace is the machine's own"
    done
}

refuse() {
    echo "$(basename "$0"): refusing, because $*" >&2
    exit 1
}

# Signals this shell's running jobs. A saved pid will not do: the shell reaps a job at once, and its pid is reused.
end_jobs() {
    local pid
    for pid in $(jobs -pr); do kill "$pid" 2>/dev/null || true; done
}
