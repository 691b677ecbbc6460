//! Capabilities.

use nix::errno::Errno;

const VERSION_3: u32 = 0x2008_0522;

/// The effective, permitted and inheritable sets, each in two halves.
type Sets = [[u32; 3]; 2];

pub fn effective_capabilities() -> nix::Result<u64> {
    let (mut header, mut sets) = ([VERSION_3, 0], Sets::default());
    // SAFETY: version 3 takes a header of two words and fills two triples of words.
    Errno::result(unsafe { libc::syscall(libc::SYS_capget, &raw mut header, &raw mut sets) })?;
    Ok(u64::from(sets[0][0]) | u64::from(sets[1][0]) << 32)
}

/// Empties all three sets, and with them the ambient one.
pub fn drop_capabilities() -> nix::Result<()> {
    let (mut header, sets) = ([VERSION_3, 0], Sets::default());
    // SAFETY: version 3 takes a header of two words and reads two triples of words.
    Errno::result(unsafe { libc::syscall(libc::SYS_capset, &raw mut header, &raw const sets) }).map(drop)
}
