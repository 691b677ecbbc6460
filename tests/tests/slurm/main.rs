//! `runner` under a real SLURM, as an ordinary user. These tests run inside `scripts/hosts/slurm`.

mod cancelling;
mod cluster;
mod escapes;
mod example;
mod steps;
