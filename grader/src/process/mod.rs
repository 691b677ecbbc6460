//! The only place that starts a program or handles a signal.

mod bash;
pub mod collect;
pub mod commentary;
pub mod company;
pub mod git;
pub mod interrupt;
pub mod launch;
pub mod machine;
pub mod network;
pub mod orphans;
pub mod program;
pub mod python;
pub mod queue;
pub mod resolve;
pub mod sandbox;
pub mod surroundings;
pub mod threads;
pub mod trace;
