#!/bin/bash
# Sends the request behind MPI_Comm_spawn, for a process that creates the file $1. SLURM starts it as a step of its own.
echo "cmd=init pmi_version=1 pmi_subversion=1" >&"$PMI_FD"
read -r -u "$PMI_FD" answer
echo "$answer"

# Through cat, so that it is one write: SLURM reads the request only once.
request=$(printf '%s\n' mcmd=spawn nprocs=1 execname=/usr/bin/touch totspawns=1 spawnssofar=1 "arg1=$1" argcnt=1 \
    preput_num=0 info_num=0 endcmd)
cat <<<"$request" >&"$PMI_FD"

for _ in {1..150}; do
    [ ! -e "$1" ] || break
    sleep 0.1
done
