//! The jobs of the fixed suites.

use crate::tools::generate::Family::{self, *};
use crate::tools::task::Task;
use crate::unstable::Tag::{self, F32, F64};

/// A list of jobs to time.
#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum Suite {
    /// The shapes of GPU MODE's qr_v2 problem, returning H and tau
    Qr,
    /// The shapes of GPU MODE's cholesky problem
    Cholesky,
    /// Explicit QR, least squares and solves, at the shapes that applications have
    Everyday,
    /// Both sides of each size at which the planners change kernels; --explain lists them
    Switches,
}

/// One job to time.
#[derive(Clone, Copy, Debug)]
pub struct Benchmark {
    pub task: Task,
    pub element: Tag,
    /// Batch, rows and columns.
    pub shape: [usize; 3],
    /// The number of right-hand sides.
    pub sides: usize,
    pub family: Family,
    /// Over how many decades the columns of a Gaussian input fade.
    pub decades: f64,
    pub seed: u64,
    /// Who has this job.
    pub application: &'static str,
}

const QR: [(usize, usize, u8, Family); 12] = [
    (20, 32, 1, Dense),
    (40, 176, 1, Dense),
    (40, 352, 1, Dense),
    (640, 512, 2, Dense),
    (60, 1024, 2, Dense),
    (8, 2048, 1, Dense),
    (2, 4096, 1, Dense),
    (640, 512, 2, Mixed),
    (60, 1024, 2, Mixed),
    (640, 512, 0, Rankdef),
    (640, 512, 0, Clustered),
    (60, 1024, 0, Nearrank),
];

const CHOLESKY: [(usize, usize); 15] = [
    (4096, 32),
    (1024, 64),
    (256, 128),
    (64, 256),
    (16, 512),
    (640, 512),
    (4, 1024),
    (60, 1024),
    (2, 2048),
    (8, 2048),
    (1, 4096),
    (2, 4096),
    (1, 8192),
    (1, 16384),
    (1, 32768),
];

/// The task, the element, the shape, the right-hand sides and the application.
const EVERYDAY: [(Task, Tag, [usize; 3], usize, &str); 16] = [
    (Task::QR, F32, [270_000, 3, 3], 0, "frames on a mesh"),
    (Task::QR, F32, [10_000, 256, 32], 0, "per-sample bases"),
    (Task::QR, F32, [4096, 48, 24], 0, "square-root Kalman filters"),
    (Task::QR, F32, [64, 4096, 8], 0, "gradient compression"),
    (Task::QR, F32, [32, 1024, 1024], 0, "SOAP and Shampoo optimisers"),
    (Task::QR, F32, [1, 1_000_000, 20], 0, "randomised SVD"),
    (Task::QR, F64, [640, 128, 128], 0, "double precision"),
    (Task::QR, F64, [1, 4096, 4096], 0, "double precision"),
    (Task::LSTSQ, F32, [10_000, 256, 32], 1, "per-voxel fits"),
    (Task::LSTSQ, F32, [64, 1800, 300], 1, "regression"),
    (Task::LSTSQ, F64, [1, 5136, 856], 1, "regression"),
    (Task::SOLVE, F32, [8192, 48, 48], 1, "robot simulation"),
    (Task::SOLVE, F32, [8192, 96, 96], 1, "robot simulation"),
    (Task::SOLVE, F32, [64, 1024, 1024], 1024, "Gaussian processes"),
    (Task::SOLVE, F64, [640, 256, 256], 1, "double precision"),
    (Task::SOLVE, F64, [1, 8192, 8192], 1, "double precision"),
];

impl Benchmark {
    /// `task` on dense f32 input.
    pub fn new(task: Task, shape: [usize; 3]) -> Self {
        Benchmark { task, element: F32, shape, sides: 0, family: Dense, decades: 0.0, seed: 0, application: "" }
    }

    pub fn type_name(&self) -> &'static str {
        if self.element.is_double() { "f64" } else { "f32" }
    }
}

impl Suite {
    /// Its jobs, unless they depend on the device.
    pub fn cases(self) -> Option<Vec<Benchmark>> {
        Some(match self {
            Suite::Switches => return None,
            Suite::Qr => Vec::from(QR.map(|(batch, n, decades, family)| Benchmark {
                family,
                decades: decades.into(),
                ..Benchmark::new(Task::GEQRF, [batch, n, n])
            })),
            Suite::Cholesky => Vec::from(CHOLESKY.map(|(batch, n)| Benchmark::new(Task::CHOLESKY, [batch, n, n]))),
            Suite::Everyday => Vec::from(EVERYDAY.map(|(task, element, shape, sides, application)| Benchmark {
                element,
                sides,
                application,
                ..Benchmark::new(task, shape)
            })),
        })
    }
}
