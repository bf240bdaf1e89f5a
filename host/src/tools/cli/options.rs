//! The options that every command takes.

use crate::tools::terminal::note;
use crate::unstable::{Tag, Tuning};
use crate::{Device, Error, Precision};
use anyhow::{Result, anyhow, bail};
use clap::builder::{PossibleValuesParser, TypedValueParser};

/// The type to compute in.
#[derive(Clone, Copy, Debug, PartialEq, clap::ValueEnum)]
pub enum Dtype {
    F32,
    F64,
    Complex64,
    Complex128,
}

impl Dtype {
    pub fn element(self) -> Tag {
        match self {
            Dtype::F32 => Tag::F32,
            Dtype::F64 => Tag::F64,
            Dtype::Complex64 => Tag::C64,
            Dtype::Complex128 => Tag::C128,
        }
    }
}

#[derive(clap::Args)]
#[command(next_help_heading = "Options of every command")]
pub struct Options {
    /// auto (a GPU if there is one, else cpu), cuda[:N], cpu, or emulator (the GPU kernels, run on the CPU)
    #[arg(long, global = true, default_value = "auto")]
    device: String,
    /// The accuracy of f32 and complex64 products on a GPU [default: full; split-bf16 for --n and for the QR jobs of bench]
    #[arg(long, global = true, value_parser = precisions())]
    pub precision: Option<Precision>,
    /// The type to compute in [default: that of a .npy file; f64 or complex128 for text; f32 for generated input]
    #[arg(long, global = true)]
    pub dtype: Option<Dtype>,
    /// Print JSON alone on standard output
    #[arg(long, global = true)]
    pub json: bool,
    /// Print the plan of kernel launches instead of running it
    #[arg(long, global = true)]
    pub explain: bool,
    /// Overrides of the planners' choices, as key=value,key=value. `bench` runs once for each.
    #[arg(long, global = true, hide = true)]
    pub tune: Vec<Tuning>,
}

fn precisions() -> impl TypedValueParser<Value = Precision> {
    PossibleValuesParser::new(["split-bf16", "full", "tf32"]).map(|name| match name.as_str() {
        "split-bf16" => Precision::SplitBf16,
        "tf32" => Precision::Tf32,
        _ => Precision::Full,
    })
}

impl Options {
    /// The device that `--device` names. Standard error says which one `auto` chose, and why if that is no GPU.
    pub fn open_device(&self) -> Result<Device> {
        let device: Device = self.device.parse().map_err(|error| match error {
            Error::Unavailable(reason) => anyhow!("{reason}; --device cpu needs no GPU"),
            other => anyhow!("--device: {other}"),
        })?;
        if self.device == "auto" {
            match Device::cuda(0) {
                Err(reason) if !device.is_gpu() => note(format_args!("using the cpu: {reason}")),
                _ => note(format_args!("using {device}: {}", device.name())),
            }
        }
        Ok(device)
    }

    /// Whether `--dtype` is absent or real.
    pub fn is_real(&self) -> bool {
        self.dtype.is_none_or(|dtype| !dtype.element().is_complex())
    }

    /// The overrides of a command that runs once.
    pub fn tuning(&self) -> Result<Tuning> {
        match &self.tune[..] {
            [] => Ok(Tuning::default()),
            [tuning] => Ok(tuning.clone()),
            _ => bail!("only `bench` takes --tune more than once; join the settings with commas"),
        }
    }

    /// The library's options for this command line.
    pub fn settings(&self, device: Device) -> Result<crate::Options> {
        Ok(crate::Options::new()
            .device(device)
            .precision(self.precision.unwrap_or(Precision::Full))
            .tuning(self.tuning()?))
    }
}
