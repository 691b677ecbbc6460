#!/bin/bash
# A student can cheat on the ranking here: the three inputs never change, and a failure names them, so a program could
# print answers that it has stored. For a real contest, change the inputs before the final run.
#
# This script calls runner, so it is staff code: it runs outside the sandbox, and students cannot forge its last line.
# Everything of theirs, the build too, goes through runner.
runner --passthrough -- cc -O2 -o primes primes.c || exit

passed=0 times=()
for test in 1000000:78498 2000000:148933 3000000:216816; do
    report=$(${SLURM_JOB_ID:+srun} runner --timeout 20s -- ./primes "${test%:*}")
    # Quotes in the program's own output are escaped in the report, so it cannot fake these fields.
    if [[ $report == *'"exit_code":0,'* && $report == *"\"stdout\":\"${test#*:}\\n\""* ]]; then
        passed=$((passed + 1))
        [[ $report =~ \"wall_ms\":([0-9.]+) ]] && times+=("${BASH_REMATCH[1]}")
    else
        echo "primes ${test%:*} failed"
    fi
done
IFS=,
echo "{\"passed\": $passed, \"total\": 3, \"times\": [${times[*]}]}"
