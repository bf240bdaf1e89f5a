//! Factors a panel of up to 32 columns, directly or as a tree (TSQR).
//!
//! A *leaf* factors one piece Aᵢ = Qᵢ·Rᵢ, and puts Rᵢ on a stack, which is the next level's panel. The *root* factors
//! the first rows of the panel, which no leaf takes, above the last stack. Since diag(I, Q₁, Q₂, …) is an isometry that
//! fixes the pivot rows, it maps the root's reflectors to those of the whole panel: τ, T and R are already LAPACK's,
//! whatever the rank, and [`expand`](super::update::expand) gives V. A panel that fits one block is a root alone.

use super::factoring::{Exchange, factor};
use super::piece::{Piece, half_warp};
use crate::field;
use crate::hw::shared::{Shared, dynamic_shared_mem};
use crate::hw::thread::{block_idx_x, thread_idx_x};
use crate::hw::warp::{lane_id, warp_id};
use crate::tile::fragment::load_four;
use crate::tile::{Batch, Matrix, Scalar, divide};

pub type Memory<T, const WARPS: usize> = Exchange<T, WARPS>;

#[repr(C)]
#[derive(Clone, Copy)]
pub struct Arguments<T> {
    /// The pivot rows of a root, factored in place. It has no rows for leaves.
    pub head: Batch<T>,
    /// The other rows.
    pub body: Batch<T>,
    /// Where the body's part of V goes: the body itself, or nowhere. A leaf writes its ones and zeros too.
    pub v: Batch<T>,
    /// The leaves' stack, or the root's τ.
    pub result: Batch<T>,
    /// A square for each piece, one below another, or nothing: the root's T, or a leaf's T·Vᵀ cut to a square.
    pub triangles: Batch<T>,
    pub pieces: u32,
    pub piece_rows: u32,
}

/// One block for each piece.
#[doc(alias = "geqrt")]
pub fn factor_piece<T: Scalar, const SLOTS: usize, const ROWS: usize, const WARPS: usize>(job: Arguments<T>) {
    let exchange = dynamic_shared_mem::<Memory<T, WARPS>>();
    let (matrix, index) = divide(block_idx_x(), job.pieces);
    let (head, columns) = (job.head.matrix(matrix), job.body.first.columns);
    let is_root = head.rows > 0;
    let cut = |whole: Batch<T>| whole.matrix(matrix).from(index * job.piece_rows, 0).top(job.piece_rows);
    let share = |body: Matrix<T>| match half_warp().checked_sub(is_root.into()) {
        Some(before) => body.from(before * Piece::<T, SLOTS, ROWS>::SHARE, 0),
        None => head,
    };

    let mut piece = Piece::<T, SLOTS, ROWS>::load(share(cut(job.body)));
    factor(&mut piece, columns, exchange);
    piece.store(share(cut(job.v)), if half_warp() == 0 { columns } else { 0 });

    let result = job.result.matrix(matrix).from(index * columns, 0);
    let (warp, column) = (warp_id(), lane_id());
    for round in 0..columns.saturating_sub(warp).div_ceil(WARPS as u32) {
        let row = warp + round * WARPS as u32;
        let value = field!(exchange.top).at(row).at(column).load();
        if is_root {
            head.store_inside(row, column, value);
        } else {
            result.store_inside(row, column, if column < row { T::ZERO } else { value });
            cut(job.v).store_inside(row, column, unit_lower(row, column, value));
        }
    }
    if is_root && thread_idx_x() < columns {
        result.at(column, 0).store(field!(exchange.tau).at(column).load());
    }
    if warp == WARPS as u32 - 1 && job.triangles.first.rows > 0 {
        form_triangle::<T, SLOTS, WARPS>(exchange, is_root, job.triangles.matrix(matrix).from(index * columns, 0));
    }
}

/// An element of V, given what H holds in its place.
pub fn unit_lower<T: Scalar>(row: u32, column: u32, value: T) -> T {
    match (column < row, column == row) {
        (true, _) => value,
        (_, true) => T::ONE,
        _ => T::ZERO,
    }
}

/// T, or T·Vᵀ for a leaf, with a lane for each column. T⁻¹ is diag(1/τ) plus the strictly upper triangle of VᵀV, and
/// back substitution multiplies by τ, so τ = 0 needs no care.
#[doc(alias = "larft")]
fn form_triangle<T: Scalar, const SLOTS: usize, const WARPS: usize>(
    exchange: Shared<Exchange<T, WARPS>>,
    is_root: bool,
    triangle: Matrix<T>,
) {
    let column = lane_id();
    let mut side = [[T::ZERO; 4]; SLOTS];
    for row in 0..4 * SLOTS {
        let of_v = field!(exchange.top).at(column).at(row as u32).load();
        side[row / 4][row % 4] = unit_lower(column, row as u32, if is_root { T::ZERO } else { of_v });
    }
    for done in 0..4 * SLOTS {
        let row = 4 * SLOTS - 1 - done;
        if (row as u32) < triangle.columns {
            let solved = side[row / 4][row % 4] * field!(exchange.tau).at(row as u32).load();
            triangle.store_inside(row as u32, column, solved);
            for slot in 0..SLOTS {
                if 4 * slot < row {
                    let products = load_four(field!(exchange.gram).at(row as u32).at(4 * slot as u32));
                    for i in 0..4 {
                        side[slot][i] = products[i].fma(-solved, side[slot][i]);
                    }
                }
            }
        }
    }
}
