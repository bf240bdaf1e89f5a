//! How a matrix is cut into tiles, and the order in which they are handed out.

use crate::cholesky::SIDE;
use crate::tile::divide;

/// The cuts of one axis, counted in blocks of 16 rows.
///
/// The short tile comes first. It then makes a narrow first column of tiles, which have nothing to sum. If it came
/// last, it would make a last row of tiles whose sums take as long as those of full ones.
#[repr(C)]
#[derive(Clone, Copy, Debug)]
pub struct Tiling {
    pub tiles: u32,
    first_width: u32,
    full_width: u32,
}

impl Tiling {
    pub fn new(order: u32, full_width: u32) -> Tiling {
        let blocks = order.div_ceil(SIDE);
        let tiles = blocks.div_ceil(full_width);
        Tiling { tiles, first_width: blocks - (tiles - 1) * full_width, full_width }
    }

    /// The blocks before `tile`.
    pub fn start(self, tile: u32) -> u32 {
        if tile == 0 { 0 } else { self.first_width + (tile - 1) * self.full_width }
    }

    pub fn width(self, tile: u32) -> u32 {
        if tile == 0 { self.first_width } else { self.full_width }
    }

    /// The rows of the matrix, rounded up to whole blocks.
    pub fn padded_order(self) -> u32 {
        SIDE * self.start(self.tiles)
    }

    /// The slabs in the rows of tiles above `row`, each as far as the diagonal.
    pub fn slabs_above(self, row: u32) -> u32 {
        row * self.first_width + self.full_width * triangle(row.saturating_sub(1))
    }

    /// The tiles on and below the diagonal.
    pub fn tile_count(self) -> u32 {
        triangle(self.tiles)
    }
}

fn triangle(side: u32) -> u32 {
    side * (side + 1) / 2
}

/// One tile of one matrix.
#[derive(Clone, Copy)]
pub struct TileIndex {
    pub matrix: u32,
    pub row: u32,
    pub column: u32,
}

/// Turns increasing tickets into tiles, so that each depends only on those of earlier tickets.
///
/// The columns of tiles go in groups. First come a group's tiles in the triangle on the diagonal, for all matrices in
/// turn, since the rest waits for them. Then come each matrix's tiles below, row by row: those that run together read
/// the same slabs, and find them in L2.
pub struct TileOrder {
    tiles: u32,
    matrices: u32,
    group: u32,
    /// The first column of the current group, and its first ticket.
    column: u32,
    first_ticket: u32,
}

impl TileOrder {
    pub fn new(tiling: Tiling, matrices: u32, group: u32) -> TileOrder {
        TileOrder { tiles: tiling.tiles, matrices, group, column: 0, first_ticket: 0 }
    }

    pub fn tile(&mut self, ticket: u32) -> Option<TileIndex> {
        while self.column < self.tiles {
            let columns = self.group.min(self.tiles - self.column);
            let (head, body) = (triangle(columns), columns * (self.tiles - self.column - columns));
            let place = ticket - self.first_ticket;
            if place < head * self.matrices {
                let (tile, matrix) = divide(place, self.matrices);
                let mut row = 0;
                while triangle(row + 1) <= tile {
                    row += 1;
                }
                return Some(TileIndex { matrix, row: self.column + row, column: self.column + tile - triangle(row) });
            }
            if place < (head + body) * self.matrices {
                let (matrix, tile) = divide(place - head * self.matrices, body);
                let (row, column) = divide(tile, columns);
                return Some(TileIndex { matrix, row: self.column + columns + row, column: self.column + column });
            }
            self.first_ticket += (head + body) * self.matrices;
            self.column += columns;
        }
        None
    }
}
