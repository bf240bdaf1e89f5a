//! Copies matrices to or from double precision.

use crate::tile::cut::{Cut, Share, THREADS};
use crate::tile::{Batch, Element};

#[repr(C)]
#[derive(Clone, Copy)]
pub struct Arguments<T: Element> {
    pub plain: Batch<T>,
    pub wide: Batch<T::Wide>,
    /// Whether `wide` is written, and not read.
    pub widens: bool,
    pub cut: Cut,
}

pub fn convert<T: Element>(Arguments { plain, wide, widens, cut }: Arguments<T>) {
    fn copy<S: Element, U: Element>(share: Share, source: Batch<S>, target: Batch<U>) {
        let target = target.matrix(share.matrix);
        share.for_each(
            source,
            |_| 0,
            |row, value, _| target.at(row, share.column).store_if(row < share.end, value.converted()),
        )
    }
    if widens { copy(cut.share(plain), plain, wide) } else { copy(cut.share(plain), wide, plain) }
}

crate::entry::kernels! {
    /// The instances of [`convert`].
    pub fn instances -> Arguments<T> {
        f32 {
            convert_f32: threads THREADS, blocks 4, shared () => convert;
        }
        f64 {
            convert_f64: threads THREADS, blocks 4, shared () => convert;
        }
        c64 {
            convert_c64: threads THREADS, blocks 4, shared () => convert;
        }
        c128 {
            convert_c128: threads THREADS, blocks 4, shared () => convert;
        }
    }
}
