//! Unwinds a stopped thread and names its frames. This reads the student's binaries, so it runs in the sandbox.

use std::collections::HashMap;
use std::fs::File;
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use addr2line::Loader;
use framehop::{
    CacheNative, ExplicitModuleSectionInfo, MayAllocateDuringUnwind, Module, UnwindRegsNative,
    Unwinder, UnwinderNative,
};
use object::{Object, ObjectSection, ObjectSegment, ReadCache};

use super::frames::{Frame, fold};
use crate::process::trace::Registers;

/// A stack of 8M holds half as many.
const MOST_CALLS: usize = 1 << 20;
const MOST_FRAMES: usize = 100;
const PAGE: u64 = 4096;

pub struct Mapping {
    pub range: Range<u64>,
    /// Such as `r-xp`.
    pub permissions: String,
    offset: u64,
    path: PathBuf,
}

/// The code of one file, where a process has it.
struct Image {
    range: Range<u64>,
    /// What has been added to the file's own addresses.
    bias: u64,
    is_local: bool,
    names: Option<Loader>,
}

/// The memory of one process.
pub struct Space {
    memory: File,
    images: Vec<Image>,
    unwinder: UnwinderNative<Vec<u8>, MayAllocateDuringUnwind>,
}

pub fn mappings(tid: i32) -> Vec<Mapping> {
    let parse = |line: &str| {
        let number = |text| u64::from_str_radix(text, 16).ok();
        let mut fields = line.splitn(6, ' ');
        let (start, end) = fields.next()?.split_once('-')?;
        Some(Mapping {
            range: number(start)?..number(end)?,
            permissions: fields.next()?.into(),
            offset: number(fields.next()?)?,
            path: fields.nth(2).unwrap_or_default().trim_start().into(),
        })
    };
    let bytes = std::fs::read(format!("/proc/{tid}/maps")).unwrap_or_default();
    String::from_utf8_lossy(&bytes)
        .lines()
        .filter_map(parse)
        .collect()
}

impl Space {
    /// `None` if the process has no code from `dir` or from a temporary folder, where a test may have compiled it.
    pub fn open(tid: i32, mappings: &[Mapping], dir: &Path) -> Option<Self> {
        let is_local = |it: &Mapping| {
            it.path.starts_with(dir)
                || it.path.starts_with("/tmp")
                || it.path.starts_with(std::env::temp_dir())
        };
        let code = || mappings.iter().filter(|it| it.permissions.contains('x'));
        code().find(|it| is_local(it))?;
        let mut space = Self {
            memory: File::open(format!("/proc/{tid}/mem")).ok()?,
            images: Vec::new(),
            unwinder: UnwinderNative::new(),
        };
        for mapping in code().filter(|it| it.path.is_absolute()) {
            if let Some(module) = module(mapping) {
                space.images.push(Image {
                    range: mapping.range.clone(),
                    bias: module.base_avma(),
                    is_local: is_local(mapping),
                    names: Loader::new(&mapping.path).ok(),
                });
                space.unwinder.add_module(module);
            }
        }
        Some(space)
    }

    pub fn frames(&self, mut registers: Registers) -> Vec<Frame> {
        let mut pages = HashMap::<u64, Option<Vec<u8>>>::new();
        let mut read = |address: u64| {
            let page = pages.entry(address / PAGE).or_insert_with(|| {
                let mut bytes = vec![0; PAGE as usize];
                let read = self.memory.read_exact_at(&mut bytes, address / PAGE * PAGE);
                read.ok().map(|()| bytes)
            });
            let word = page
                .as_ref()
                .and_then(|it| it[(address % PAGE) as usize..].first_chunk());
            word.map(|word| u64::from_ne_bytes(*word)).ok_or(())
        };
        // A call through a bad pointer has made no frame yet, so start in its caller.
        if read(registers.instruction & !7).is_err() {
            let caller = registers.link.or_else(|| read(registers.stack).ok());
            registers.instruction = caller.unwrap_or_default().saturating_sub(1);
            registers.stack += if registers.link.is_none() { 8 } else { 0 };
        }
        let mut cache = CacheNative::<MayAllocateDuringUnwind>::new();
        let mut calls = self.unwinder.iter_frames(
            registers.instruction,
            native(registers),
            &mut cache,
            &mut read,
        );
        let addresses = std::iter::from_fn(|| Some(calls.next().ok()??.address_for_lookup()));
        fold(addresses.take(MOST_CALLS))
            .into_iter()
            .flat_map(|(address, repeats)| self.name(address, repeats))
            .take(MOST_FRAMES)
            .collect()
    }

    /// Several frames, where functions were inlined.
    fn name(&self, address: u64, repeats: usize) -> Vec<Frame> {
        let image = self.images.iter().find(|it| it.range.contains(&address));
        let Some((image, names)) = image.and_then(|it| Some((it, it.names.as_ref()?))) else {
            return Vec::new();
        };
        let address = address.wrapping_sub(image.bias);
        let symbol = names.find_symbol(address).unwrap_or_default();
        let plain = Frame {
            function: short_name(&addr2line::demangle_auto(symbol.into(), None)),
            is_local: image.is_local,
            repeats,
            ..Frame::default()
        };
        let mut frames = Vec::new();
        if image.is_local
            && let Ok(mut found) = names.find_frames(address)
        {
            while let Ok(Some(frame)) = found.next() {
                let name = frame
                    .function
                    .and_then(|it| Some(short_name(&it.demangle().ok()?)));
                frames.push(Frame {
                    function: name.unwrap_or_else(|| plain.function.clone()),
                    file: frame
                        .location
                        .as_ref()
                        .and_then(|it| it.file)
                        .map(Into::into),
                    line: frame.location.and_then(|it| it.line),
                    ..plain
                });
            }
        }
        if frames.is_empty() {
            vec![plain]
        } else {
            frames
        }
    }
}

/// Without the parameters of C++, and the suffix of a compiler's copy, as in `insert.cold`.
fn short_name(name: &str) -> String {
    let name = name.replace("(anonymous namespace)::", "");
    let mut depth = 0;
    let end = name.char_indices().find(|&(at, c)| {
        depth += i32::from("<{".contains(c)) - i32::from(">}".contains(c));
        depth <= 0 && "(.".contains(c) && !name[..at].ends_with("operator")
    });
    name[..end.map_or(name.len(), |(at, _)| at)]
        .chars()
        .take(200)
        .collect()
}

fn module(mapping: &Mapping) -> Option<Module<Vec<u8>>> {
    let cache = ReadCache::new(File::open(&mapping.path).ok()?);
    let file = object::File::parse(&cache).ok()?;
    // A linker may put the end of one segment and the start of the next in the same page.
    let text = file.section_by_name(".text")?.address();
    let segment = file
        .segments()
        .find(|it| text.wrapping_sub(it.address()) < it.size())?;
    let bias = (mapping.range.start.wrapping_sub(mapping.offset))
        .wrapping_sub(segment.address().wrapping_sub(segment.file_range().0));
    let range = |name| {
        file.section_by_name(name)
            .map(|it| it.address()..it.address().saturating_add(it.size()))
    };
    let data = |name| Some(file.section_by_name(name)?.data().ok()?.to_vec());
    let sections = ExplicitModuleSectionInfo {
        text_svma: range(".text"),
        got_svma: range(".got"),
        eh_frame_svma: range(".eh_frame"),
        eh_frame: data(".eh_frame"),
        eh_frame_hdr_svma: range(".eh_frame_hdr"),
        eh_frame_hdr: data(".eh_frame_hdr"),
        debug_frame: data(".debug_frame"),
        ..Default::default()
    };
    Some(Module::new(
        String::new(),
        mapping.range.clone(),
        bias,
        sections,
    ))
}

#[cfg(target_arch = "x86_64")]
fn native(registers: Registers) -> UnwindRegsNative {
    UnwindRegsNative::new(registers.instruction, registers.stack, registers.frame)
}

#[cfg(target_arch = "aarch64")]
fn native(registers: Registers) -> UnwindRegsNative {
    // Addresses have 48 bits, and a signed pointer has its signature in the rest.
    let mask = framehop::aarch64::PtrAuthMask(u64::MAX >> 16);
    let link = registers.link.unwrap_or_default();
    UnwindRegsNative::new_with_ptr_auth_mask(mask, link, registers.stack, registers.frame)
}
