//! `runner` under a real SLURM, as an ordinary user. These tests run inside `scripts/beds/slurm`.

mod cancelling;
mod cluster;
mod escapes;
mod example;
mod steps;
