//! Matrices of different shapes in one call.

use super::memory::Results;
use super::problem::{Problem, Subject};
use super::property::judge;
use crate::Element;
use anyhow::{Context, Result, ensure};

/// Matrices of every kind, of the problem's shape and somewhat smaller, are each as accurate as by themselves.
///
/// Among them are a batch, an empty matrix, and one that is not finite and must fail alone.
pub fn accurate<T: Element>(problem: &Problem, subject: &Subject) -> Result<()> {
    const SPOILT: usize = 1;
    let [count, rows, columns] = problem.shape;
    let member = |index: usize| {
        let shrunk = |length: usize, step: usize| length - index / 2 * step % length.div_ceil(3);
        let shape = match index {
            2 => [2, rows, columns],
            5 => [1, 0, 0],
            _ => [1, shrunk(rows, 5), shrunk(columns, if problem.task.is_rectangular() { 3 } else { 5 })],
        };
        Problem { shape, sides: 1 + index / 2 % 3, first_kind: problem.first_kind + index, ..*problem }
    };
    let members: Vec<_> = (0..count).map(member).collect();
    let matrices: Vec<_> = members.iter().map(Problem::matrices::<T>).collect();
    let inputs = members.iter().zip(&matrices).map(|(member, matrices)| member.inputs(matrices.view()));
    let mut inputs = inputs.collect::<crate::Result<Vec<_>>>()?;
    inputs[SPOILT][0].fill(T::NAN);

    let (operation, options) = problem.request(subject)?;
    let list = |input: usize| inputs.iter().map(|all| problem.task.array(input, &all[input])).collect();
    let computed = options.foreach().compute(operation, &Vec::from_iter((0..inputs[0].len()).map(list)))?;
    for (index, results) in computed.into_iter().map(Results::of).enumerate() {
        let (member, results) = (&members[index], results?);
        if index == SPOILT {
            ensure!(!results.statuses.contains(&0), "a matrix of NaN has the status 0");
            continue;
        }
        judge(member, &matrices[index], &inputs[index], &results, |matrix| Some(member.kind(matrix)))
            .with_context(|| format!("{member}, at index {index}"))?;
    }
    Ok(())
}
