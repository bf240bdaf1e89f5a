//! The steps that the commands on files share: read, compute, write, report.

use super::{Dtype, Options, Outcome, report};
use crate::tools::formats::{
    self, Numbers, Outputs, Reading, TableOptions, Written, dimensions, in_file, input_name, is_standard_stream,
};
use crate::tools::terminal::{Progress, note, print};
use crate::unstable::{Computed, Tag};
use crate::{Complex, Device, Element, Operation};
use anyhow::{Context, Result, ensure};
use ndarray::{ArrayD, ArrayViewD};
use serde_json::Value;
use std::cmp::Ordering::{Greater, Less};
use std::fmt::Debug;
use std::path::Path;

/// A type that files can hold and the library can compute in.
pub trait Storable: Element + Written {}

impl<T: Element + Written> Storable for T {}

/// A command on arrays, in whichever type they turn out to have.
pub trait FileCommand {
    /// The files to read, A first.
    fn inputs(&self) -> Vec<&Path>;

    /// The files to write.
    fn outputs(&self) -> Vec<&Path>;

    fn run<T: Storable>(&self, run: Run<T>) -> Result<Outcome>;

    /// The file among the outputs that holds integers.
    fn permutation(&self) -> Option<&Path> {
        None
    }
}

/// Reads the command's inputs, and runs it.
pub fn run(command: &impl FileCommand, table: &TableOptions, options: &Options) -> Result<Outcome> {
    let read = |path| Ok(tell(path, formats::read(path, table)?));
    run_on(command, options, || command.inputs().into_iter().map(read).collect())
}

/// Runs the command on what `read` gives. Mistakes that need no reading are found first.
pub fn run_on<K: FileCommand>(
    command: &K,
    options: &Options,
    read: impl FnOnce() -> Result<Vec<Numbers>>,
) -> Result<Outcome> {
    let paths = command.inputs();
    let names: Vec<_> = paths.iter().copied().map(input_name).collect();
    ensure!(paths.iter().filter(|path| is_standard_stream(path)).count() < 2, "only one input can be `-`");
    ensure!(
        !(options.json && command.outputs().into_iter().any(Outputs::is_standard_output)),
        "--json and an output cannot share standard output; name a file, or leave out --json"
    );
    Outputs::check(&command.outputs(), &paths, 1)?;
    let device = options.open_device()?;
    let inputs = read()?;
    let axes = inputs[0].shape().len();
    ensure!(axes >= 2, "{}: a matrix has two axes, and this array has {axes}", names[0].display());
    Outputs::check(&command.outputs(), &paths, count_matrices(inputs[0].shape()))?;

    let any = |test: fn(Tag) -> bool| inputs.iter().map(Numbers::element).any(test);
    let element = options.dtype.map_or_else(
        || match (any(Tag::is_complex), any(Tag::is_double)) {
            (false, false) => Tag::F32,
            (false, true) => Tag::F64,
            (true, false) => Tag::C64,
            (true, true) => Tag::C128,
        },
        Dtype::element,
    );
    for path in
        command.outputs().into_iter().filter(|&path| element.is_complex() && Some(path) != command.permutation())
    {
        in_file(Outputs::name(path), || formats::ensure_holds_complex(path))?;
    }
    let run = match element {
        Tag::F32 => run_in::<f32>,
        Tag::F64 => run_in::<f64>,
        Tag::C64 => run_in::<Complex<f32>>,
        Tag::C128 => run_in::<Complex<f64>>,
    };
    run(command, inputs, names, options, device)
}

fn run_in<T: Storable>(
    command: &impl FileCommand,
    inputs: Vec<Numbers>,
    names: Vec<&Path>,
    options: &Options,
    device: Device,
) -> Result<Outcome> {
    let settings = options.settings(device)?;
    let named = inputs.into_iter().zip(names.iter().cycle());
    let inputs = named.map(|(input, path)| in_file(path, || input.into_elements::<T>())).collect::<Result<_>>()?;
    command.run(Run { inputs, settings, options, device, names })
}

/// Passes on what a reader has to say.
pub fn tell<T>(path: &Path, reading: Reading<T>) -> T {
    reading.notes.iter().for_each(|line| note(format_args!("{}: {line}", input_name(path).display())));
    reading.contents
}

pub fn count_matrices(shape: &[usize]) -> usize {
    shape[..shape.len() - 2].iter().product()
}

/// A command's inputs, and where to compute on them.
pub struct Run<'a, T> {
    pub inputs: Vec<ArrayD<T>>,
    /// The device, the precision and the tuning, to which a command adds its own settings.
    pub settings: crate::Options,
    pub options: &'a Options,
    /// What messages call the input files.
    pub names: Vec<&'a Path>,
    device: Device,
}

/// What a command has to say, apart from its failures.
pub struct Findings {
    /// For `--json`.
    pub summary: Value,
    /// For people.
    pub lines: Vec<String>,
}

impl Findings {
    /// Adds a number for each matrix. People are told the range of a batch.
    pub fn add_each<V: Copy + PartialOrd + Debug>(&mut self, name: &str, values: &ArrayD<V>, json: fn(V) -> Value) {
        self.summary[name] = values.iter().copied().map(json).collect();
        let known = || values.iter().filter(|value| value.partial_cmp(value).is_some());
        let [least, most] =
            [Less, Greater].map(|way| known().reduce(|a, b| if b.partial_cmp(a) == Some(way) { b } else { a }));
        self.lines.extend(least.zip(most).map(|(least, most)| match least == most {
            true => format!("{name} {least:?}"),
            false => format!("{name} {least:?} to {most:?}"),
        }));
    }
}

/// An array for a file.
#[derive(Clone, Copy)]
pub enum Saved<'a, T> {
    Values(&'a ArrayD<T>),
    Indices(&'a ArrayD<i64>),
}

impl<T: Storable> Run<'_, T> {
    /// Applies `operation` to the inputs. Under `--explain` it prints the plan instead, and gives `None`.
    pub fn compute(&self, operation: Operation, settings: &crate::Options) -> Result<Option<Computed<T>>> {
        self.compute_on(operation, settings, &Vec::from_iter(self.inputs.iter().map(|input| input.view())))
    }

    /// The same for other arrays, which stand for the inputs.
    pub fn compute_on(
        &self,
        operation: Operation,
        settings: &crate::Options,
        inputs: &[ArrayViewD<T>],
    ) -> Result<Option<Computed<T>>> {
        let names = || self.names.iter().map(|path| path.display().to_string()).collect::<Vec<_>>().join(" and ");
        if self.options.explain {
            let shapes: Vec<&[usize]> = inputs.iter().map(|input| input.shape()).collect();
            let plan = settings.explain::<T>(operation, &shapes).with_context(names)?;
            if self.options.json {
                let mut summary = self.findings(&[]).summary;
                summary["plan"] = plan.lines().collect();
                print(summary)?;
            } else {
                print(plan.trim_end())?;
            }
            return Ok(None);
        }
        let matrices = count_matrices(inputs[0].shape());
        let progress = if matrices > 1 { Progress::new("computing", matrices) } else { Progress::clock("computing") };
        Ok(Some(settings.compute(operation, inputs, &|finished| progress.advance(finished)).with_context(names)?))
    }

    /// What every command reports.
    pub fn findings(&self, statuses: &[i32]) -> Findings {
        Findings {
            summary: report::summary(self.device, &T::DATA_TYPE.to_string(), self.inputs[0].shape(), statuses),
            lines: Vec::new(),
        }
    }

    /// Writes the results, and reports them. `why` words a positive status.
    pub fn finish(
        &self,
        results: &[(&Path, Saved<T>)],
        Findings { summary, lines }: Findings,
        statuses: &[i32],
        why: impl Fn(i32) -> String,
    ) -> Result<Outcome> {
        let (streams, files): (Vec<_>, Vec<_>) = results.iter().partition(|(path, _)| Outputs::is_stream(path));
        let mut outputs = Outputs::default();
        files.iter().chain(&streams).try_for_each(|&&(path, saved)| match saved {
            Saved::Values(array) => outputs.stage(path, array.view()),
            Saved::Indices(array) => outputs.stage(path, array.view()),
        })?;

        let wrote = |&(path, saved): &(&Path, Saved<T>)| {
            let (shape, held) = match saved {
                Saved::Values(array) => (array.shape(), T::DATA_TYPE.to_string()),
                Saved::Indices(array) => (array.shape(), "integers".to_owned()),
            };
            format!(
                "wrote {}: {}, {held}, computed on {}",
                Outputs::name(path).display(),
                dimensions(shape),
                self.device
            )
        };
        let mut lines = results.iter().map(wrote).chain(lines);
        let outcome = report::failures(statuses, why);
        outputs.commit_and(|| {
            if self.options.json {
                print(summary)
            } else if streams.iter().any(|(path, _)| Outputs::is_standard_output(path)) {
                lines.for_each(note);
                Ok(())
            } else {
                lines.try_for_each(print)
            }
        })?;
        Ok(outcome)
    }
}
