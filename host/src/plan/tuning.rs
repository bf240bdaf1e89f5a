//! Overrides of the planners' choices, for tests and tuning sweeps. docs/tuning.md says what each key means.

use super::Capabilities;
use crate::{Error, Result};
use kernels_gpu::entry::Accuracy;
use kernels_gpu::qr::blocked::update;
use std::fmt::Display;
use std::str::FromStr;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum QrMethod {
    Chip,
    Tsqr,
    Strips,
    Wave,
    Wide,
    Blocked,
}

/// In the order of the matrices that they are for, smallest first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Hash)]
pub enum CholeskyMethod {
    Tiny,
    Crews,
    Resident,
    Wavefront,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum TriangularMethod {
    Tiny,
    Resident,
    Few,
    Many,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum ProductMethod {
    Threads,
    Thin,
    Real,
    Warps,
    Warpgroups,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum PivotingMethod {
    Chip,
    Gram,
    Steps,
}

/// Declares [`Tuning`]. A row gives a key, its field, and the call that parses its value, less that first argument.
macro_rules! keys {
    ($($key:literal => $field:ident: $type:ty = $parse:ident($($argument:expr),*);)*) => {
        /// Settings written as `key=value,key=value`. They change how a result is computed, never what it means.
        #[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
        pub struct Tuning {
            $(pub(crate) $field: Option<$type>,)*
        }

        impl Tuning {
            /// These settings, with `others` added or put in their place.
            pub fn and(self, others: Tuning) -> Tuning {
                Tuning { $($field: others.$field.or(self.$field),)* }
            }

            fn set(&mut self, key: &str, text: &str) -> Result<(), String> {
                let refusal = |allowed| format!("{key} cannot be `{text}`: it takes {allowed}");
                match key {
                    $($key => self.$field = Some($parse(text $(, $argument)*).map_err(refusal)?),)*
                    _ => return Err(format!("`{key}` is no tuning key: the keys are {}", [$($key),*].join(", "))),
                }
                Ok(())
            }
        }
    };
}

keys! {
    "arch" => architecture: u32 = one_of(&[("80", 80), ("90", 90)]);
    "shared" => shared_bytes: usize = at_least(99 * 1024);
    "cluster" => largest_cluster: usize = at_least(1);
    "f64" => fast_f64: bool = one_of(&[("fast", true), ("slow", false)]);
    "memory" => memory_bytes: usize = at_least(0);
    "graph" => graph: bool = truth();
    "overlap" => overlap: bool = truth();
    "seed" => seed: u64 = at_least(0);
    "expect" => expected_kernel: String = part_of_a_name("");

    "qr.method" => qr_method: QrMethod = one_of(&[
        ("chip", QrMethod::Chip), ("tsqr", QrMethod::Tsqr), ("wave", QrMethod::Wave), ("wide", QrMethod::Wide),
        ("strips", QrMethod::Strips), ("blocked", QrMethod::Blocked)
    ]);
    "chip.size" => chip_size: String = part_of_a_name("chip_");
    "qr.gram" => qr_gram: bool = truth();
    "qr.whole" => qr_whole: bool = truth();
    "chip.crews" => chip_crews: bool = truth();
    "qr.piece" => qr_piece_rows: usize = at_least(1);
    "qr.block" => qr_block_columns: usize = at_least(update::WIDTH as usize);
    "qr.ahead" => qr_ahead: bool = truth();
    "qr.wave" => qr_wave_rows: usize = at_least(0);
    "apply.plain" => apply_plain: bool = truth();
    "apply.blocks" => apply_blocks: usize = at_least(1);
    "qr.chunk" => qr_chunk_rows: usize = at_least(1);
    "multiply.method" => multiply_method: ProductMethod = one_of(&[
        ("threads", ProductMethod::Threads), ("thin", ProductMethod::Thin), ("real", ProductMethod::Real),
        ("warps", ProductMethod::Warps), ("warpgroups", ProductMethod::Warpgroups)
    ]);
    "multiply.rows" => multiply_rows: usize = one_of(&[("64", 64), ("128", 128)]);
    "multiply.parts" => multiply_parts: usize = at_least(1);
    "strips.size" => strips_size: String = part_of_a_name("qr_strips_");
    "strips.gram" => strips_gram: usize = at_least(16);
    "strips.cluster" => strips_cluster: usize = at_least(1);
    "strips.warps" => strips_warps: usize = at_least(1);
    "wave.cluster" => wave_cluster: usize = one_of(&[("1", 1), ("2", 2), ("4", 4), ("8", 8)]);
    "wave.split" => wave_split: Accuracy = one_of(&[("bf16", Accuracy::SplitBf16), ("f16", Accuracy::Full)]);
    "wave.gram" => wave_gram: bool = truth();
    "wave.growth" => wave_growth: usize = within(1, 999);
    "wave.unblocked" => wave_unblocked: bool = truth();
    "wave.peel" => wave_peel: bool = truth();
    "wave.beside" => wave_beside: bool = truth();

    "pivoted.method" => pivoted_method: PivotingMethod = one_of(&[
        ("chip", PivotingMethod::Chip), ("gram", PivotingMethod::Gram), ("steps", PivotingMethod::Steps)
    ]);
    "pivoted.cluster" => pivoted_cluster: usize = at_least(2);
    "pivoted.block" => pivoted_block: usize = at_least(6);
    "pivoted.reduce" => pivoted_reduce: bool = truth();
    "pivoted.spread" => pivoted_spread: bool = truth();

    "cholesky.method" => cholesky_method: CholeskyMethod = one_of(&[
        ("tiny", CholeskyMethod::Tiny), ("crews", CholeskyMethod::Crews), ("resident", CholeskyMethod::Resident),
        ("wavefront", CholeskyMethod::Wavefront)
    ]);
    "cholesky.group" => cholesky_group: u32 = at_least(1);
    "cholesky.wide" => cholesky_wide: bool = truth();
    "cholesky.crowded" => cholesky_crowded: bool = truth();
    "cholesky.matrices" => cholesky_matrices: usize = at_least(1);
    "cholesky.rough" => cholesky_rough: bool = truth();
    "cholesky.spread" => cholesky_spread: bool = truth();
    "cholesky.block" => cholesky_block: usize = at_least(1);

    "triangular.method" => triangular_method: TriangularMethod = one_of(&[
        ("resident", TriangularMethod::Resident), ("few", TriangularMethod::Few), ("many", TriangularMethod::Many)
    ]);
    "triangular.tiny" => triangular_tiny: bool = truth();
    "triangular.leaf" => triangular_leaf_rows: usize = at_least(1);
    "triangular.tile" => triangular_tile: usize = one_of(&[("32", 32), ("64", 64)]);
    "triangular.relay" => triangular_relay: bool = truth();
}

impl Tuning {
    /// `device`, narrowed by these settings.
    pub(crate) fn narrow(&self, device: Capabilities) -> Capabilities {
        let device = if self.architecture == Some(80) { device.portable() } else { device };
        Capabilities {
            largest_cluster: device.largest_cluster.min(self.largest_cluster.unwrap_or(usize::MAX)),
            shared_bytes: device.shared_bytes.min(self.shared_bytes.unwrap_or(usize::MAX)),
            fast_f64: device.fast_f64 && self.fast_f64.unwrap_or(true),
            ..device
        }
    }

    /// Whether no other QR method is forced.
    pub(crate) fn allows(&self, method: QrMethod) -> bool {
        self.qr_method.is_none_or(|forced| forced == method)
    }
}

impl FromStr for Tuning {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let mut tuning = Tuning::default();
        for pair in text.split_terminator(',') {
            let misshapen = || Error::Invalid(format!("the setting `{pair}` is not of the form key=value"));
            let (key, value) = pair.split_once('=').ok_or_else(misshapen)?;
            tuning.set(key, value).map_err(Error::Invalid)?;
        }
        Ok(tuning)
    }
}

/// A value, or else a description of those that are allowed.
type Parsed<V> = Result<V, String>;

fn one_of<V: Copy>(text: &str, choices: &[(&str, V)]) -> Parsed<V> {
    let names = || choices.iter().map(|(name, _)| *name).collect::<Vec<_>>().join(" or ");
    choices.iter().find(|(name, _)| *name == text).map(|(_, value)| *value).ok_or_else(names)
}

fn truth(text: &str) -> Parsed<bool> {
    one_of(text, &[("true", true), ("false", false)])
}

fn at_least<V: FromStr + PartialOrd + Display>(text: &str, least: V) -> Parsed<V> {
    text.parse().ok().filter(|value| *value >= least).ok_or_else(|| format!("a whole number from {least} up"))
}

fn within(text: &str, least: u32, most: u32) -> Parsed<usize> {
    let value = text.parse().ok().filter(|value| (least..=most).contains(value));
    value.map(|value| value as usize).ok_or_else(|| format!("a whole number from {least} to {most}"))
}

fn part_of_a_name(text: &str, prefix: &str) -> Parsed<String> {
    let mut names = kernels_gpu::all_kernels().into_iter().map(|kernel| kernel.name);
    let is_known = !text.is_empty() && names.any(|name| name.starts_with(prefix) && name.contains(text));
    is_known.then(|| text.to_owned()).ok_or_else(|| format!("a part of the name of a kernel {prefix}*"))
}
