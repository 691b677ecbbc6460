//! POSIX access lists, as the kernel keeps them in an extended attribute.

use std::ffi::CStr;

use nix::errno::Errno;
use nix::unistd::Uid;

use crate::node::Node;
use crate::sys;

const ATTRIBUTE: &CStr = c"system.posix_acl_access";
const VERSION: u32 = 2;
const OWNER: u16 = 0x01;
const USER: u16 = 0x02;
const OWNING_GROUP: u16 = 0x04;
const GROUP: u16 = 0x08;
const MASK: u16 = 0x10;
const OTHERS: u16 = 0x20;
const NO_ID: u32 = u32::MAX;

/// Each entry's tag and id, in the kernel's order, with its `rwx` bits.
#[derive(Clone, Debug, PartialEq, Eq)]
struct Acl(std::collections::BTreeMap<(u16, u32), u32>);

/// The bits of `uid`'s entry. `EOPNOTSUPP` means that the file system has no lists.
pub fn user(node: &Node, uid: Uid) -> nix::Result<Option<u32>> {
    Ok(Acl::of(node)?.0.get(&(USER, uid.as_raw())).copied())
}

/// Sets or removes `uid`'s entry.
pub fn set_user(node: &Node, uid: Uid, bits: Option<u32>) -> nix::Result<()> {
    let mut acl = Acl::of(node)?;
    if acl.0.get(&(USER, uid.as_raw())).copied() == bits {
        return Ok(());
    }
    acl.set_user(uid.as_raw(), bits);
    sys::files::set_attribute(&node.handle(), ATTRIBUTE, &acl.encode())
}

pub fn remove_users(node: &Node, is_unwanted: impl Fn(u32) -> bool) -> nix::Result<()> {
    let acl = match Acl::of(node) {
        Err(Errno::EOPNOTSUPP) => return Ok(()),
        acl => acl?,
    };
    let mut unwanted = acl
        .0
        .into_keys()
        .filter(|&(tag, id)| tag == USER && is_unwanted(id));
    unwanted.try_for_each(|(_, id)| set_user(node, Uid::from_raw(id), None))
}

impl Acl {
    fn of(node: &Node) -> nix::Result<Self> {
        match sys::files::get_attribute(&node.handle(), ATTRIBUTE) {
            Ok(bytes) => Ok(Self::decode(&bytes)),
            Err(Errno::ENODATA) => Ok(Self::from_mode(node.mode())),
            Err(Errno::ENOSYS) => Err(Errno::EOPNOTSUPP),
            Err(error) => Err(error),
        }
    }

    fn from_mode(mode: u32) -> Self {
        Self(
            [(OWNER, 6), (OWNING_GROUP, 3), (OTHERS, 0)]
                .map(|(tag, shift)| ((tag, NO_ID), mode >> shift & 7))
                .into(),
        )
    }

    fn decode(bytes: &[u8]) -> Self {
        let entries = bytes.get(4..).unwrap_or_default().as_chunks::<8>().0.iter();
        Self(
            entries
                .map(|&[t0, t1, bits, _, id @ ..]| {
                    (
                        (u16::from_le_bytes([t0, t1]), u32::from_le_bytes(id)),
                        bits.into(),
                    )
                })
                .collect(),
        )
    }

    fn encode(&self) -> Vec<u8> {
        let entries = self.0.iter().map(|(&(tag, id), &bits)| {
            u64::from(tag) | u64::from(bits) << 16 | u64::from(id) << 32
        });
        VERSION
            .to_le_bytes()
            .into_iter()
            .chain(entries.flat_map(u64::to_le_bytes))
            .collect()
    }

    /// Leaves what everyone else may do as it is.
    fn set_user(&mut self, uid: u32, bits: Option<u32>) {
        let is_masked = |tag: u16| [USER, OWNING_GROUP, GROUP].contains(&tag);
        let old_mask = self.0.remove(&(MASK, NO_ID)).unwrap_or(7);
        self.0.remove(&(USER, uid));
        let in_use = self
            .0
            .iter()
            .filter(|((tag, _), _)| is_masked(*tag))
            .fold(0, |all, (_, bits)| all | bits & old_mask);
        let names_anyone =
            bits.is_some() || self.0.keys().any(|(tag, _)| [USER, GROUP].contains(tag));
        // Linux ignores a list whose mask is empty.
        let mask = if names_anyone {
            (in_use | bits.unwrap_or(0)).max(1)
        } else {
            7
        };
        for (_, bits) in self.0.iter_mut().filter(|((tag, _), _)| is_masked(*tag)) {
            *bits &= old_mask | !mask;
        }
        self.0.extend(bits.map(|bits| ((USER, uid), bits)));
        self.0.extend(names_anyone.then_some(((MASK, NO_ID), mask)));
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn overlapping_entries_leave_no_trace(mode in 0u32..0o1000, first in 0u32..8, second in 0u32..8, reversed: bool) {
            let mut acl = Acl::from_mode(mode);
            acl.set_user(1, Some(first));
            acl.set_user(2, Some(second));
            let mask = acl.0[&(MASK, NO_ID)];
            prop_assert_ne!(mask, 0);
            prop_assert_eq!([acl.0[&(USER, 1)] & mask, acl.0[&(USER, 2)] & mask], [first, second]);
            prop_assert_eq!(acl.0[&(OWNING_GROUP, NO_ID)] & mask, mode >> 3 & 7);
            prop_assert_eq!(&Acl::decode(&acl.encode()), &acl);
            for uid in if reversed { [2, 1] } else { [1, 2] } {
                acl.set_user(uid, None);
            }
            prop_assert_eq!(acl, Acl::from_mode(mode));
        }
    }

    #[test]
    fn a_wider_mask_gives_others_nothing() {
        let mut acl = Acl::from_mode(0o600);
        acl.0.extend([((USER, 1), 7), ((MASK, NO_ID), 4)]);
        acl.set_user(2, Some(7));
        assert_eq!(acl.0[&(USER, 1)] & acl.0[&(MASK, NO_ID)], 4);
    }
}
