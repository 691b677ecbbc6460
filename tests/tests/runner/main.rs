//! What `runner` promises, seen from outside, on every kind of host.
//!
//! Each denial has a control, which shows that the same action succeeds without the sandbox. `toolchains`, `manual`
//! and `heavy` need a full Debian; the rest need only a shell's usual commands and `probe`. `essentials` is the short
//! list for slow machines.

mod abi;
mod cluster;
mod depth;
mod doctor;
mod essentials;
mod fixtures;
mod heavy;
mod hidden;
mod hosts;
mod limits;
mod manual;
mod network;
mod options;
mod overlap;
mod ownership;
mod paths;
mod privileges;
mod processes;
mod recovery;
mod report;
mod soak;
mod storage;
mod streams;
mod surroundings;
mod temporary;
mod toolchains;
mod typing;
mod waiting;
