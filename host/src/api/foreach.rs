//! The operations on lists of arrays of different shapes.

use super::axes::Axes;
use super::compute::{reals, row_major, typed, without_columns};
use super::uneven::of_call;
use super::{Cholesky, Computed, LeastSquares, Options, Qr, Reflectors, Signature};
use crate::memory::filled;
use crate::operations::{Operation, QrMode};
use crate::{DeviceBuffer, Element, Error, Result, Stream};
use ndarray::{Array, ArrayD, ArrayRef, ArrayViewD, Dimension};
use std::ops::{Deref, Range};

/// The operations of [`Options`] on lists of arrays, such as the layers of a model, which may differ in shape.
///
/// Each gives the list of what [`Options`] would give for each array, or pair of arrays, up to rounding. A GPU takes the
/// whole list in a few launches, so all of it must fit there at once, and about as much again for padded copies.
///
/// ```
/// use ndarray::array;
///
/// let layers = [array![[4.0_f64, 2.0], [2.0, 5.0]], array![[9.0]], array![[-1.0]]];
/// let factors = trifactor::Options::new().foreach().cholesky(&layers)?;
/// assert!((factors[1].factor[[0, 0]] - 3.0).abs() < 1e-14 && factors[2].status == [1]);
/// # Ok::<(), trifactor::Error>(())
/// ```
#[derive(Clone, Copy, Debug)]
#[must_use]
pub struct Foreach<'a>(&'a Options);

impl Options {
    /// These options, for lists of arrays of different shapes.
    pub fn foreach(&self) -> Foreach<'_> {
        Foreach(self)
    }
}

impl Foreach<'_> {
    /// [`Options::geqrf`] of each.
    pub fn geqrf<T: Element, D: Dimension>(
        self,
        a: &[impl Deref<Target = ArrayRef<T, D>>],
    ) -> Result<Vec<Reflectors<T, D>>> {
        self.call(Operation::Geqrf, &[views(a)], |_, [h, tau], status| {
            Ok(Reflectors { h: typed(h)?, tau: typed(tau)?, status })
        })
    }

    /// [`Options::qr`] of each.
    pub fn qr<T: Element, D: Dimension>(self, a: &[impl Deref<Target = ArrayRef<T, D>>]) -> Result<Vec<Qr<T, D>>> {
        if self.0.settings.variant.mode == QrMode::R {
            return self.call(Operation::Qr, &[views(a)], |index, [r], status| {
                Ok(Qr { q: without_columns(&a[index]), r: typed(r)?, status })
            });
        }
        self.call(Operation::Qr, &[views(a)], |_, [q, r], status| Ok(Qr { q: typed(q)?, r: typed(r)?, status }))
    }

    /// [`Options::lstsq`] of each pair.
    pub fn lstsq<T: Element, D: Dimension, E: Dimension>(
        self,
        a: &[impl Deref<Target = ArrayRef<T, D>>],
        b: &[impl Deref<Target = ArrayRef<T, E>>],
    ) -> Result<Vec<LeastSquares<T, E, T::Component>>> {
        self.call(Operation::Lstsq, &[views(a), views(b)], |_, [x, residuals], status| {
            Ok(LeastSquares { x: typed(x)?, residuals: reals(residuals)?, status })
        })
    }

    /// [`Options::cholesky`] of each.
    pub fn cholesky<T: Element, D: Dimension>(
        self,
        a: &[impl Deref<Target = ArrayRef<T, D>>],
    ) -> Result<Vec<Cholesky<T, D>>> {
        self.call(Operation::Cholesky, &[views(a)], |_, [factor], status| {
            Ok(Cholesky { factor: typed(factor)?, status })
        })
    }

    /// [`Options::cholesky_solve`] of each pair.
    pub fn cholesky_solve<T: Element, D: Dimension, E: Dimension>(
        self,
        factors: &[impl Deref<Target = ArrayRef<T, D>>],
        b: &[impl Deref<Target = ArrayRef<T, E>>],
    ) -> Result<Vec<Array<T, E>>> {
        self.call(Operation::CholeskySolve, &[views(factors), views(b)], |_, [x], _| typed(x))
    }

    /// [`Options::solve_triangular`] of each pair.
    pub fn solve_triangular<T: Element, D: Dimension, E: Dimension>(
        self,
        a: &[impl Deref<Target = ArrayRef<T, D>>],
        b: &[impl Deref<Target = ArrayRef<T, E>>],
    ) -> Result<Vec<Array<T, E>>> {
        self.call(Operation::SolveTriangular, &[views(a), views(b)], |_, [x], _| typed(x))
    }

    /// What `result` makes of each call's index, outputs and statuses.
    fn call<T: Element, R, const N: usize>(
        self,
        operation: Operation,
        lists: &[Vec<ArrayViewD<T>>],
        result: impl Fn(usize, [ArrayD<T>; N], Vec<i32>) -> Result<R>,
    ) -> Result<Vec<R>> {
        let each = |(index, computed): (usize, Computed<T>)| {
            let (values, [], statuses) = computed.counted();
            result(index, values, statuses)
        };
        self.compute(operation, lists)?.into_iter().enumerate().map(each).collect()
    }

    /// The outputs and statuses of any operation, given a list for each of its inputs.
    #[doc(hidden)]
    pub fn compute<T: Element>(self, operation: Operation, lists: &[Vec<ArrayViewD<T>>]) -> Result<Vec<Computed<T>>> {
        let (signature, count) = (Signature::new(self.0, operation, T::TAG), lists[0].len());
        if let Some(other) = lists.iter().find(|list| list.len() != count) {
            return Err(Error::Invalid(format!(
                "the lists must be of one length, and have {count} and {}",
                other.len()
            )));
        }
        let arrays = |index: usize| lists.iter().map(move |list| &list[index]);
        let axes = |index| {
            Axes::new(&signature, &Vec::from_iter(arrays(index).map(|array| array.shape()))).map_err(of_call(index))
        };
        let axes = (0..count).map(axes).collect::<Result<Vec<_>>>()?;
        let layouts: Vec<_> = axes.iter().map(|axes| axes.layouts(axes.batch)).collect();
        let plan = signature.plan_each(layouts.iter().map(Vec::as_slice))?;
        let mut results = axes.iter().map(|axes| Computed::room(&signature, axes)).collect::<Result<Vec<_>>>()?;
        let mut targets: Vec<_> = results.iter_mut().flat_map(|result| result.bytes(&signature)).collect();

        // The inputs cross to the device in one copy, and the outputs come back in another.
        let stream = Stream::new(self.0.chosen_device())?;
        let ported = || (0..count).flat_map(|index| arrays(index).zip(signature.inputs()));
        let (sources, bytes) = packed(ported().map(|(array, port)| array.len() * port.data_type().bytes()));
        let mut staged = filled(0, bytes)?;
        for ((array, port), place) in ported().zip(&sources) {
            staged[place.clone()].copy_from_slice(bytemuck::cast_slice(&row_major(array, port)?));
        }
        let inputs = DeviceBuffer::<u8>::from_slice(&stream, &staged)?;
        drop(staged);
        let (places, bytes) = packed(targets.iter().map(|target| target.len()));
        let [outputs, workspace] =
            [bytes, plan.workspace_bytes()].map(|it| DeviceBuffer::<u8>::new(stream.device(), it));
        let (outputs, workspace) = (outputs?, workspace?);
        let from: Vec<_> = sources.iter().map(|place| inputs.as_ptr().wrapping_add(place.start).cast()).collect();
        let to: Vec<_> = places.iter().map(|place| outputs.as_mut_ptr().wrapping_add(place.start).cast()).collect();
        // SAFETY: each place has the size of its layout, and reading the outputs waits for the work.
        unsafe { plan.run(&from, &to, workspace.as_mut_ptr().cast(), stream.as_raw()) }?;
        let staged = outputs.to_vec(&stream)?;
        targets.iter_mut().zip(places).for_each(|(target, place)| target.copy_from_slice(&staged[place]));
        results.iter_mut().for_each(|result| result.promote_reals(&signature));
        Ok(results)
    }
}

fn views<'a, T: 'a, D: Dimension + 'a>(list: &'a [impl Deref<Target = ArrayRef<T, D>>]) -> Vec<ArrayViewD<'a, T>> {
    list.iter().map(|array| array.view().into_dyn()).collect()
}

/// Places for so many bytes each, one after another and aligned for the widest load, and the end of the last.
fn packed(sizes: impl Iterator<Item = usize>) -> (Vec<Range<usize>>, usize) {
    let mut end = 0_usize;
    let place = |size| {
        let start = end.next_multiple_of(16);
        end = start.saturating_add(size).min(isize::MAX as usize);
        start..end
    };
    (sizes.map(place).collect(), end)
}
