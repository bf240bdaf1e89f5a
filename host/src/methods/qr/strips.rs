//! Plans the QR, and the products with Q, whose [strips](kernels_gpu::qr::strips) are one launch.

use super::with_accuracy_for;
use crate::Element;
use crate::element::Tag;
use crate::plan::{Builder, Operand, Shifts};
use kernels_gpu::entry::{Grid, Kernel};
use kernels_gpu::handoff::cluster::MOST_BLOCKS;
use kernels_gpu::hw::global::Global;
use kernels_gpu::hw::warp::LANES;
use kernels_gpu::qr::strips::reflectors::{self, Record, records_before};
use kernels_gpu::qr::strips::team::Layout;
use kernels_gpu::qr::strips::{self, Arguments, instances};

const SIDE: usize = strips::SIDE as usize;

/// Up to this many rows, a tile is mostly padding, and the errors of split products are too few to average out.
const TINY: usize = 32;

type Holder<T> = (&'static Kernel<Arguments<T>>, Layout);

/// The kernel in which so many `blocks`, with so many `warps` or more, share a strip of `rows` rows, and the layout of each.
fn holder<T: Element>(plan: &Builder, rows: usize, [blocks, warps]: [usize; 2]) -> Option<Holder<T>> {
    let size = plan.tuning.strips_size.as_deref().unwrap_or_default();
    let kernels = if blocks > 1 { instances::shared_strips() } else { instances::strips() };
    let usable = plan.usable(kernels).filter(|kernel| rows > TINY && kernel.info.name.contains(size));
    let with_layout = |kernel: &'static Kernel<Arguments<T>>| {
        let most_warps = (kernel.info.threads / LANES) as usize;
        let (panels, bands) = (kernel.room.columns / SIDE, kernel.room.rows / SIDE / most_warps);
        let warps = rows.div_ceil(blocks * bands * SIDE).max(plan.tuning.strips_warps.unwrap_or(warps).min(most_warps));
        (kernel, Layout { panels: panels as u32, bands: bands as u32, warps: warps as u32, blocks: blocks as u32 })
    };
    let fits = |(kernel, layout): &Holder<T>| {
        rows <= blocks * kernel.room.rows && layout.bytes::<T>() as usize <= plan.device.shared_bytes
    };
    // A block that has a multiprocessor to itself leaves it idle at every barrier.
    let is_alone = |(kernel, layout): &Holder<T>| 2 * layout.warps * LANES > kernel.info.threads;
    let mut holders = usable.map(with_layout).filter(fits).peekable();
    let first = *holders.peek()?;
    let is_alike =
        |kernel: &Kernel<_>| (kernel.accuracy, kernel.room.columns) == (first.0.accuracy, first.0.room.columns);
    holders.find(|it| !is_alone(it) && is_alike(it.0)).or(Some(first))
}

/// The holder for strips of `rows` rows, of which so many `columns` in all are under way together.
fn choose<T: Element>(plan: &Builder, rows: usize, columns: usize) -> Option<Holder<T>> {
    /// With fewer rows for each block, a larger cluster gains nothing.
    const FEWEST_ROWS: usize = 96;
    let most = plan.device.largest_cluster.min(MOST_BLOCKS as usize);
    let least = plan.tuning.strips_cluster.unwrap_or(1).min(most);
    let smallest @ (kernel, layout) = (least..=most).chain([1]).find_map(|blocks| holder(plan, rows, [blocks, 1]))?;
    let strips = columns.div_ceil(kernel.room.columns).max(1);
    if layout.blocks == 1 {
        // While the GPU has room, no warp takes more than four bands.
        let warps = if strips <= 2 * plan.device.multiprocessors { rows.div_ceil(4 * SIDE) } else { 1 };
        return holder(plan, rows, [1, warps]).or(Some(smallest));
    }
    // A cluster takes what the others leave idle. Large ones cannot use every multiprocessor.
    let usable = plan.device.multiprocessors - if strips < 32 { plan.device.multiprocessors / 10 } else { 0 };
    let blocks = 1 << (usable / strips).min(rows / FEWEST_ROWS).clamp(1, most).ilog2();
    let spreads = blocks >= layout.blocks as usize && plan.tuning.strips_cluster.is_none();
    if spreads { holder(plan, rows, [blocks, usize::MAX]).or(Some(smallest)) } else { Some(smallest) }
}

/// Whether strips of so many `rows` fit in a block, or in a cluster of `most_blocks`.
pub fn hold<T: Element>(plan: &Builder, rows: usize, most_blocks: u32) -> bool {
    let fits = |(_, layout): Holder<T>| layout.blocks <= most_blocks || plan.tuning.strips_cluster.is_some();
    choose(plan, rows, usize::MAX).is_some_and(fits)
}

/// Whether strips can factor `a` beside so many `sides`, and sooner than the blocked method.
pub fn suit<T: Element>(plan: &Builder, a: Operand<T>, sides: usize) -> bool {
    // Clusters have the shorter chain, and the blocked method the faster products, which count in a large matrix. In f32
    // it has the wave, and whole Gram matrices.
    let most_blocks = match a.columns + sides {
        _ if T::TAG == Tag::F32 => 1,
        ..=512 => MOST_BLOCKS,
        columns if a.batch * a.rows * columns > 10_000_000 => 1,
        _ if T::TAG == Tag::C128 => 12,
        _ => 8,
    };
    hold::<T>(plan, a.rows, most_blocks)
}

/// One launch. Most fields are those of [`Arguments`].
#[derive(Clone, Copy)]
pub struct Strips<T> {
    pub inputs: [Operand<T>; 2],
    pub results: [Operand<T>; 2],
    pub shifts: [Shifts; 2],
    pub tau: Operand<T>,
    pub q: Operand<T>,
    /// It is set, but the results of a failed matrix are left for the caller to poison.
    pub status: Operand<i32>,
    /// The H and τ of the reflectors, unless those are to be made.
    pub given: Option<[Operand<T>; 2]>,
    pub is_backward: bool,
}

impl<T: Element> Strips<T> {
    /// Gives `r` as many rows of the R of `a` as it has.
    pub fn factoring(a: Operand<T>, r: Operand<T>, status: Operand<i32>) -> Self {
        let (none, shifts) = (a.block(0..0, 0..0), [Shifts::none(); 2]);
        Strips {
            inputs: [a, none],
            results: [r, none],
            shifts,
            tau: none,
            q: none,
            status,
            given: None,
            is_backward: false,
        }
    }

    /// `out ← Q·c`, or `Qᴴ·c`.
    pub fn applying([h, tau, c, out]: [Operand<T>; 4], transposed: bool) -> Self {
        let (none, given) = (c.block(0..c.rows, 0..0), Some([h.block(0..h.rows, 0..tau.rows), tau]));
        let nothing = Self::factoring(none, none, Operand::absent());
        Strips { inputs: [none, c], results: [none, out], given, is_backward: !transposed, ..nothing }
    }

    /// Fills `q` with the first columns of a given Q.
    pub fn forming([h, tau, q]: [Operand<T>; 3]) -> Self {
        let none = q.block(0..q.rows, 0..0);
        Strips { q, ..Self::applying([h, tau, none, none], false) }
    }

    pub fn plan(self, plan: &mut Builder) {
        let launch = |plan: &mut Builder| plan.scoped(|plan| self.launch(plan));
        // An explicit Q would lose orthogonality.
        if self.q.columns > 0 { plan.exactly(launch) } else { with_accuracy_for(plan, self.inputs[0].rows, launch) }
    }

    fn launch(self, plan: &mut Builder) {
        let Strips { inputs: [a, b], results, shifts, tau, q, status, given, is_backward } = self;
        // While a matrix is factored, half of its strips are finished on average.
        let under_way = a.batch * (a.columns + b.columns + q.columns) / if given.is_some() { 1 } else { 2 };
        let (kernel, layout) = choose(plan, a.rows, under_way).expect("a team holds the strips");
        let (batch, width) = (a.batch, kernel.room.columns);
        let strips = (a.columns + b.columns).div_ceil(width) + q.columns.div_ceil(width);
        let words =
            (given.is_none() && strips > 1).then(|| plan.scratch::<u32>([1, 1 + batch * layout.blocks as usize, 1]));
        plan.scoped(|plan| {
            plan.beside(|plan| plan.zero(status));
            words.into_iter().for_each(|words| plan.zero(words));
        });
        let panels = given.map_or(a.rows.min(a.columns), |[_, tau]| tau.rows).div_ceil(SIDE);
        let records = match given {
            Some(given) => of_given(plan, given, is_backward).repeated(batch),
            None => room_for_records(plan, [batch, a.rows, panels], layout.blocks),
        };
        let least_gram_rows = least_gram_rows::<T>(plan).try_into().unwrap_or(u32::MAX);
        plan.launch(kernel, grid::<T>(batch * strips, layout), move |at| Arguments {
            inputs: [a, b].map(|input| at.batch(input)),
            results: results.map(|result| at.batch(result)),
            shifts: shifts.map(|shifts| shifts.bound(at)),
            tau: at.batch(tau),
            q: at.batch(q),
            status: at.batch(status),
            records: at.batch(records),
            words: words.map_or(Global::new(0), |words| at.pointer(words)),
            rows: a.rows as u32,
            panels: panels as u32,
            least_gram_rows,
            is_backward,
            warps: layout.warps,
            blocks: layout.blocks,
        });
    }
}

/// The fewest rows with which a panel tries its Gram matrix.
fn least_gram_rows<T: Element>(plan: &Builder) -> usize {
    // In double precision, shorter Gaussian panels would be refused.
    let usual = if T::TAG.is_double() { 160 } else { 3 * SIDE };
    let is_wanted = plan.device.fast_f64 && plan.tuning.qr_gram != Some(false);
    if is_wanted { plan.tuning.strips_gram.unwrap_or(usual) } else { usize::MAX }
}

fn grid<T: Element>(teams: usize, layout: Layout) -> Grid {
    Grid { block: Some([LANES * layout.warps, layout.bytes::<T>()]), ..Grid::clusters(teams, layout.blocks as usize) }
}

fn room_for_records<T>(plan: &mut Builder, [batch, rows, panels]: [usize; 3], copies: u32) -> Operand<Record<T>> {
    plan.scratch([batch, 1, records_before(panels as u32, rows.div_ceil(SIDE) as u32, copies) as usize])
}

/// The records of each distinct matrix of reflectors, in workspace of the current scope.
fn of_given<T: Element>(plan: &mut Builder, [h, tau]: [Operand<T>; 2], is_backward: bool) -> Operand<Record<T>> {
    let (batch, panels) = (if h.is_shared() && tau.is_shared() { 1 } else { h.batch }, h.columns.div_ceil(SIDE));
    let (kernel, records) = (plan.instance(instances::given()), room_for_records(plan, [batch, h.rows, panels], 1));
    let warps = (32 * plan.device.multiprocessors).div_ceil((batch * panels).max(1)).min(h.rows.div_ceil(2 * SIDE));
    let warps = (warps as u32).min(kernel.info.threads / LANES);
    plan.launch(kernel, grid::<T>(batch * panels, Layout::of_given(warps)), move |at| reflectors::Arguments {
        h: at.batch(h),
        tau: at.batch(tau),
        records: at.batch(records),
        is_backward,
        warps,
    });
    records
}
