//! What `runner` promises, seen from outside, on every kind of host.

mod hosts;
