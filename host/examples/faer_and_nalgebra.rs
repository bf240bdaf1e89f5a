//! Passes faer's and nalgebra's matrices as ndarray views, and looks at the results through theirs. Neither copies.
//!
//!     cargo run -p host --release --example faer_and_nalgebra

use ndarray::{ArrayView2, ShapeBuilder};

fn main() -> trifactor::Result<()> {
    // nalgebra stores its columns one after another.
    let a = nalgebra::DMatrix::from_row_slice(3, 2, &[3.0_f64, 1.0, 4.0, 2.0, 0.0, 5.0]);
    let view = ArrayView2::from_shape(a.shape().f(), a.as_slice()).expect("the slice has that shape");
    assert_eq!(view.as_ptr(), a.as_ptr());
    let qr = trifactor::qr(&view)?;
    // Results are stored row by row, so nalgebra sees their transposes. A view with a stride between its rows would
    // avoid that, but nalgebra 0.35 writes out of bounds when it multiplies such a view.
    let [q_t, r_t] = [&qr.q, &qr.r].map(|it| {
        nalgebra::DMatrixView::from_slice(it.as_slice().expect("results are row-major"), it.ncols(), it.nrows())
    });
    assert!((r_t * q_t - a.transpose()).iter().all(|error| error.abs() < 1e-14));

    // faer pads its columns, so the view takes its strides.
    let a = faer::mat![[4.0_f64, 2.0, 2.0], [2.0, 5.0, 3.0], [2.0, 3.0, 6.0]];
    let shape = a.shape().strides((1, a.col_stride() as usize));
    // SAFETY: these are the shape and strides of `a`, which outlives the view and does not change.
    let view = unsafe { ArrayView2::from_shape_ptr(shape, a.as_ptr()) };
    let factor = trifactor::cholesky(&view)?.factor;
    let l = faer::MatRef::from_row_major_slice(factor.as_slice().expect("results are row-major"), 3, 3);
    assert!((l - faer::mat![[2.0, 0.0, 0.0], [1.0, 2.0, 0.0], [1.0, 1.0, 2.0]]).norm_l1() < 1e-14);

    println!("Q·R is nalgebra's matrix, and L is the factor of faer's");
    Ok(())
}
