//! The sizes of matrix that have a kernel, and how each is spread over threads.

use super::shared_matrix::MatrixMemory;
use crate::hw::warp::LANES;

/// The most that any [`Shape`] asks for. What a shape leaves unused of an array of this length takes no registers.
pub const MOST_RUNS: usize = 8;
pub const MOST_WIDTH: usize = 6;

/// Room for a matrix of up to `ROWS × COLUMNS`, in the registers of `CREW × GROUPS` threads.
///
/// The threads form `GROUPS` crews of `CREW` lanes, each within one warp. Columns are dealt to the crews in turn, and a
/// thread's `k`-th column is its *slot* `k`. A column's rows are dealt to the crew's members in *runs* of four. A small
/// crew needs few shuffles for a sum; a large one leaves each thread less to multiply.
pub trait Shape: Copy {
    const ROWS: u32;
    const COLUMNS: u32;
    const CREW: u32;
    const GROUPS: u32;
    /// The threads of a block, which holds several teams only if each lies within a warp.
    const THREADS: u32;
    type Memory<T>;

    const TEAM: u32 = Self::CREW * Self::GROUPS;
    const TEAMS: u32 = Self::THREADS / Self::TEAM;
    /// The threads of a team that share a warp.
    const SPAN: u32 = if Self::TEAM < LANES { Self::TEAM } else { LANES };
    /// The rows that a crew covers with one run for each member.
    const ROUND: u32 = 4 * Self::CREW;
    /// A thread's runs in each of its columns.
    const RUNS: usize = (Self::ROWS / Self::ROUND) as usize;
    /// A thread's columns.
    const WIDTH: usize = (Self::COLUMNS / Self::GROUPS) as usize;

    /// The rows and columns of zeros that precede a matrix of this size in the room.
    ///
    /// The steps drop columns and rows from the top left as they go. A matrix that lies as far to the bottom right as it can
    /// therefore costs about what its own size does, and not what the room's does. The narrowest rooms wait for memory.
    fn margin(rows: u32, columns: u32) -> u32 {
        if Self::COLUMNS > 4 { (Self::ROWS - rows).min(Self::COLUMNS - columns) } else { 0 }
    }

    /// Whether any thread has an element on or above the diagonal in that run and slot. It is known when compiling.
    fn reaches_triangle(run: usize, slot: usize) -> bool {
        run as u32 * Self::ROUND < (slot as u32 + 1) * Self::GROUPS
    }
}

/// The shared memory of a block.
pub type Memory<T, S> = <S as Shape>::Memory<T>;

macro_rules! shapes {
    ($(
        $name:ident: $rows:literal x $columns:literal,
        crew $crew:literal, groups $groups:literal, threads $threads:literal;
    )*) => {$(
        #[derive(Clone, Copy)]
        pub struct $name;

        impl Shape for $name {
            const ROWS: u32 = $rows;
            const COLUMNS: u32 = $columns;
            const CREW: u32 = $crew;
            const GROUPS: u32 = $groups;
            const THREADS: u32 = $threads;
            type Memory<T> = [MatrixMemory<T, $rows, $columns>; $threads / ($crew * $groups)];
        }
    )*};
}

shapes! {
    Square4: 4 x 4, crew 1, groups 1, threads 128;
    Square8: 8 x 8, crew 1, groups 2, threads 64;
    Square12: 12 x 12, crew 1, groups 4, threads 96;
    Square16: 16 x 16, crew 1, groups 8, threads 64;
    Square24: 24 x 24, crew 2, groups 8, threads 32;
    Square32: 32 x 32, crew 2, groups 16, threads 32;
    Square48: 48 x 48, crew 4, groups 8, threads 32;
    Square64: 64 x 64, crew 4, groups 16, threads 64;
    Square96: 96 x 96, crew 4, groups 32, threads 128;
    Square128: 128 x 128, crew 8, groups 32, threads 256;
    Tall4x2: 4 x 2, crew 1, groups 1, threads 128;
    Tall16x4: 16 x 4, crew 1, groups 2, threads 64;
    Tall16x8: 16 x 8, crew 1, groups 4, threads 64;
    Tall24x8: 24 x 8, crew 2, groups 4, threads 64;
    Tall32x8: 32 x 8, crew 2, groups 4, threads 64;
    Tall32x16: 32 x 16, crew 2, groups 8, threads 64;
    Tall48x24: 48 x 24, crew 2, groups 8, threads 32;
    Tall64x4: 64 x 4, crew 4, groups 2, threads 64;
    Tall64x8: 64 x 8, crew 4, groups 4, threads 64;
    Tall64x16: 64 x 16, crew 4, groups 4, threads 32;
    Tall64x32: 64 x 32, crew 4, groups 8, threads 32;
    Tall96x8: 96 x 8, crew 4, groups 4, threads 32;
    Tall96x32: 96 x 32, crew 8, groups 8, threads 64;
    Tall128x8: 128 x 8, crew 8, groups 4, threads 32;
    Tall128x16: 128 x 16, crew 8, groups 4, threads 32;
    Tall128x32: 128 x 32, crew 8, groups 8, threads 64;
    Tall128x64: 128 x 64, crew 8, groups 16, threads 128;
    Tall192x32: 192 x 32, crew 16, groups 8, threads 128;
    Tall192x96: 192 x 96, crew 8, groups 32, threads 256;
    Tall256x8: 256 x 8, crew 16, groups 2, threads 32;
    Tall256x16: 256 x 16, crew 16, groups 4, threads 64;
    Tall256x32: 256 x 32, crew 16, groups 8, threads 128;
    Tall256x48: 256 x 48, crew 16, groups 8, threads 128;
    Tall256x64: 256 x 64, crew 16, groups 16, threads 256;

    // Complex elements take more registers and instructions, so these give each thread fewer.
    Light8: 8 x 8, crew 1, groups 4, threads 64;
    Light16: 16 x 16, crew 2, groups 8, threads 64;
    Light32: 32 x 32, crew 4, groups 16, threads 64;
    Light48: 48 x 48, crew 4, groups 16, threads 64;
    Light64: 64 x 64, crew 8, groups 32, threads 256;
    Light64x64: 64 x 64, crew 4, groups 32, threads 128;
    Light96: 96 x 96, crew 8, groups 32, threads 256;
    Light128: 128 x 128, crew 8, groups 64, threads 512;
    Light64x16: 64 x 16, crew 8, groups 8, threads 64;
    Light64x32: 64 x 32, crew 4, groups 16, threads 64;
    Light96x48: 96 x 48, crew 8, groups 16, threads 128;
    Light128x16: 128 x 16, crew 8, groups 8, threads 64;
    Light128x32: 128 x 32, crew 8, groups 16, threads 128;
    Light128x64: 128 x 64, crew 8, groups 32, threads 256;
    Light256x16: 256 x 16, crew 16, groups 8, threads 128;
    Light256x32: 256 x 32, crew 16, groups 16, threads 256;
}
