//! `runner`'s options, as assignments, scripts, class tasks and autograd all take them.

use std::path::PathBuf;

use runner::{Net, Request, Size, Time};
use serde::de::Error as _;
use serde::{Deserialize, Deserializer, Serialize};

/// Defines a struct with a key for each limit after its own fields, and a method `limits` that collects those keys.
/// (`#[serde(flatten)]` would do, but YAML's errors then lose their line.)
///
/// **A new limit is one entry in this list**, named like its field of `Request`. It must not be serialized while it
/// is unset, because a class's stored results are valid only for as long as its options serialize alike.
macro_rules! with_limits {
    ($($item:tt)*) => {
        $crate::model::options::define! {
            [
                /// The CPU time that all its processes may use together. Default: no limit.
                cpu: runner::Time,
                /// The memory that all its processes may use together. Default: nearly all that the machine has.
                #[serde(default, deserialize_with = "crate::model::options::memory")]
                memory: runner::Size,
                /// How much it may print, counted separately for output and error output. Default: `8M`.
                #[serde(alias = "max-output")]
                max_output: runner::Size,
                /// How many processes and threads it may have at once. Default: 512.
                #[serde(alias = "max-processes")]
                max_processes: $crate::model::options::Count,
                /// The size of the largest file that it may write. Default: `1G`.
                #[serde(alias = "max-file-size")]
                max_file_size: runner::Size,
                /// How much disk space it may add in all. Default: nearly all the free space.
                #[serde(alias = "max-disk", default, deserialize_with = "crate::model::options::disk")]
                #[serde(skip_serializing_if = "Option::is_none")]
                max_disk: runner::Size,
                /// The size of the stack that it starts with. Default: `8M`.
                #[serde(default, deserialize_with = "crate::model::options::stack")]
                #[serde(skip_serializing_if = "Option::is_none")]
                stack: runner::Size,
            ]
            $($item)*
        }
    };
}

macro_rules! define {
    ([$($(#[$about:meta])* $key:ident: $kind:ty,)*] Limits) => {
        /// What a command may use. What is left out keeps the value that it would otherwise have.
        #[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
        pub struct Limits {
            $($(#[$about])* pub $key: Option<$kind>,)*
        }

        impl Limits {
            pub const KEYS: &[&str] = &[$(stringify!($key)),*];

            fn apply(&self, request: &mut Request) {
                $(request.$key = self.$key.map_or(request.$key, Into::into);)*
            }
        }
    };
    ([$($(#[$about:meta])* $key:ident: $kind:ty,)*] $(#[$own:meta])* pub struct $name:ident { $($fields:tt)* }) => {
        $(#[$own])*
        pub struct $name {
            $($fields)*
            $($(#[$about])* pub $key: Option<$kind>,)*
        }

        impl $name {
            pub fn limits(&self) -> $crate::model::options::Limits {
                $crate::model::options::Limits { $($key: self.$key),* }
            }
        }
    };
}

pub(crate) use {define, with_limits};

with_limits!(Limits);

/// All that staff can say about one run. The order of the fields is part of a class's stored state.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct RunOptions {
    pub timeout: Option<Time>,
    #[serde(flatten)]
    pub limits: Limits,
    pub hide: Vec<PathBuf>,
    pub ro: Vec<PathBuf>,
    pub rw: Vec<PathBuf>,
    /// `NAME=VALUE` to set, or `NAME` to pass on.
    pub env: Vec<String>,
    pub user: Option<String>,
    pub net: Option<Net>,
    pub mpi: Option<bool>,
    pub gpu: Option<bool>,
    pub tty: Option<bool>,
    /// Its input is typed at a terminal, line by line.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub typed: bool,
    /// Its records were made before the locale and the time zone were fixed.
    #[serde(skip)]
    pub keeps_callers_locale: bool,
}

impl RunOptions {
    /// Lists are added to, and the other options that are set replace the request's.
    pub fn apply(&self, request: &mut Request) {
        request.timeout = self.timeout.unwrap_or(request.timeout);
        self.limits.apply(request);
        request.hide.extend_from_slice(&self.hide);
        request.ro.extend_from_slice(&self.ro);
        request.rw.extend_from_slice(&self.rw);
        request.env.extend(self.env.iter().map(Into::into));
        request.user = self.user.clone().or(request.user.take());
        request.net = self.net.unwrap_or(request.net);
        request.mpi = self.mpi.unwrap_or(request.mpi);
        request.gpu = self.gpu.unwrap_or(request.gpu);
        request.tty = self.tty.unwrap_or(request.tty);
        request.typed |= self.typed;
    }

    /// Only what it takes to find the same tools.
    pub fn access(&self) -> Self {
        Self {
            env: self.env.clone(),
            ro: self.ro.clone(),
            ..Self::default()
        }
    }
}

/// A number of processes, from 1 to 4000000.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(try_from = "u32")]
pub struct Count(#[schemars(range(min = 1, max = 4_000_000))] u32);

impl TryFrom<u32> for Count {
    type Error = &'static str;

    fn try_from(count: u32) -> Result<Self, Self::Error> {
        (1..=4_000_000)
            .contains(&count)
            .then_some(Self(count))
            .ok_or("max_processes must be from 1 to 4000000")
    }
}

impl From<Count> for u32 {
    fn from(Count(count): Count) -> Self {
        count
    }
}

fn checked<'de, D: Deserializer<'de>>(
    written: D,
    check: fn(Size) -> Result<Size, String>,
) -> Result<Option<Size>, D::Error> {
    Option::deserialize(written)?
        .map(check)
        .transpose()
        .map_err(D::Error::custom)
}

pub fn memory<'de, D: Deserializer<'de>>(written: D) -> Result<Option<Size>, D::Error> {
    checked(written, Size::as_memory_limit)
}

pub fn disk<'de, D: Deserializer<'de>>(written: D) -> Result<Option<Size>, D::Error> {
    checked(written, Size::as_disk_limit)
}

pub fn stack<'de, D: Deserializer<'de>>(written: D) -> Result<Option<Size>, D::Error> {
    checked(written, Size::as_stack_size)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn options_serialize_as_version_1_of_the_class_state_did() {
        let stored = r#"{"timeout":"600s","cpu":null,"memory":"1G","max_output":null,"max_processes":9,"max_file_size":null,"hide":[],"ro":["/a"],"rw":[],"env":[],"user":null,"net":null,"mpi":true,"gpu":null,"tty":null}"#;
        assert_eq!(
            serde_json::to_string(&serde_json::from_str::<RunOptions>(stored).unwrap()).unwrap(),
            stored
        );
    }
}
