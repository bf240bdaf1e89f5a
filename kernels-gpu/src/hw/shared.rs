//! Typed addresses in the block's shared memory.

use super::twin::memory as twin;
use super::{Plain, from_vectors, from_words, has_two_vectors, to_vectors, to_words};
use core::marker::PhantomData;

/// The address of a `T` in shared memory.
pub struct Shared<T> {
    address: u32,
    target: PhantomData<T>,
}

impl<T> Clone for Shared<T> {
    #[inline(always)]
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for Shared<T> {}

/// The block's shared memory, aligned to 1024 bytes. `T` is the struct that the kernel's entry names.
#[inline(always)]
pub fn dynamic_shared_mem<T>() -> Shared<T> {
    Shared { address: twin::shared_base(), target: PhantomData }
}

/// `field!(shared.name)` is the address of that field of the struct at `shared`.
#[macro_export]
macro_rules! field {
    ($shared:ident $(. $name:ident)+) => {
        // SAFETY: `project` passes a pointer to room for the whole struct, and nothing is read through it.
        $shared.project(|whole| unsafe { &raw const (*whole)$(.$name)+ })
    };
}

impl<T> Shared<T> {
    #[inline(always)]
    pub fn address(self) -> u32 {
        self.address
    }

    /// The address `count` values of `T` further on.
    #[inline(always)]
    pub fn offset(self, count: u32) -> Self {
        self.offset_bytes(count.wrapping_mul(size_of::<T>() as u32))
    }

    #[inline(always)]
    pub fn offset_bytes(self, bytes: u32) -> Self {
        Shared { address: self.address.wrapping_add(bytes), target: PhantomData }
    }

    /// The address with `bits` inverted, as in a swizzle.
    #[inline(always)]
    pub fn flip(self, bits: u32) -> Self {
        Shared { address: self.address ^ bits, target: PhantomData }
    }

    #[inline(always)]
    pub fn cast<U>(self) -> Shared<U> {
        Shared { address: self.address, target: PhantomData }
    }

    /// The address of the part that `part` picks; see [`field!`](crate::field).
    #[inline(always)]
    pub fn project<U>(self, part: impl FnOnce(*const T) -> *const U) -> Shared<U> {
        let room = core::mem::MaybeUninit::<T>::uninit(); // Only its address is used, so the optimiser removes it.
        self.offset_bytes((part(room.as_ptr()).addr() - room.as_ptr().addr()) as u32).cast()
    }
}

impl<T, const N: usize> Shared<[T; N]> {
    /// The address of an element.
    #[inline(always)]
    #[track_caller]
    pub fn at(self, index: u32) -> Shared<T> {
        debug_assert!((index as usize) < N, "index {index} overruns a shared array of {N}");
        self.cast::<T>().offset(index)
    }
}

impl<T: Plain> Shared<T> {
    #[inline(always)]
    #[track_caller]
    pub fn load(self) -> T {
        if const { has_two_vectors::<T>() } {
            return from_vectors([twin::load_shared(self.address, 16), twin::load_shared(self.address + 16, 16)]);
        }
        from_words(twin::load_shared(self.address, size_of::<T>()))
    }

    /// Loads up to 16 bytes without a branch. Unless `wanted`, it gives `otherwise` and touches nothing.
    #[inline(always)]
    #[track_caller]
    pub fn load_or(self, wanted: bool, otherwise: T) -> T {
        from_words(twin::load_shared_or(self.address, size_of::<T>(), wanted, to_words(otherwise)))
    }

    #[inline(always)]
    #[track_caller]
    pub fn store(self, value: T) {
        if const { has_two_vectors::<T>() } {
            let [first, second] = to_vectors(value);
            twin::store_shared(self.address, 16, first);
            twin::store_shared(self.address + 16, 16, second);
        } else {
            twin::store_shared(self.address, size_of::<T>(), to_words(value));
        }
    }

    /// Stores without a branch, so that the work that leads to `value` can overlap with what precedes it.
    #[inline(always)]
    #[track_caller]
    pub fn store_if(self, wanted: bool, value: T) {
        if const { has_two_vectors::<T>() } {
            let [first, second] = to_vectors(value);
            twin::store_shared_if(self.address, 16, wanted, first);
            twin::store_shared_if(self.address + 16, 16, wanted, second);
        } else {
            twin::store_shared_if(self.address, size_of::<T>(), wanted, to_words(value));
        }
    }
}

impl Shared<f64> {
    /// [`load`](Self::load), as one value and not as two words, which ptxas moves before the tensor cores can take them.
    #[inline(always)]
    #[track_caller]
    pub fn load_double(self) -> f64 {
        twin::load_shared_double(self.address)
    }

    /// The same for the two values of a vector. Joining their words would take eight more statements of PTX.
    #[inline(always)]
    #[track_caller]
    pub fn load_doubles(self) -> [f64; 2] {
        twin::load_shared_doubles(self.address)
    }
}
