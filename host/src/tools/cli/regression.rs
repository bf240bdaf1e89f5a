//! `trifactor lstsq TABLE --target`: a linear regression from one table, with its coefficients named.

use super::files::{self, FileCommand, Findings, Run, Storable};
use super::statistics::Sample;
use super::{Options, Outcome, lstsq};
use crate::tools::formats::{self, Model, Numbers, Regression, TableOptions, ensure_room};
use crate::tools::terminal::note;
use anyhow::{Result, ensure};
use ndarray::{Array2, s};
use serde_json::Value;
use std::cell::OnceCell;
use std::path::Path;

const INTERCEPT: &str = "intercept";

struct Fit<'a> {
    arguments: &'a lstsq::Arguments,
    /// The name of each coefficient, known once the table is read.
    names: OnceCell<Vec<String>>,
}

pub fn run(arguments: &lstsq::Arguments, target: &str, table: &TableOptions, options: &Options) -> Result<Outcome> {
    ensure!(options.is_real(), "tables are real; with --target, --dtype is f32 or f64");
    let fit = Fit { arguments, names: OnceCell::new() };
    files::run_on(&fit, options, || {
        let (lstsq::Arguments { a: path, columns, intercept, weights, .. }, file) =
            (arguments, arguments.weights_file());
        let column = weights.as_deref().filter(|_| file.is_none()).map(Path::to_string_lossy);
        let model = Model { target, predictors: columns, weights: column.as_deref() };
        let regression = files::tell(path, formats::read_regression(path, table, model)?);
        let (names, mut arrays) = formats::in_file(formats::input_name(path), || design(regression, *intercept))?;
        fit.names.get_or_init(|| names);
        if let Some(path) = file {
            let weights = files::tell(path, formats::read(path, table)?);
            ensure!(!weights.element().is_complex(), "{}: the weights must be real", path.display());
            arrays.push(weights);
        }
        Ok(arrays)
    })
}

/// The names of the coefficients, and the A, b and any weights that define them.
fn design(
    Regression { mut names, values, weights }: Regression,
    intercept: bool,
) -> Result<(Vec<String>, Vec<Numbers>)> {
    let predictors = names.len();
    if intercept {
        ensure!(!names.iter().any(|name| name == INTERCEPT), "a column is named `{INTERCEPT}`; leave out --intercept");
        names.insert(0, INTERCEPT.to_owned());
    }
    ensure!(!names.is_empty(), "the table has no column but the target; add predictors, or --intercept");
    let shape = [values.nrows(), names.len()];
    ensure_room::<f64>(&shape)?;
    let mut a = Array2::ones(shape);
    a.slice_mut(s![.., usize::from(intercept)..]).assign(&values.slice(s![.., ..predictors]));
    let vectors = [predictors].into_iter().chain(weights).map(|column| values.column(column).to_owned().into_dyn());
    Ok((names, [a.into_dyn()].into_iter().chain(vectors).map(Numbers::F64).collect()))
}

impl FileCommand for Fit<'_> {
    fn inputs(&self) -> Vec<&Path> {
        self.arguments.inputs()
    }

    fn outputs(&self) -> Vec<&Path> {
        self.arguments.outputs()
    }

    fn run<T: Storable>(&self, mut run: Run<T>) -> Result<Outcome> {
        let Some((found, Findings { mut summary, lines: rank })) = self.arguments.fit(&mut run)? else {
            return Ok(Outcome::Success);
        };
        let names = self.names.get().expect("the table is read before the task runs");
        let (rows, columns) = (run.inputs[0].shape()[0], names.len());
        if rows < columns && self.arguments.ridge == 0.0 {
            note(format_args!(
                "warning: {rows} rows do not determine {columns} coefficients; these have the least norm"
            ));
        }
        let by_name = |values: &[T]| {
            names
                .iter()
                .zip(values)
                .map(|(name, &value)| (name, Value::from(value.converted::<f64>())))
                .collect::<Value>()
        };
        let coefficients = found.values[0].as_slice().expect("a new array is row-major");
        let residual_norm = *found.values[1].first().expect("one right-hand side has one residual");
        let mut table: Vec<(String, T)> = names.iter().cloned().zip(coefficients.iter().copied()).collect();
        table.push(("residual norm".to_owned(), residual_norm));
        summary["coefficients"] = by_name(coefficients);
        summary["residual_norm"] = Value::from(residual_norm.converted::<f64>());

        if found.statuses == [0] {
            let vector = |index: usize| run.inputs.get(index).map(|it| it.view().into_dimensionality()).transpose();
            let (a, y) = (run.inputs[0].view().into_dimensionality()?, run.inputs[1].view().into_dimensionality()?);
            let sample = Sample::new(a, y, vector(2)?);
            if let Some(share) =
                sample.r_squared(residual_norm.converted::<f64>(), self.arguments.intercept).map(T::from_f64)
            {
                summary["r_squared"] = Value::from(share.converted::<f64>());
                table.push(("R²".to_owned(), share));
            }
            let is_unbiased =
                self.arguments.ridge == 0.0 && found.indices.iter().flatten().all(|&it| it == columns as i64);
            if is_unbiased
                && let Some(errors) = sample.standard_errors(residual_norm.converted::<f64>(), &run.settings)?
            {
                let errors = Vec::from_iter(errors.into_iter().map(T::from_f64));
                summary["standard_errors"] = by_name(&errors);
                table.extend(names.iter().map(|name| format!("standard error of {name}")).zip(errors));
            }
        }
        let lines = aligned(&table[..=columns]).chain(rank).chain(aligned(&table[columns + 1..])).collect();
        run.finish(&self.arguments.results(&found), Findings { summary, lines }, &found.statuses, |index| {
            let which =
                if rows < columns { format!("row {index}") } else { format!("column `{}`", names[index as usize - 1]) };
            let aside = lstsq::about_scale(&[rows, columns]);
            format!(
                "{which} is zero or depends on those before it; leave it out with --columns, or give --min-norm{aside}"
            )
        })
    }
}

fn aligned<T: Storable>(table: &[(String, T)]) -> impl Iterator<Item = String> {
    let width = table.iter().map(|(name, _)| name.chars().count()).max().unwrap_or(0);
    table.iter().map(move |(name, value)| format!("{name:width$}  {value:?}"))
}
