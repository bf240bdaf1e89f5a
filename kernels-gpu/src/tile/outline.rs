//! Triangles within a rectangle, whose other elements count as zeros and are never read.

use core::ops::Range;

/// Which elements of a matrix are stored.
#[repr(C)]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Outline {
    /// Whether those below the diagonal are.
    pub below: bool,
    /// Whether those above it are.
    pub above: bool,
    /// Whether the diagonal counts as ones, whatever is stored there.
    pub unit: bool,
}

impl Outline {
    pub const FULL: Outline = Outline { below: true, above: true, unit: false };
    pub const LOWER: Outline = Outline { above: false, ..Self::FULL };
    pub const UPPER: Outline = Outline { below: false, ..Self::FULL };
    /// That of the reflectors in an H.
    pub const UNIT_LOWER: Outline = Outline { unit: true, ..Self::LOWER };

    #[inline(always)]
    pub fn transposed(self) -> Outline {
        Outline { below: self.above, above: self.below, ..self }
    }

    /// Whether an element is stored.
    #[inline(always)]
    pub fn holds(self, row: u32, column: u32) -> bool {
        (self.below | (row <= column)) & (self.above | (row >= column)) & !(self.unit & (row == column))
    }

    /// Whether every element of a block is stored.
    #[inline(always)]
    pub fn covers(self, rows: Range<u32>, columns: Range<u32>) -> bool {
        let (is_below, is_above) = (rows.start >= columns.end, columns.start >= rows.end);
        (self.below & is_below) | (self.above & is_above) | (self.below & self.above)
    }

    /// Those of `columns` in which any of `rows` is not zero.
    #[inline(always)]
    pub fn columns_of(self, rows: Range<u32>, columns: Range<u32>) -> Range<u32> {
        let start = if self.below { columns.start } else { columns.start.max(rows.start) };
        start..if self.above { columns.end } else { columns.end.min(rows.end) }
    }
}
