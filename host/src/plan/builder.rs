//! Collects a plan's steps, orders them, and lays out its workspace.

use super::{Bindings, Buffer, Capabilities, Launches, Operand, Step, Stretch, Tuning, WORKSPACE_ALIGNMENT};
use crate::{Error, Precision, Result};
use bytemuck::Pod;
use kernels_gpu::entry::{Accuracy, Grid, Kernel};
use kernels_gpu::fill;
use kernels_gpu::hw::global::Global;

/// A plan in the making. Each step waits for the one before it, unless [`beside`](Self::beside) says otherwise.
pub struct Builder {
    pub device: Capabilities,
    /// The least accuracy that a kernel's products may have.
    pub accuracy: Accuracy,
    pub tuning: Tuning,
    steps: Vec<Step>,
    stretches: Vec<Stretch>,
    /// What the next step waits for.
    latest: Vec<usize>,
    /// The last steps of those branches that the next step need not wait for.
    unjoined: Vec<usize>,
    /// The condition of the next step.
    condition: Option<Operand<u32>>,
    /// Whether the next step is part of a branch [in the background](Self::in_background).
    pub is_background: bool,
    tables: Vec<u128>,
    bytes_in_use: usize,
    most_bytes: usize,
}

/// Steps that run beside those added after them.
pub struct Branch {
    last_steps: Vec<usize>,
}

impl Builder {
    /// An empty plan for a device with these capabilities.
    pub fn new(device: Capabilities, precision: Precision, tuning: &Tuning) -> Self {
        Builder {
            device: tuning.narrow(device),
            accuracy: match precision {
                Precision::Full => Accuracy::Full,
                Precision::SplitBf16 => Accuracy::SplitBf16,
                Precision::Tf32 => Accuracy::Tf32,
            },
            tuning: tuning.clone(),
            steps: Vec::new(),
            stretches: Vec::new(),
            latest: Vec::new(),
            unjoined: Vec::new(),
            condition: None,
            is_background: false,
            tables: Vec::new(),
            bytes_in_use: 0,
            most_bytes: 0,
        }
    }

    /// Those of `instances` that the device can run and that are accurate enough, in order.
    pub fn usable<A>(&self, instances: &'static [Kernel<A>]) -> impl Iterator<Item = &'static Kernel<A>> + Clone {
        instances.iter().filter(|kernel| kernel.accuracy >= self.accuracy && self.device.suit(&kernel.info))
    }

    /// The first [`usable`](Self::usable) instance of a family that has one for every device.
    pub fn instance<A>(&self, instances: &'static [Kernel<A>]) -> &'static Kernel<A> {
        self.usable(instances).next().expect("the family has a portable instance of full accuracy")
    }

    /// Adds a launch. `arguments` is called on every run, with that run's addresses.
    pub fn launch<A>(
        &mut self,
        kernel: &'static Kernel<A>,
        grid: Grid,
        arguments: impl Fn(&Bindings) -> A + Send + Sync + 'static,
    ) {
        let fits = self.device.suit(&kernel.info)
            && grid.cluster as usize <= self.device.largest_cluster
            && grid.shared_bytes(&kernel.info) as usize <= self.device.shared_bytes;
        assert!(fits, "{} was planned for a device that cannot run it", kernel.info.name);
        if grid.blocks > 0 {
            let with_arguments = Box::new(move |at: &Bindings, launch: &mut dyn FnMut(*const u8)| {
                let arguments = arguments(at);
                launch((&raw const arguments).cast())
            });
            let after = std::mem::replace(&mut self.latest, vec![self.steps.len()]);
            let Builder { condition, is_background, .. } = *self;
            self.steps.push(Step { kernel: &kernel.info, grid, with_arguments, condition, is_background, after });
        }
    }

    /// Adds a step that zeroes `operand`, which must be contiguous.
    pub fn zero<T>(&mut self, operand: Operand<T>) {
        self.fill(operand.words(), None);
    }

    /// Has `part` set the statuses of the [distinct](Operand::distinct) matrices of `a`, and gives each matrix its own.
    pub fn once<T, R>(
        &mut self,
        a: Operand<T>,
        status: Operand<i32>,
        part: impl FnOnce(&mut Self, Operand<T>, Operand<i32>) -> R,
    ) -> R {
        if !a.is_shared() {
            return part(self, a, status);
        }
        let result = part(self, a.distinct(), status.matrices(0..1));
        self.fill(status.matrices(1..status.batch).words(), Some(status.words()));
        result
    }

    /// Adds a step that sets `words` to the word `value`, or to zero.
    fn fill(&mut self, words: Operand<u32>, value: Option<Operand<u32>>) {
        let grid = Grid::blocks(words.columns.div_ceil(fill::THREADS as usize));
        self.launch(self.instance(fill::instances::<f32>()), grid, move |at| fill::Arguments {
            words: at.pointer(words),
            count: words.columns as u64,
            value: value.map_or(Global::new(0), |value| at.pointer(value)),
        });
    }

    /// Plans `part` as steps that do nothing if the first word of `flag` is zero when they run.
    ///
    /// An earlier step writes the flag, and none of `part` may change it. A few skipped steps cost their launches.
    pub fn only_if<R>(&mut self, flag: Operand<u32>, part: impl FnOnce(&mut Self) -> R) -> R {
        let outer = self.condition.take();
        let flag = if outer.is_none() {
            flag
        } else {
            // If the outer steps are skipped, `flag` may never be written. So the steps test a copy that starts at zero.
            let both = self.scratch([1; 3]);
            self.zero(both);
            self.condition = outer;
            self.fill(both, Some(flag));
            both
        };
        self.condition = Some(flag);
        let (first, result) = (self.steps.len(), part(self));
        self.condition = outer;
        self.stretches.extend(outer.is_none().then_some(Stretch { steps: first..self.steps.len(), flag }));
        result
    }

    /// Plans `part` as a branch: its steps follow those so far, and may run beside those that come next.
    ///
    /// The branch is joined by [`wait_for`](Self::wait_for), or else at the end of the current scope. All workspace
    /// that it takes stays reserved until that end, so steps that may overlap never share any by accident.
    pub fn beside(&mut self, part: impl FnOnce(&mut Self)) -> Branch {
        let (fork, most_before) = (self.latest.clone(), std::mem::replace(&mut self.most_bytes, self.bytes_in_use));
        self.scoped(part);
        (self.bytes_in_use, self.most_bytes) = (self.most_bytes, self.most_bytes.max(most_before));
        let last_steps = std::mem::replace(&mut self.latest, fork);
        self.unjoined.extend(&last_steps);
        Branch { last_steps }
    }

    /// Like [`beside`](Self::beside), for steps whose blocks yield to those of the others.
    pub fn in_background(&mut self, part: impl FnOnce(&mut Self)) -> Branch {
        let outer = std::mem::replace(&mut self.is_background, true);
        let branch = self.beside(part);
        self.is_background = outer;
        branch
    }

    /// Plans `part` with products of full accuracy, whatever the precision.
    pub fn exactly<R>(&mut self, part: impl FnOnce(&mut Self) -> R) -> R {
        let allowed = std::mem::replace(&mut self.accuracy, Accuracy::Full);
        let result = part(self);
        self.accuracy = allowed;
        result
    }

    /// Plans `part` under a tuning that `change` has changed, as a fallback does to rule out the method that failed.
    pub fn retuned<R>(&mut self, change: impl FnOnce(&mut Tuning), part: impl FnOnce(&mut Self) -> R) -> R {
        let outer = self.tuning.clone();
        change(&mut self.tuning);
        let result = part(self);
        self.tuning = outer;
        result
    }

    /// Makes the next step wait for `branch` as well.
    pub fn wait_for(&mut self, branch: &Branch) {
        self.latest.extend(&branch.last_steps);
        self.latest.sort_unstable();
        self.latest.dedup();
        let waited_for: Vec<_> = self.latest.iter().flat_map(|&step| &self.steps[step].after).collect();
        self.latest.retain(|step| !waited_for.contains(&step));
    }

    /// One row that holds `values`, for any step to read. It goes to the device once, when the plan is prepared.
    ///
    /// A GPU keeps each plan's tables until the process ends, so they should be small.
    pub fn table<T: Pod>(&mut self, values: &[T]) -> Operand<T> {
        let (first, bytes) = (self.tables.len(), bytemuck::cast_slice::<T, u8>(values));
        self.tables.resize(first + bytes.len().div_ceil(size_of::<u128>()), 0);
        bytemuck::cast_slice_mut(&mut self.tables[first..])[..bytes.len()].copy_from_slice(bytes);
        let mut table = Operand::contiguous(Buffer::Tables, [1, 1, values.len()]);
        table.offset_bytes = (first * size_of::<u128>()) as isize;
        table
    }

    /// Reserves row-major workspace. It starts with arbitrary contents.
    pub fn scratch<T>(&mut self, shape: [usize; 3]) -> Operand<T> {
        let mut operand = Operand::contiguous(Buffer::Workspace, shape);
        operand.offset_bytes = self.bytes_in_use as isize;
        self.bytes_in_use += (shape.iter().product::<usize>() * size_of::<T>()).next_multiple_of(WORKSPACE_ALIGNMENT);
        self.most_bytes = self.most_bytes.max(self.bytes_in_use);
        operand
    }

    /// Like [`scratch`](Self::scratch), with rows padded to whole vectors of 16 bytes unless they are shorter than one.
    pub fn aligned_scratch<T>(&mut self, [batch, rows, columns]: [usize; 3]) -> Operand<T> {
        let vector = 16 / size_of::<T>();
        let pitch = if columns < vector { columns } else { columns.next_multiple_of(vector) };
        self.scratch([batch, rows, pitch]).block(0..rows, 0..columns)
    }

    /// Column-major workspace whose matrices can be [joined](Operand::joined).
    pub fn joinable_scratch<T>(&mut self, [batch, rows, columns]: [usize; 3]) -> Operand<T> {
        self.aligned_scratch([batch, columns, rows]).transposed()
    }

    /// Plans `part`, joins the branches that it began, and frees the workspace that it reserved for later steps to use.
    pub fn scoped<R>(&mut self, part: impl FnOnce(&mut Self) -> R) -> R {
        let (bytes_before, branches_before) = (self.bytes_in_use, self.unjoined.len());
        let result = part(self);
        let last_steps = self.unjoined.split_off(branches_before);
        self.wait_for(&Branch { last_steps });
        self.bytes_in_use = bytes_before;
        result
    }

    /// The finished plan, unless it lacks the kernel that the tuning expects.
    pub fn finish(self) -> Result<Launches> {
        if let Some(expected) = &self.tuning.expected_kernel
            && !self.steps.iter().any(|step| step.kernel.name.contains(expected))
        {
            let names = std::collections::BTreeSet::from_iter(self.steps.iter().map(|step| step.kernel.name));
            return Err(Error::Invalid(format!("the plan was expected to launch {expected}, but launches {names:?}")));
        }
        Ok(Launches {
            steps: self.steps,
            stretches: self.stretches,
            workspace_bytes: self.most_bytes,
            tables: self.tables,
        })
    }
}
