//! `trifactor lstsq TABLE --target`: a linear regression from one table, with its coefficients named.

use super::files::{self, FileCommand, Run, Storable};
use super::{Options, Outcome, lstsq};
use crate::Operation;
use crate::tools::formats::{self, Numbers, Regression, ensure_room};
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

pub fn run(arguments: &lstsq::Arguments, target: &str, options: &Options) -> Result<Outcome> {
    let fit = Fit { arguments, names: OnceCell::new() };
    files::run_on(&fit, options, || {
        let lstsq::Arguments { a: path, table, columns, intercept, .. } = arguments;
        let table = files::tell(path, formats::read_regression(path, table, target, columns)?);
        let (names, arrays) = formats::in_file(formats::input_name(path), || design(table, *intercept))?;
        fit.names.get_or_init(|| names);
        Ok(arrays)
    })
}

/// The names of the coefficients, and the A and b that define them.
fn design(Regression { mut names, values }: Regression, intercept: bool) -> Result<(Vec<String>, Vec<Numbers>)> {
    names.pop();
    let predictors = names.len();
    if intercept {
        ensure!(!names.iter().any(|name| name == INTERCEPT), "a column is named `{INTERCEPT}`; leave out --intercept");
        names.insert(0, INTERCEPT.to_owned());
    }
    ensure!(!names.is_empty(), "the table has no column but the target; add predictors, or --intercept");
    let shape = [values.nrows(), names.len()];
    if let [rows, columns] = shape
        && rows < columns
    {
        note(format_args!("warning: {rows} rows do not determine {columns} coefficients; these have the least norm"));
    }
    ensure_room::<f64>(&shape)?;
    let mut a = Array2::ones(shape);
    a.slice_mut(s![.., usize::from(intercept)..]).assign(&values.slice(s![.., ..predictors]));
    Ok((names, vec![Numbers::F64(a.into_dyn()), Numbers::F64(values.column(predictors).to_owned().into_dyn())]))
}

impl FileCommand for Fit<'_> {
    fn inputs(&self) -> Vec<&Path> {
        self.arguments.inputs()
    }

    fn outputs(&self) -> Vec<&Path> {
        self.arguments.outputs()
    }

    fn run<T: Storable>(&self, run: Run<T>) -> Result<Outcome> {
        let Some((outputs, statuses)) = run.compute(Operation::Lstsq, &self.arguments.settings(&run.settings))? else {
            return Ok(Outcome::Success);
        };
        let names = self.names.get().expect("the table is read before the task runs");
        let coefficients = || names.iter().zip(outputs[0].iter().copied());
        let residual_norm = *outputs[1].first().expect("one right-hand side has one residual");

        let mut summary = run.summary(&statuses);
        summary["coefficients"] = coefficients().map(|(name, value)| (name, Value::from(value.into()))).collect();
        summary["residual_norm"] = Value::from(residual_norm.into());
        let results: Vec<_> = self.outputs().into_iter().zip(&outputs).collect();
        let last = "residual norm".to_owned();
        let width = names.iter().chain([&last]).map(|name| name.chars().count()).max().unwrap_or(0);
        let line = |(name, value): (&String, T)| format!("{name:width$}  {value:?}");
        let lines: Vec<_> = coefficients().chain([(&last, residual_norm)]).map(line).collect();
        run.finish(&results, summary, &lines, &statuses, |index| {
            let is_wide = run.inputs[0].shape()[0] < names.len();
            let which =
                if is_wide { format!("row {index}") } else { format!("column `{}`", names[index as usize - 1]) };
            let aside = super::lstsq::about_scale(run.inputs[0].shape());
            format!("{which} is zero or depends on those before it; leave it out with --columns, or see --rcond{aside}")
        })
    }
}
