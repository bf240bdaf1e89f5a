//! The registry of kernels: the macro by which a method lists its instances, and the types of those lists.
//!
//! A kernel is a generic function, and an instance is that function with every parameter chosen: one PTX entry. The
//! instances that take one argument struct are a family. A planner asks a family for the instances of its element type,
//! and picks among them by their [`Room`], their [`Accuracy`] and what they [`Need`] of the device.

use crate::element::{Element, c64, c128};
use core::marker::PhantomData;

/// What a kernel uses beyond the instructions of sm_80.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Need {
    /// Clusters of this many blocks.
    Cluster(usize),
    /// Bulk copies, and the barriers that count their bytes.
    BulkCopies,
    /// The asynchronous products of a warpgroup.
    Wgmma,
    /// The f64 product of 16 × 8 times 8 × 8, which has twice the rate of sm_80's.
    WideF64,
}

/// The most that one block, or one cluster, holds. It is zero for a kernel that takes any size.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Room {
    pub matrices: usize,
    pub rows: usize,
    pub columns: usize,
}

impl Room {
    /// Room for one matrix, or for one part of it.
    pub const fn new(rows: u32, columns: u32) -> Room {
        Room { matrices: 1, rows: rows as usize, columns: columns as usize }
    }

    /// Whether a matrix of this shape fits.
    pub fn holds(self, rows: usize, columns: usize) -> bool {
        rows <= self.rows && columns <= self.columns
    }
}

/// The accuracy of a kernel's products, lowest first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Accuracy {
    /// About 11 bits.
    Tf32,
    /// About 16 bits.
    SplitBf16,
    /// That of the element type.
    Full,
}

/// What a launch needs to know of a kernel.
#[derive(Debug)]
pub struct KernelInfo {
    pub name: &'static str,
    pub needs: &'static [Need],
    /// The threads of a block.
    pub threads: u32,
    /// How many blocks must fit on one multiprocessor, which caps the registers of a thread.
    pub blocks_per_multiprocessor: u32,
    pub shared_bytes: u32,
    /// Runs one emulated thread. The pointer must be to the kernel's argument struct.
    #[cfg(not(target_arch = "nvptx64"))]
    pub run_thread: unsafe fn(*const u8),
}

/// An instance that takes the struct `A`.
pub struct Kernel<A> {
    pub info: KernelInfo,
    pub room: Room,
    pub accuracy: Accuracy,
    arguments: PhantomData<fn(A)>,
}

/// What a row of `kernels!` expands to.
impl<A> Kernel<A> {
    pub(crate) const fn new(info: KernelInfo) -> Self {
        Kernel { info, room: Room::new(0, 0), accuracy: Accuracy::Full, arguments: PhantomData }
    }

    pub(crate) const fn room(self, room: Room) -> Self {
        Kernel { room, ..self }
    }

    pub(crate) const fn accuracy(self, accuracy: Accuracy) -> Self {
        Kernel { accuracy, ..self }
    }

    pub(crate) const fn needs(self, needs: &'static [Need]) -> Self {
        Kernel { info: KernelInfo { needs, ..self.info }, ..self }
    }
}

/// The instances of one kernel, or of several that take the same arguments.
pub trait KernelFamily: 'static {
    type Arguments<T: Element>: 'static;
}

/// A family's instances for each element type.
pub struct Instances<F: KernelFamily> {
    pub(crate) f32: &'static [Kernel<F::Arguments<f32>>],
    pub(crate) f64: &'static [Kernel<F::Arguments<f64>>],
    pub(crate) c64: &'static [Kernel<F::Arguments<c64>>],
    pub(crate) c128: &'static [Kernel<F::Arguments<c128>>],
}

impl<F: KernelFamily> Instances<F> {
    pub(crate) const NONE: Self = Instances { f32: &[], f64: &[], c64: &[], c128: &[] };
}

/// An element type that has a list in [`Instances`].
pub trait Listed: Element {
    fn list<F: KernelFamily>(instances: &Instances<F>) -> &'static [Kernel<F::Arguments<Self>>];
}

macro_rules! listed {
    ($($element:ident),*) => {$(
        impl Listed for $element {
            fn list<F: KernelFamily>(instances: &Instances<F>) -> &'static [Kernel<F::Arguments<Self>>] {
                instances.$element
            }
        }
    )*};
}

listed!(f32, f64, c64, c128);

/// The elements, by the names that `kernels!` knows.
pub(crate) mod named {
    pub use crate::element::{c64, c128};
    pub use core::primitive::{f32, f64};
}

/// The blocks of a launch, along one axis.
#[derive(Clone, Copy, Debug)]
pub struct Grid {
    pub blocks: u32,
    /// The blocks of one cluster. It divides `blocks`.
    pub cluster: u32,
    /// The threads and the bytes of shared memory of each block, for a kernel that leaves those to its launch.
    pub block: Option<[u32; 2]>,
}

impl Grid {
    /// Independent blocks.
    pub fn blocks(count: usize) -> Grid {
        Grid::clusters(count, 1)
    }

    /// `count` clusters of `size` blocks.
    pub fn clusters(count: usize, size: usize) -> Grid {
        assert!(count * size <= i32::MAX as usize, "a grid holds fewer than 2^31 blocks");
        Grid { blocks: (count * size) as u32, cluster: size as u32, block: None }
    }

    /// The threads of each block of `kernel`.
    pub fn threads(self, kernel: &KernelInfo) -> u32 {
        self.block.map_or(kernel.threads, |[threads, _]| threads)
    }

    /// The shared memory of each block of `kernel`.
    pub fn shared_bytes(self, kernel: &KernelInfo) -> u32 {
        self.block.map_or(kernel.shared_bytes, |[_, bytes]| bytes)
    }
}

/// Whether a launch does nothing. `condition` is the second parameter of every entry: null, or the address of a word
/// that no thread changes during the launch, so that all decide alike.
#[cfg(target_arch = "nvptx64")]
#[inline(always)]
pub(crate) fn is_skipped(condition: crate::hw::global::Global<u32>) -> bool {
    condition.address() != 0 && condition.load() == 0
}

/// Declares the families of a module.
///
/// For the host, each becomes a function that lists the instances of an element type `T`, and `declared` lists them all.
/// For the GPU, each row becomes a PTX entry when `--cfg` names it.
///
/// A row gives the threads of a block, the blocks that must fit on a multiprocessor, and the type of the shared memory.
/// `room`, `accuracy` and `needs` may follow. Within a row, `T` is its element type.
macro_rules! kernels {
    ($(
        $(#[$doc:meta])*
        pub fn $family:ident -> $arguments:ty {$(
            $element:ident {$(
                $name:ident: threads $threads:expr, blocks $blocks:expr, shared $shared:ty $(, $key:ident $value:expr)*
                    => $body:expr;
            )*}
        )*}
    )*) => {
        $($($(
            #[cfg(all(target_arch = "nvptx64", $name))]
            const _: () = {
                type T = $crate::entry::named::$element;

                #[unsafe(no_mangle)]
                pub extern "ptx-kernel" fn $name(arguments: $arguments, condition: $crate::hw::global::Global<u32>) {
                    if !$crate::entry::is_skipped(condition) {
                        $body(arguments)
                    }
                }
            };
        )*)*)*

        $(
            $(#[$doc])*
            #[cfg(not(target_arch = "nvptx64"))]
            pub fn $family<T: $crate::entry::Listed>() -> &'static [$crate::entry::Kernel<$arguments>] {
                use $crate::entry::{KernelFamily, Instances, Kernel, KernelInfo};
                struct This;
                impl KernelFamily for This {
                    type Arguments<T: $crate::element::Element> = $arguments;
                }
                #[allow(clippy::needless_update, reason = "a family may lack an element type")]
                static INSTANCES: Instances<This> = Instances {
                    $($element: {
                        #[allow(dead_code)]
                        type T = $crate::entry::named::$element;
                        &[$(
                            Kernel::new(KernelInfo {
                                name: stringify!($name),
                                needs: &[],
                                threads: $threads,
                                blocks_per_multiprocessor: $blocks,
                                shared_bytes: size_of::<$shared>() as u32,
                                // SAFETY: the caller of `run_thread` passes a pointer to this type.
                                run_thread: |arguments| $body(unsafe { arguments.cast::<$arguments>().read_unaligned() }),
                            })$(.$key($value))*
                        ),*]
                    },)*
                    ..Instances::NONE
                };
                T::list(&INSTANCES)
            }
        )*

        /// Every instance of this module.
        #[cfg(not(target_arch = "nvptx64"))]
        pub(crate) fn declared() -> Vec<&'static $crate::entry::KernelInfo> {
            let mut all = Vec::new();
            $($(all.extend($family::<$crate::entry::named::$element>().iter().map(|kernel| &kernel.info));)*)*
            all
        }
    };
}

pub(crate) use kernels;
