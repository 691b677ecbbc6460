#!/usr/bin/env bash
# A student can cheat here: only the printed sum is checked, so a program could use a formula and share no work between
# its ranks. For a real assignment, choose a problem that has no such shortcut. The verdict itself cannot be forged.
#
# Tests sum.c in the current directory: an MPI program that prints 1 + 2 + ... + N from rank 0.
# The last line is {"passed","total","times"}. A fault of the cluster gives no such line, and exit status 1.
set -euo pipefail
export SLURM_MPI_TYPE=${SLURM_MPI_TYPE:-pmix} # pmix for Open MPI, pmi2 for MPICH
sizes=(10 1000 1000000)

# Student code can write only to $build: not to the reports, and not to this script.
scratch=$(mktemp -d "$PWD/test.XXXXXX")
trap 'rm -rf "$scratch"' EXIT
build=$scratch/build
mkdir "$build"

# Ends the script if the sandbox refused, so that no student gets a zero for it.
check_sandbox() {
    if jq -ers '.[] | select(.status == "sandbox_error") | .message' "$@" </dev/null >&2; then exit 1; fi
}

# launch COMMAND...: runs two ranks, and lists their reports in `reports`.
launch() {
    local status=0
    rm -f "$scratch"/rank*.json
    srun --ntasks 2 runner --mpi --timeout 30s --memory 1G --workdir "$build" \
        --report "$scratch/rank%t.json" -- "$@" </dev/null || status=$?
    # After MPI_Abort, SLURM kills the step at once, and a rank may have no report.
    mapfile -t reports < <(find "$scratch" -maxdepth 1 -name 'rank*.json' | sort)
    check_sandbox "${reports[@]}"
    return $status
}

# compile NAME: builds NAME.c, and shows the compiler's messages if that fails.
compile() {
    runner --workdir "$build" --report "$scratch/$1.json" -- "${MPICC:-mpicc}" -O2 -o "$1" "$1.c" </dev/null && return
    check_sandbox "$scratch/$1.json"
    jq -r '.stderr, .message' "$scratch/$1.json"
    return 1
}

# First a program of our own, so that a missing module or the wrong SLURM_MPI_TYPE is not blamed on the student.
echo '#include <mpi.h>
int main(void) { int n; MPI_Init(0, 0); MPI_Comm_size(MPI_COMM_WORLD, &n); MPI_Finalize(); return n != 2; }' >"$build/pair.c"
if ! compile pair || ! launch ./pair; then
    echo "Two MPI ranks do not run here. Check MPICC and SLURM_MPI_TYPE." >&2
    exit 1
fi

cp --no-dereference sum.c "$build" || true
compile sum || true

times=()
for n in "${sizes[@]}"; do
    expected=$((n * (n + 1) / 2))
    if launch ./sum "$n" && jq -e --arg sum "$expected" '.stdout == $sum + "\n"' "${reports[0]}" >/dev/null; then
        echo "N = $n: passed"
        times+=("$(jq -s 'map(.wall_ms) | max' "${reports[@]}")")
    else
        echo "N = $n: failed, expected $expected"
        jq -r '"  \(.message) It printed \(.stdout[:200] | tojson)."' "${reports[@]}" </dev/null
    fi
done

jq -nc --argjson total ${#sizes[@]} '$ARGS.positional | {passed: length, total: $total, times: .}' --jsonargs "${times[@]}"
