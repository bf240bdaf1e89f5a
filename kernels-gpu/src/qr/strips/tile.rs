//! 16 × 16 elements in the registers of a warp, and in shared memory.
//!
//! In registers a tile is the transpose of two blocks of the tensor cores' sums. It can therefore be a product's sums and
//! its left factor, and each half of its columns a right factor, with no exchange between lanes.

use crate::hw::shared::Shared;
use crate::hw::thread::{compiler_barrier, thread_idx_x};
use crate::hw::warp::LANES;
use crate::tile::Element;
use crate::tile::product::Product;

/// The columns of a panel, and the rows of a band.
pub const SIDE: u32 = 16;

/// The padding puts the rows that a warp reads together on different banks. It has room for one more element.
#[repr(C)]
pub struct Row<T>([T; SIDE as usize], [u32; 4]);

pub type Square<T> = [Row<T>; SIDE as usize];

impl<T> Shared<Square<T>> {
    /// The rows go on through the squares that follow.
    pub fn element(self, row: u32, column: u32) -> Shared<T> {
        self.cast::<Row<T>>().offset(row).cast::<T>().offset(column)
    }
}

/// Lane `4·g + t` of a warp.
#[derive(Clone, Copy)]
pub struct Place {
    pub g: u32,
    pub t: u32,
}

impl Place {
    /// The barrier keeps what follows from it out of the registers of the loops around this call.
    pub fn here() -> Place {
        let lane = compiler_barrier(thread_idx_x()) % LANES;
        Place { g: lane / 4, t: lane % 4 }
    }

    /// The row of the lane's `i`-th element in a column of a tile: `2t`, `2t + 1`, `2t + 8` or `2t + 9`.
    pub fn row(self, i: usize) -> u32 {
        2 * self.t + (i % 2 + i / 2 * 8) as u32
    }

    /// The lane's column in one half of a tile.
    pub fn column(self, half: usize) -> u32 {
        self.g + 8 * half as u32
    }

    /// The column for which the lane speaks, where one lane is enough. Those with `t < 2` have all the columns between them.
    pub fn own_column(self) -> u32 {
        self.g + self.t % 2 * 8
    }
}

/// A lane's four elements of each of its two columns.
#[derive(Clone, Copy)]
pub struct Tile<T>(pub [[T; 4]; 2]);

impl<T: Element> Tile<T> {
    pub const ZERO: Self = Tile([[T::ZERO; 4]; 2]);

    /// From the `half` and the index of each element.
    pub fn from_fn(element: impl Fn(usize, usize) -> T) -> Self {
        Tile([0, 1].map(|half| [0, 1, 2, 3].map(|i| element(half, i))))
    }

    /// Visits this lane's elements, with their rows and columns.
    pub fn each(&self, place: Place, mut visit: impl FnMut(u32, u32, T)) {
        for half in 0..2 {
            for i in 0..4 {
                visit(place.row(i), place.column(half), self.0[half][i]);
            }
        }
    }

    pub fn read(square: Shared<Square<T>>, place: Place) -> Self {
        Self::from_fn(|half, i| square.element(place.row(i), place.column(half)).load())
    }

    pub fn write(&self, square: Shared<Square<T>>, place: Place) {
        self.each(place, |row, column, value| square.element(row, column).store(value));
    }

    pub fn conjugate(&self) -> Self {
        Self::from_fn(|half, i| self.0[half][i].conjugate())
    }

    /// Its transpose, as a left factor.
    pub fn as_left<P: Product<Scalar = T>>(&self) -> P::Left {
        P::left(self.0[0], self.0[1])
    }

    /// Its halves, as right factors. Unlike a left factor, each lies in the registers as the sums do.
    pub fn as_right<P: Product<Scalar = T>>(&self) -> [P::Right; 2] {
        self.0.map(P::right)
    }

    /// Adds the transpose of `left`·`right`, summed [apart](Product::add) or not.
    pub fn add_product<P: Product<Scalar = T>>(&mut self, left: &P::Left, right: &[P::Right; 2], apart: bool) {
        let crossed = |[first, second]: [[T; 4]; 2]| [0, 2].map(|i| [first[i], first[i + 1], second[i], second[i + 1]]);
        let mut sums = crossed(self.0);
        P::add(&mut sums, &[*left], &right.map(|half| [half]), apart);
        self.0 = crossed(sums);
    }
}
