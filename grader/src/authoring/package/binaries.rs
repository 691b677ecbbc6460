//! The platforms run x86-64 Linux with any C library, so only static x86-64 binaries are packaged.

use std::fs;
use std::path::Path;

use super::OURS;
use crate::authoring::tree::Tree;
use crate::support::error::{Context, Error, Result};

const EM_X86_64: u64 = 62;
const EM_AARCH64: u64 = 183;
const PT_INTERP: u64 = 3;

pub fn add(folder: &Path, tree: &mut Tree) -> Result<()> {
    for name in ["grader", "runner"] {
        let path = folder.join(name);
        let file = fs::read(&path).or_fault(format_args!("cannot read {}", path.display()))?;
        if let Err(problem) = check(&file) {
            return Err(Error::Fault(format!(
                "{} {problem}, so it would not start on the platform. Install grader from the x86-64 wheel, or give \
                 --binaries the dist folder of the x86-64 release archive, or of scripts/build on x86-64 Linux",
                path.display()
            )));
        }
        tree.bytes(Path::new(OURS).join(name), file, true);
    }
    Ok(())
}

fn check(file: &[u8]) -> Result<(), &'static str> {
    let number = |offset: u64, size: usize| {
        let bytes = usize::try_from(offset)
            .ok()
            .and_then(|offset| file.get(offset..)?.get(..size));
        Ok::<_, &str>(
            bytes
                .ok_or("is cut short")?
                .iter()
                .rfold(0, |sum, &byte| sum << 8 | u64::from(byte)),
        )
    };
    if !file.starts_with(b"\x7fELF") {
        return Err("is not a Linux binary");
    }
    match number(18, 2)? {
        EM_X86_64 if file[4..6] == [2, 1] => {}
        EM_AARCH64 => return Err("is for the aarch64 architecture, not x86-64"),
        _ => return Err("is for another architecture than x86-64"),
    }
    let (table, entry_size, entries) = (number(32, 8)?, number(54, 2)?, number(56, 2)?);
    for entry in (0..entries).map(|index| table.saturating_add(index * entry_size)) {
        if number(entry, 4)? == PT_INTERP {
            return Err("is linked dynamically, not statically");
        }
        let (start, size) = (number(entry + 8, 8)?, number(entry + 32, 8)?);
        number(start.saturating_add(size), 0)?;
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    /// A header, and one segment that covers the file.
    fn elf(machine: u64, segment: u64) -> Vec<u8> {
        let mut file = [b"\x7fELF\x02\x01".as_slice(), &[0; 194]].concat();
        for (offset, byte) in [
            (18, machine),
            (32, 64),
            (54, 56),
            (56, 1),
            (64, segment),
            (96, 200),
        ] {
            file[offset] = byte as u8;
        }
        file
    }

    #[test]
    fn takes_only_whole_static_x86_64_files() {
        assert_eq!(check(&elf(EM_X86_64, 1)), Ok(()));
        for (file, word) in [
            (elf(EM_X86_64, PT_INTERP), "dynamically"),
            (elf(EM_AARCH64, 1), "aarch64"),
            (elf(EM_X86_64, 1)[..199].to_vec(), "cut short"),
            (b"#!/bin/sh\n".to_vec(), "not a Linux binary"),
        ] {
            assert!(check(&file).unwrap_err().contains(word), "{word}");
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn survives_any_damage(changes in prop::collection::vec((0..120usize, any::<u8>()), 0..40), length in 0..200usize) {
            let mut file = elf(EM_X86_64, 1);
            changes.into_iter().for_each(|(offset, byte)| file[offset] = byte);
            let _ = (check(&file), check(&file[..length]));
        }
    }
}
