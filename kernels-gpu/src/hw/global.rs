//! Typed addresses in global memory, and the atomic accesses that [`handoff`](crate::handoff) is made of.

use super::twin::memory as twin;
use super::{Plain, from_vectors, from_words, has_two_vectors, to_vectors, to_words};
use core::marker::PhantomData;

/// The address of a `T` in global memory.
///
/// The lowest bit of a complex number's address says that it is *conjugated*: loads and stores through it conjugate the
/// value. Offsets keep that bit, so any view can stand for its conjugate at no cost to the kernel that takes it. Such an
/// address is never aligned for vectors, and no asynchronous copy or atomic access takes it.
#[repr(transparent)]
pub struct Global<T> {
    address: u64,
    target: PhantomData<T>,
}

impl<T> Clone for Global<T> {
    #[inline(always)]
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for Global<T> {}

impl<T> Global<T> {
    #[inline(always)]
    pub fn new(address: u64) -> Self {
        Global { address, target: PhantomData }
    }

    #[inline(always)]
    pub fn address(self) -> u64 {
        self.address
    }

    /// The address `count` values of `T` further on.
    #[inline(always)]
    pub fn offset(self, count: impl Into<i64>) -> Self {
        Global::new(self.address.wrapping_add_signed(count.into().wrapping_mul(size_of::<T>() as i64)))
    }

    #[inline(always)]
    pub fn cast<U>(self) -> Global<U> {
        Global::new(self.address)
    }
}

impl<T, const N: usize> Global<[T; N]> {
    /// The address of an element.
    #[inline(always)]
    #[track_caller]
    pub fn at(self, index: u32) -> Global<T> {
        debug_assert!((index as usize) < N, "index {index} overruns a global array of {N}");
        self.cast::<T>().offset(index)
    }
}

impl<T: Plain> Global<T> {
    /// The address through which the same memory holds the conjugates.
    #[inline(always)]
    pub fn conjugated(self) -> Self {
        Global::new(self.address ^ u64::from(T::HAS_CONJUGATE))
    }

    #[inline(always)]
    pub fn is_conjugated(self) -> bool {
        T::HAS_CONJUGATE && self.address & 1 != 0
    }

    /// The address through which memory is seen as it is.
    #[inline(always)]
    pub fn unconjugated(self) -> Self {
        Global::new(self.address & !u64::from(T::HAS_CONJUGATE))
    }

    #[inline(always)]
    #[track_caller]
    pub fn load(self) -> T {
        self.load_if(true)
    }

    /// Loads without a branch. Gives zero, and touches nothing, unless `wanted`.
    #[inline(always)]
    #[track_caller]
    pub fn load_if(self, wanted: bool) -> T {
        if const { has_two_vectors::<T>() } {
            let second = self.address.wrapping_add(16);
            from_vectors([twin::load_global(self.address, 16, wanted), twin::load_global(second, 16, wanted)])
        } else if const { T::HAS_CONJUGATE } {
            let stored = twin::load_global(self.unconjugated().address, size_of::<T>(), wanted);
            from_words::<T, 4>(stored).seen_through(self.is_conjugated())
        } else {
            from_words(twin::load_global(self.address, size_of::<T>(), wanted))
        }
    }

    #[inline(always)]
    #[track_caller]
    pub fn store(self, value: T) {
        self.store_if(true, value);
    }

    /// Stores without a branch.
    #[inline(always)]
    #[track_caller]
    pub fn store_if(self, wanted: bool, value: T) {
        if const { has_two_vectors::<T>() } {
            let [first, second] = to_vectors(value);
            twin::store_global(self.address, 16, wanted, first);
            twin::store_global(self.address.wrapping_add(16), 16, wanted, second);
        } else if const { T::HAS_CONJUGATE } {
            let stored = to_words(value.seen_through(self.is_conjugated()));
            twin::store_global(self.unconjugated().address, size_of::<T>(), wanted, stored);
        } else {
            twin::store_global(self.address, size_of::<T>(), wanted, to_words(value));
        }
    }
}

impl<T: Plain> Global<T> {
    /// Stores 4 or 8 bytes at once, for a running block to [`peek`](Self::peek_if) at. It orders nothing else.
    #[inline(always)]
    #[track_caller]
    pub fn post_if(self, wanted: bool, value: T) {
        twin::post(self.address, size_of::<T>(), wanted, to_words(value));
    }

    /// Loads 4 or 8 bytes at once, past this multiprocessor's cache. Gives zero unless `wanted`.
    #[inline(always)]
    #[track_caller]
    pub fn peek_if(self, wanted: bool) -> T {
        from_words(twin::peek(self.address, size_of::<T>(), wanted))
    }
}

impl Global<u32> {
    /// Adds atomically and returns the old value. It orders nothing else.
    #[inline(always)]
    #[track_caller]
    pub fn fetch_add(self, amount: u32) -> u32 {
        twin::fetch_add(self.address, amount)
    }

    /// Adds 1 atomically, or goes from `last` back to 0, and returns the old value. It orders nothing else.
    #[inline(always)]
    #[track_caller]
    pub fn fetch_increment(self, last: u32) -> u32 {
        twin::fetch_increment(self.address, last)
    }

    /// Raises the value to at least `value`, atomically. It orders nothing else.
    #[inline(always)]
    #[track_caller]
    pub fn raise_to(self, value: u32) {
        twin::raise_to(self.address, value);
    }

    /// Adds atomically, after every write that this thread made or has waited for at a barrier.
    #[inline(always)]
    #[track_caller]
    pub fn release_add(self, amount: u32) {
        twin::release_add(self.address, amount);
    }

    /// Waits until the value is at least `least`, and sees every write released into it. Traps after many seconds.
    #[inline(always)]
    #[track_caller]
    pub fn wait_for(self, least: u32) -> u32 {
        twin::wait_for(self.address, least)
    }
}
