//! Factors a panel of up to 32 columns, directly or as a tree (TSQR).
//!
//! A *piece* is as many rows as one block holds. A *leaf* factors one piece, Aᵢ = Qᵢ·Rᵢ. The Rᵢ, one below another,
//! form the *stack*, which is the next level's panel. The *root* factors the panel's first rows (the *head*, which no
//! leaf takes) above the last stack. A panel that fits one block is a root alone.
//!
//! The matrix diag(I, Q₁, Q₂, …) preserves lengths and leaves the pivot rows alone, so it maps the root's reflectors to
//! those of the whole panel. The root's τ, T and R are therefore LAPACK's already, whatever the rank, and
//! [`expand`](super::update::expand) multiplies its V by the Qᵢ.
//!
//! Where Q is wanted and V is not, the root forms its Q for `expand` to carry down.

use super::factoring::factor;
use super::link::{LeafMailboxes, Link, take_ticket};
use super::piece::{Piece, entries, half_warp};
use crate::copy::unit_lower;
use crate::field;
use crate::hw::global::Global;
use crate::hw::shared::{Shared, dynamic_shared_mem};
use crate::hw::thread::{block_idx_x, rolled, sync_threads, sync_threads_or, thread_idx_x};
use crate::hw::warp::{lane_id, warp_id};
use crate::poison::{NOT_FINITE, OVERFLOW};
use crate::tile::fragment::Square;
use crate::tile::{Batch, Element, Matrix, Scalar, divide};

pub use super::factoring::Memory;

/// What the blocks of a launch are.
#[repr(u32)]
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Role {
    Leaves,
    /// A root, which factors `head` above `body`.
    Root,
    /// For each matrix, leaves and a root that is [linked](super::link) to them. The root's V goes to `stack`.
    Linked,
    /// A root that leaves its Q in `head_v` and `v`, and its R in `stack`, and sets `status`. It may have no head.
    Explicit,
    /// The same, with the signs that make R's diagonal positive.
    Positive,
}

/// An operand with no rows is not written.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Arguments<T> {
    pub role: Role,
    /// The blocks of one matrix.
    pub blocks: u32,
    pub piece_rows: u32,
    /// The pivot rows of a root.
    pub head: Batch<T>,
    /// Their part of H.
    pub head_v: Batch<T>,
    /// The other rows.
    pub body: Batch<T>,
    /// The body's part of V. A leaf writes its ones and zeros too.
    pub v: Batch<T>,
    /// The leaves' R, one below another.
    pub stack: Batch<T>,
    /// The leading square of each leaf's T·Vᴴ, one below another.
    pub triangles: Batch<T>,
    pub tau: Batch<T>,
    pub t: Batch<T>,
    pub status: Batch<i32>,
    /// The whole matrix, in which a root that sets `status` looks for the cause of a failure.
    pub input: Batch<T>,
    /// The workspace of a [linked](super::link) launch, all zero.
    pub mailboxes: Global<LeafMailboxes<T>>,
}

#[doc(alias = "geqrt")]
pub fn factor_piece<T: Element, const SLOTS: usize, const ROWS: usize, const WARPS: usize>(job: Arguments<T>) {
    let memory = dynamic_shared_mem::<Memory<T, WARPS>>();
    let block =
        if job.role == Role::Linked { take_ticket(job.mailboxes, field!(memory.ticket)) } else { block_idx_x() };
    let (matrix, index) = divide(block, job.blocks);
    let (columns, top) = (job.body.first.columns, field!(memory.top));
    let senders = if job.role == Role::Linked && index == job.blocks - 1 { index } else { 0 };
    let (is_root, is_explicit) =
        (job.role == Role::Root || senders > 0, matches!(job.role, Role::Explicit | Role::Positive));
    let link = Link::new(job.mailboxes, block, job.role == Role::Linked && !is_root, senders);
    // This half-warp's part of `body`, which is dealt out `rows` rows at a time. A root's first half-warp takes the
    // head.
    let has_head = is_root || (is_explicit && job.head.first.rows > 0);
    let share = |head: Batch<T>, body: Matrix<T>, rows: u32| match half_warp().checked_sub(has_head.into()) {
        Some(before) => body.from(before * rows, 0).top(rows),
        None => head.matrix(matrix),
    };
    let share_of = |head: Batch<T>, whole: Batch<T>| {
        let piece = whole.matrix(matrix).from(index * job.piece_rows, 0).top(job.piece_rows);
        share(head, piece, Piece::<T, SLOTS, ROWS>::SHARE)
    };

    let mut piece = Piece::<T, SLOTS, ROWS>::load(share_of(job.head, job.body));
    factor(&mut piece, columns, link, memory);
    // The pivot rows return to the registers: as H in a root, and as V with its ones and zeros in a leaf.
    piece.each_of_top(|row, column, value| {
        let of_h = top.at(row).at(column).load();
        *value = if row >= columns {
            *value
        } else if is_root {
            of_h
        } else {
            unit_lower(row, column, of_h)
        };
    });

    let square_of = |stack: Batch<T>| stack.matrix(matrix).from(index * columns, 0).top(columns);
    if is_root {
        job.tau.matrix(matrix).store_inside(thread_idx_x(), 0, field!(memory.tau).at(lane_id()).load());
        store_upper::<T, WARPS>(field!(memory.t), job.t.matrix(matrix), |_| T::ONE);
    } else if is_explicit {
        let signs = finish_r(job, matrix, memory);
        if job.v.first.rows > 0 {
            form_q(&mut piece, columns, signs, memory);
        }
    } else {
        store_upper::<T, WARPS>(field!(memory.t_vt), square_of(job.triangles), |_| T::ONE);
        if !link.sends {
            store_upper::<T, WARPS>(top, square_of(job.stack), |_| T::ONE);
        }
    }
    piece.store(if senders > 0 {
        share(job.head_v, job.stack.matrix(matrix), columns)
    } else {
        share_of(job.head_v, job.v)
    });
}

/// This warp's part of `count` rows.
fn my_rows<const WARPS: usize>(count: u32) -> impl Iterator<Item = u32> {
    let warp = warp_id();
    (0..count.saturating_sub(warp).div_ceil(WARPS as u32)).map(move |round| warp + round * WARPS as u32)
}

/// Writes the upper triangle of `square` and zeros below it, with each row multiplied by its `factor`.
fn store_upper<T: Element, const WARPS: usize>(
    square: Shared<Square<T>>,
    target: Matrix<T>,
    factor: impl Fn(u32) -> T,
) {
    for row in my_rows::<WARPS>(target.rows) {
        let value = if lane_id() < row { T::ZERO } else { square.at(row).at(lane_id()).load() };
        // Adding zero turns the −0 of a negated zero back into 0.
        target.store_inside(row, lane_id(), value.fma(factor(row), T::ZERO));
    }
}

/// Writes R and the status, and returns the factor of each row of R and column of Q: a sign, or NaN for a failure.
/// Whatever in the input was not finite has reached R.
fn finish_r<T: Element, const WARPS: usize>(
    job: Arguments<T>,
    matrix: u32,
    memory: Shared<Memory<T, WARPS>>,
) -> impl Fn(u32) -> T {
    let (top, r) = (field!(memory.top), job.stack.matrix(matrix));
    let spoilt = |row| r.contains(row, lane_id()) & !top.at(row).at(lane_id()).load().finite();
    let failed = sync_threads_or(my_rows::<WARPS>(r.rows).any(spoilt));
    let status = if failed { cause_of_failure::<T, WARPS>(job.input.matrix(matrix)) } else { 0 };
    job.status.matrix(matrix).origin.store_if(thread_idx_x() == 0, status);
    let sign = move |row: u32| {
        let diagonal = if job.role == Role::Positive { top.at(row).at(row).load() } else { T::ONE };
        if failed { T::NAN } else { T::of_real(T::Real::ONE.with_sign_of(diagonal.real_part())) }
    };
    store_upper::<T, WARPS>(top, r, sign);
    sign
}

/// The status of an `input` whose R is not finite. The tree does not tell an overflow from an infinity that it was given.
fn cause_of_failure<T: Element, const WARPS: usize>(input: Matrix<T>) -> i32 {
    core::hint::cold_path();
    for round in rolled(0..input.rows.div_ceil(32 * WARPS as u32)) {
        let row = input.from(round * 32 * WARPS as u32 + thread_idx_x(), 0);
        let finite =
            rolled(0..input.columns).fold(true, |finite, column| finite & row.load_or_zero(0, column).finite());
        if sync_threads_or(!finite) {
            return NOT_FINITE;
        }
    }
    OVERFLOW
}

/// Turns V into the first columns of Q, ([I; 0] − V·T·Vᴴ)·diag(`signs`).
#[doc(alias = "org2r")]
fn form_q<T: Element, const SLOTS: usize, const ROWS: usize, const WARPS: usize>(
    piece: &mut Piece<T, SLOTS, ROWS>,
    columns: u32,
    signs: impl Fn(u32) -> T,
    memory: Shared<Memory<T, WARPS>>,
) {
    let (weights, sign) = (field!(memory.t_vt), signs(lane_id()));
    for row in my_rows::<WARPS>(columns) {
        let entry = weights.at(row).at(lane_id());
        entry.store(entry.load().fma(-sign, if lane_id() == row { -T::ONE } else { T::ZERO }));
    }
    sync_threads();
    // The weights are upper triangular, so going backwards each column is still V's when it is added to the others.
    for slot in (0..SLOTS).rev() {
        for index in (0..columns.saturating_sub(4 * slot as u32).min(4)).rev() {
            let x = piece.column(slot, index);
            piece.add_multiples(slot..SLOTS, &x, &entries(weights.at(4 * slot as u32 + index).at(0)));
        }
    }
    piece.each_of_top(|row, column, value| *value += if row == column { signs(row) } else { T::ZERO });
}
