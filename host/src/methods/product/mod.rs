//! Plans the general matrix product, and chooses its method.
//!
//! A block computes one tile of C, and walks the inner dimension in steps. Where the tiles are too few to fill the GPU,
//! the inner dimension is cut into parts (split-K), and a second launch adds their products.

mod complex;
pub mod thin;
mod wide;

use crate::Element;
use crate::element::Tag;
use crate::plan::{Bindings, Branch, Builder, Measure, Operand, ProductMethod, Shifts};
use kernels_gpu::element::Scalar;
use kernels_gpu::entry::{Grid, Kernel};
use kernels_gpu::hw::warp::LANES;
use kernels_gpu::multiply::packed::{self, PackedChunk};
use kernels_gpu::multiply::threads::{self, PartArguments};
use kernels_gpu::multiply::{Arguments, Lines, Target, Tiling, instances, warpgroups, warps};
use kernels_gpu::scaling::Window;

pub use kernels_gpu::multiply::Written;
pub use kernels_gpu::tile::Outline;
pub use wide::{inner_products, rough_inner_products, times_wide};

/// `c ← factor·a·b`, or `c ← c + factor·a·b`, in the plan's precision. `c` overlaps neither `a` nor `b`.
///
/// If the inner dimension may be badly scaled, then `b` must be dense, or the product [balanced](Self::balanced).
#[derive(Clone, Copy)]
#[doc(alias = "gemm")]
pub struct Multiply<T> {
    pub a: Operand<T>,
    pub b: Operand<T>,
    pub c: Operand<T>,
    /// Those of `a` and `b`.
    pub outlines: [Outline; 2],
    pub written: Written,
    pub adds: bool,
    /// A power of two or its negative. It is 1 or −1 if the product is added.
    pub factor: f64,
    /// Those of the columns of `a`, if they have been measured.
    pub balance: Shifts,
    /// Whether the warpgroups may take it. Their products keep a bit or two less than f32 has, however short they are.
    pub may_pack: bool,
}

/// A part shorter than this many steps spends more time filling its pipeline than multiplying.
const FEWEST_STEPS: usize = 4;

/// A matrix with no more multiplications than this would fill a small corner of a tile.
const MOST_TINY: usize = 1 << 13;

/// Packing B is a launch and a pass over it. It pays from so many multiplications, with so many rows and columns.
const FEWEST_FOR_WARPGROUPS: (usize, usize) = (1 << 28, 96);

/// The tiles of a product, and the parts that its inner dimension is cut into.
#[derive(Clone, Copy)]
struct Cut {
    tiling: Tiling,
    parts: usize,
}

impl<T: Element> Multiply<T> {
    /// `c ← a·b`.
    pub fn assign(c: Operand<T>, a: Operand<T>, b: Operand<T>) -> Self {
        let (outlines, balance) = ([Outline::FULL; 2], Shifts::none());
        Multiply { a, b, c, outlines, written: Written::All, adds: false, factor: 1.0, balance, may_pack: true }
    }

    /// `c ← c − a·b`.
    pub fn subtract(c: Operand<T>, a: Operand<T>, b: Operand<T>) -> Self {
        Multiply { adds: true, factor: -1.0, ..Self::assign(c, a, b) }
    }

    /// Plans to measure the columns of `a`, in workspace of the current scope, if the method can use their sizes.
    ///
    /// That runs beside the steps that follow, until the product waits for the branch. `a` is full or upper triangular.
    pub fn balanced(self, plan: &mut Builder) -> (Self, Branch) {
        if self.choose(plan) != ProductMethod::Warpgroups {
            return (Multiply { may_pack: false, ..self }, plan.beside(|_| ()));
        }
        let (a, upper) = (self.a.distinct(), !self.outlines[0].below);
        let shifts = Shifts::new(plan, a.shape(), Window::UNIT);
        let measured = plan.beside(|plan| Measure { upper, ..Measure::new(a, shifts) }.plan(plan));
        (Multiply { balance: shifts.repeated(self.a.batch), ..self }, measured)
    }

    /// Plans the product, [balanced](Self::balanced).
    pub fn plan_balanced(self, plan: &mut Builder) {
        plan.scoped(|plan| {
            let (product, measured) = self.balanced(plan);
            plan.wait_for(&measured);
            product.plan(plan)
        })
    }

    /// The method that its plan has.
    pub fn choose(self, plan: &Builder) -> ProductMethod {
        let ([batch, rows, columns], inner) = (self.c.shape(), self.a.columns);
        let has_warpgroups = match T::TAG {
            Tag::F32 => plan.usable(instances::by_warpgroups::<f32>()).next().is_some(),
            Tag::F64 | Tag::C64 | Tag::C128 => false,
        };
        let (work, side) = FEWEST_FOR_WARPGROUPS;
        let (count, is_wide) = (batch * rows * columns * inner, rows.min(columns).min(2 * inner) >= side);
        let is_large = is_wide && count >= work;
        // In double precision the real kernels are only a little faster.
        let pays_as_real = is_wide && count >= if T::TAG.is_double() { 2 * work } else { work / 2 };
        let is_thin = self.is_thin() && plan.device.fast_f64;
        let fills_thin_block = is_thin && rows.max(columns) >= 128;
        let is_tiny = rows * columns * inner <= MOST_TINY && inner <= 64 && !fills_thin_block;
        let wants = |method, suits| plan.tuning.multiply_method.map_or(suits, |forced| forced == method);
        if has_warpgroups && self.may_pack && wants(ProductMethod::Warpgroups, is_large) {
            ProductMethod::Warpgroups
        } else if self.may_pack && self.has_real_form() && wants(ProductMethod::Real, pays_as_real) {
            ProductMethod::Real
        } else if wants(ProductMethod::Threads, is_tiny) {
            ProductMethod::Threads
        } else if self.is_thin() && wants(ProductMethod::Thin, is_thin) {
            ProductMethod::Thin
        } else {
            ProductMethod::Warps
        }
    }

    /// Adds the product's launches to `plan`. Their workspace is at most 20 MiB on 132 multiprocessors, and for the
    /// warpgroups a padded copy of `b`.
    pub fn plan(mut self, plan: &mut Builder) {
        [self.a, self.b, self.c] = Operand::first_plain([self.a, self.b, self.c]);
        let Multiply { a, b, c, .. } = self;
        assert!(a.rows == c.rows && b.columns == c.columns && a.columns == b.rows, "the shapes do not make a product");
        if c.shape().contains(&0) {
            return;
        }
        let method = self.choose(plan);
        let cut = match method {
            ProductMethod::Threads => return self.by_threads(plan),
            ProductMethod::Thin => return self.thinly(plan),
            ProductMethod::Real => return self.as_real(plan),
            ProductMethod::Warps => self.cut_for_warps(plan, instances::by_warps()),
            ProductMethod::Warpgroups => self.cut_for_warpgroups(plan),
        };
        match method {
            ProductMethod::Warps => self.by_warps(plan, cut, instances::by_warps()),
            _ => self.in_parts(plan, cut, Self::by_warpgroups),
        }
    }

    /// Has `launch` plan the product, into workspace if the `cut` has several parts, and adds those.
    fn in_parts(self, plan: &mut Builder, cut: Cut, launch: impl FnOnce(Self, &mut Builder, Cut)) {
        let (c, asked) = (self.c, Cut { parts: plan.tuning.multiply_parts.unwrap_or(cut.parts), ..cut });
        let cut = Cut { parts: self.a.columns.div_ceil(self.part_length(asked)).max(1), ..cut };
        plan.scoped(|plan| {
            if cut.parts == 1 {
                return launch(self, plan, cut);
            }
            let products = plan.scratch([c.batch * cut.parts, c.rows, c.columns]);
            let written = if self.written == Written::All { Written::All } else { Written::Lower };
            launch(Multiply { c: products, adds: false, written, ..self }, plan, cut);
            add_parts(plan, products, c, self.written, self.adds)
        });
    }

    /// The product that gives the transpose of `c`. It must write all of that.
    fn transposed(self) -> Self {
        let [a, b, c] = [self.b, self.a, self.c].map(Operand::transposed);
        Multiply { a, b, c, outlines: [self.outlines[1], self.outlines[0]].map(Outline::transposed), ..self }
    }

    /// The tiles of one matrix.
    fn tiles(self, tiling: Tiling) -> usize {
        tiling.count([self.c.rows as u32, self.c.columns as u32], self.written)
    }

    /// Those of them that have any work.
    fn written_tiles(self, tiling: Tiling) -> usize {
        let [height, width] = [tiling.rows, tiling.columns].map(|length| length as usize);
        let reach = |row: usize| if self.written == Written::All { usize::MAX } else { row + height };
        (0..self.c.rows).step_by(height).map(|row| self.c.columns.min(reach(row)).div_ceil(width)).sum()
    }

    fn steps(self, tiling: Tiling) -> usize {
        self.a.columns.div_ceil(tiling.depth as usize)
    }

    fn part_length(self, Cut { tiling, parts }: Cut) -> usize {
        self.steps(tiling).max(1).div_ceil(parts) * tiling.depth as usize
    }

    /// The cut that finishes soonest, by a model of its cost. Its unit of time is about one step of a 64 × 64 tile.
    fn cut_for_warps(self, plan: &Builder, kernels: &'static [Kernel<Arguments<T>>]) -> Cut {
        let (multiprocessors, tiles) =
            (plan.device.multiprocessors, |tiling| self.c.batch * self.written_tiles(tiling));
        let mut sizes = Vec::from_iter(plan.usable(kernels).map(|kernel| kernel.room.rows));
        sizes.dedup();
        // In double precision the large tile keeps one chain of sums, which suits only what LAPACK does by blocks too.
        if T::TAG.is_double() && sizes.len() > 1 && self.c.rows < sizes[0] && plan.tuning.multiply_rows.is_none() {
            sizes.remove(0);
        }
        if let Some(forced) = plan.tuning.multiply_rows.filter(|forced| sizes.contains(forced)) {
            sizes = vec![forced];
        }
        let choices = sizes.into_iter().flat_map(|rows| {
            let tiling = warps::tiling::<T>(rows as u32);
            let most = (4 * multiprocessors * 64 / rows.max(64) / tiles(tiling)).min(self.steps(tiling) / FEWEST_STEPS);
            (1..=most.max(1)).map(move |parts| Cut { tiling, parts })
        });
        let time = |&Cut { tiling, parts }: &Cut| {
            // A lone block leaves its multiprocessor idle at each barrier, and the small tile moves a third more data.
            let rounds = ((tiles(tiling) * parts).div_ceil(multiprocessors) as f64).max(1.4);
            let step_time = if tiling.rows == 128 { 2.0 } else { 1.1 };
            let summing = if parts > 1 { 8.0 + parts as f64 / 8.0 } else { 0.0 };
            (rounds * step_time * (self.steps(tiling).div_ceil(parts) + 2) as f64 + summing) as u64
        };
        choices.min_by_key(time).expect("one part is always a choice")
    }

    /// The same, in units of one step.
    fn cut_for_warpgroups(self, plan: &Builder) -> Cut {
        let (tiling, multiprocessors) = (warpgroups::TILING, plan.device.multiprocessors);
        let (tiles, steps) = (self.c.batch * self.tiles(tiling), self.steps(tiling));
        let time = |&parts: &usize| {
            let summing = if parts > 1 { 4 + 3 * tiles * parts / multiprocessors } else { 0 };
            (tiles * parts).div_ceil(multiprocessors) * (steps.div_ceil(parts) + 2) + summing
        };
        let most = (2 * multiprocessors / tiles).min(steps / FEWEST_STEPS).max(1);
        Cut { tiling, parts: (1..=most).min_by_key(time).expect("one part is always a choice") }
    }

    fn target(self, at: &Bindings) -> Target<T> {
        Target { c: at.batch(self.c), written: self.written, adds: self.adds.into() }
    }

    fn arguments(self, cut: Cut) -> impl Fn(&Bindings) -> Arguments<T> + Copy {
        let (part_length, tiles) = (self.part_length(cut) as u32, self.tiles(cut.tiling) as u32);
        move |at| Arguments {
            a: Lines { batch: at.batch(self.a), outline: self.outlines[0] },
            b: Lines { batch: at.batch(self.b.transposed()), outline: self.outlines[1].transposed() },
            target: self.target(at),
            factor: T::Component::rounded_from(self.factor),
            parts: cut.parts as u32,
            part_length,
            tiles,
        }
    }

    fn thread_grid(self) -> Grid {
        Grid::blocks(self.c.shape().iter().product::<usize>().div_ceil(threads::THREADS as usize))
    }

    fn by_threads(self, plan: &mut Builder) {
        let at_once = (i32::MAX as usize / (self.c.rows * self.c.columns)).max(1);
        for first in (0..self.c.batch).step_by(at_once) {
            let [a, b, c] = [self.a, self.b, self.c].map(|all| all.matrices(first..all.batch.min(first + at_once)));
            let (part, whole) = (Multiply { a, b, c, ..self }, Cut { tiling: warps::tiling::<T>(64), parts: 1 });
            plan.launch(plan.instance(instances::by_threads()), part.thread_grid(), part.arguments(whole));
        }
    }

    fn by_warps(self, plan: &mut Builder, cut: Cut, kernels: &'static [Kernel<Arguments<T>>]) {
        self.in_parts(plan, cut, |product, plan, cut| product.launch_warps(plan, cut, kernels))
    }

    fn launch_warps(self, plan: &mut Builder, cut: Cut, kernels: &'static [Kernel<Arguments<T>>]) {
        let kernel = plan.usable(kernels).find(|kernel| kernel.room.rows == cut.tiling.rows as usize);
        let grid = Grid::blocks(self.c.batch * self.tiles(cut.tiling));
        plan.launch(kernel.expect("each tile has a portable instance"), grid, self.arguments(cut));
    }

    fn by_warpgroups(self, plan: &mut Builder, cut: Cut) {
        let Multiply { a, b, c, outlines, written, adds, factor, balance, may_pack } = self;
        let [a, b, c] = [a, b, c].map(Operand::cast::<f32>);
        let single = Multiply { a, b, c, outlines, written, adds, factor, balance, may_pack };
        let (product, across) = (single.arguments(cut), b.columns.div_ceil(cut.tiling.columns as usize));
        let chunks = plan.scratch::<PackedChunk>([1, 1, b.batch * across * self.steps(cut.tiling)]);
        plan.launch(plan.instance(instances::pack::<f32>()), Grid::blocks(chunks.columns), move |at| {
            packed::Arguments { b: product(at).b, balance: balance.bound(at), chunks: at.pointer(chunks) }
        });
        // Blocks that take several tiles hide the ends of each. Long tiles of unequal lengths are left to the GPU to deal.
        let is_uneven = (outlines != [Outline::FULL; 2] || written != Written::All) && self.steps(cut.tiling) > 16;
        // Such blocks do not yield, so in the background they leave a part of the GPU to the other steps.
        let multiprocessors =
            plan.device.multiprocessors - usize::from(plan.is_background) * plan.device.multiprocessors / 6;
        let most_blocks = if is_uneven && !plan.is_background { usize::MAX } else { multiprocessors };
        let grid = Grid::blocks(most_blocks.min(c.batch * self.tiles(cut.tiling)));
        plan.launch(plan.instance(instances::by_warpgroups::<f32>()), grid, move |at| warpgroups::Arguments {
            product: product(at),
            chunks: at.pointer(chunks),
        });
    }
}

/// Gives each matrix of `c` the sum of as many `products` as there are for it.
fn add_parts<T: Element>(plan: &mut Builder, products: Operand<T>, c: Operand<T>, written: Written, adds: bool) {
    let (parts, elements) = (products.batch / c.batch, c.shape().iter().product::<usize>());
    // Lanes share an element as long as the GPU has threads to spare.
    let spare = (1024 * plan.device.multiprocessors / elements).clamp(1, LANES as usize);
    let crew_bits = parts.div_ceil(threads::TOGETHER as usize).next_power_of_two().min(spare).ilog2();
    let grid = Grid::blocks((elements << crew_bits).div_ceil(threads::THREADS as usize));
    plan.launch(plan.instance(instances::add_parts()), grid, move |at| PartArguments {
        products: at.batch(products),
        target: Target { c: at.batch(c), written, adds: adds.into() },
        parts: parts as u32,
        crew_bits,
    });
}
