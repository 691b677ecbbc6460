//! What a run keeps outside its processes: files, which count towards `--max-disk`, and whatever of that kind lives in
//! memory, which counts towards `--memory`.

mod open;
mod place;

use std::collections::BTreeSet;
use std::time::Instant;

use self::open::OpenFiles;
use self::place::{Place, Tally, Urgency};
use super::broker::Broker;
use crate::confine::identity::with_file_rights;
use crate::host::account::Kind;
use crate::node::NodeId;
use crate::objects::{self, Maker, Object};
use crate::plan::{Plan, Situation};
use crate::procfs::{Mapped, Process};
use crate::sys::ipc;

/// `--max-disk` allows one new file for each this many bytes, and `SPARE_FILES` more.
const BYTES_PER_FILE: u64 = 4096;
const SPARE_FILES: u64 = 1000;
/// About what the kernel keeps for a file in memory, even an empty one.
const MEMORY_PER_FILE: u64 = 1024;

/// How a run passed `--max-disk`.
#[derive(Clone, Copy)]
pub enum Excess {
    Bytes,
    /// It made more than this many.
    Files(u64),
}

/// Memory that is held outside the processes, though they may map it too.
#[derive(Default)]
pub struct Held {
    pub bytes: u64,
    things: BTreeSet<Mapped>,
    /// File systems that are counted whole.
    devices: Vec<u64>,
}

impl Held {
    pub fn includes(&self, mapped: Mapped) -> bool {
        self.things.contains(&mapped)
            || matches!(mapped, Mapped::File((device, _)) if self.devices.contains(&device))
    }
}

pub struct Storage<'a> {
    situation: &'a Situation<'a>,
    places: Vec<Place>,
    open: OpenFiles,
    /// Tells the run's System V objects, where it has a uid of its own to tell them by.
    maker: Option<Maker>,
    pub excess: Option<Excess>,
}

impl<'a> Storage<'a> {
    /// Measures what is there before the command starts. `stdin` is the caller's, and never counts.
    pub fn new(situation: &'a Situation, plan: &Plan, stdin: NodeId) -> nix::Result<Self> {
        let Situation {
            request, identity, ..
        } = situation;
        let (limits_memory, limits_disk) =
            (request.memory.0.is_some(), request.max_disk.0.is_some());
        let mut places = if limits_memory || limits_disk {
            Place::all(situation, plan)?
        } else {
            Vec::new()
        };
        places.retain(|place| limits_disk || place.is_memory);
        places.iter_mut().for_each(Place::take_baseline);
        let has_uid = limits_memory && identity.kind != Kind::Caller;
        let maker = has_uid.then(|| Maker::new(identity.uid, identity.kind));
        Ok(Self {
            situation,
            places,
            open: OpenFiles::new(stdin),
            maker,
            excess: None,
        })
    }

    /// Large trees are walked only now and then, unless the answer must be `exact`.
    pub fn sample(
        &mut self,
        processes: &[Process],
        broker: Option<&Broker>,
        exact: bool,
        deadline: Option<Instant>,
    ) -> Held {
        let Situation {
            request, identity, ..
        } = self.situation;
        if request.memory.0.is_none() && request.max_disk.0.is_none() {
            return Held::default();
        }
        with_file_rights(identity, || self.open.look(processes, deadline));
        let devices: Vec<u64> = self.places.iter().filter_map(Place::whole_device).collect();
        self.open
            .unlinked
            .retain(|(device, _), _| !devices.contains(device));

        let at_most = self
            .places
            .iter()
            .map(Place::likely_size)
            .fold(Tally::default(), Tally::plus);
        let in_memory = self
            .places
            .iter()
            .filter(|place| place.is_memory)
            .map(|place| place.likely_size().bytes);
        let could_fill_memory =
            in_memory.sum::<u64>() + processes.iter().map(|it| it.resident).sum::<u64>();
        let is_near = self.excess_at(at_most).is_some()
            || request
                .memory
                .0
                .is_some_and(|limit| could_fill_memory > limit);
        for place in &mut self.places {
            let urgency = match is_near {
                _ if exact && (place.is_memory || processes.is_empty()) => Urgency::Now,
                true => Urgency::Soon,
                false => Urgency::Sometime,
            };
            place.measure(urgency, &self.open);
        }
        if self.excess_at(self.size()).is_some() {
            // An old figure for one place must not be added to a new one for another.
            self.places
                .iter_mut()
                .for_each(|place| place.measure(Urgency::Now, &self.open));
            self.excess = self.excess.or(self.excess_at(self.size()));
        }
        if request.memory.0.is_some() {
            self.held(processes, broker, devices)
        } else {
            Held::default()
        }
    }

    fn size(&self) -> Tally {
        self.places
            .iter()
            .map(|place| place.size)
            .fold(Tally::default(), Tally::plus)
    }

    /// Whether places of this size, with the files that are open and unlinked, have grown past `--max-disk`.
    fn excess_at(&self, size: Tally) -> Option<Excess> {
        let unlinked = self.open.unlinked.values().filter(|file| file.had_name);
        let size = unlinked
            .map(|file| Tally {
                bytes: file.bytes,
                files: 1,
            })
            .fold(size, Tally::plus);
        let growth = size.minus(
            self.places
                .iter()
                .map(|place| place.baseline)
                .fold(Tally::default(), Tally::plus),
        );
        let limit = self.situation.request.max_disk.0?;
        let most_files = limit / BYTES_PER_FILE + SPARE_FILES;
        (growth.bytes > limit)
            .then_some(Excess::Bytes)
            .or((growth.files > most_files).then_some(Excess::Files(most_files)))
    }

    fn held(&self, processes: &[Process], broker: Option<&Broker>, devices: Vec<u64>) -> Held {
        let mut held = Held {
            devices,
            ..Held::default()
        };
        for place in self.places.iter().filter(|place| place.is_memory) {
            let growth = place.size.minus(place.baseline);
            held.bytes += growth.bytes + growth.files * MEMORY_PER_FILE;
            held.things
                .extend(place.files.iter().copied().map(Mapped::File));
        }
        for (id, file) in self.open.unlinked.iter().filter(|(_, file)| file.is_memory) {
            held.bytes += if held.things.insert(Mapped::File(*id)) {
                file.bytes
            } else {
                0
            };
        }
        let is_runs = |object: &Object| {
            self.situation.has_own_ipc()
                || broker.is_some_and(|broker| broker.has_made(object))
                || self
                    .maker
                    .as_ref()
                    .is_some_and(|maker| maker.has_made(object, processes))
        };
        for object in objects::all().into_iter().filter(is_runs) {
            held.bytes += object.bytes;
            held.things
                .extend((object.kind == ipc::Kind::Memory).then_some(Mapped::Segment(object.id)));
        }
        held
    }
}
