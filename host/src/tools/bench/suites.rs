//! The jobs of the three suites.

use crate::tools::generate::Family::{self, *};
use crate::tools::task::Task;

/// A list of jobs that other libraries have been timed on.
#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum Suite {
    /// The shapes of GPU MODE's qr_v2 problem, returning H and tau
    Qr,
    /// The shapes of GPU MODE's cholesky problem
    Cholesky,
    /// Explicit QR, least squares and solves, at the shapes that applications have
    Everyday,
}

/// One job to time.
#[derive(Clone, Copy, Debug)]
pub struct Case {
    pub task: Task,
    pub is_double: bool,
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

/// The task, the bits of the type, the shape, the right-hand sides and the application.
const EVERYDAY: [(Task, u8, [usize; 3], usize, &str); 16] = [
    (Task::QR, 32, [270_000, 3, 3], 0, "frames on a mesh"),
    (Task::QR, 32, [10_000, 256, 32], 0, "per-sample bases"),
    (Task::QR, 32, [4096, 48, 24], 0, "square-root Kalman filters"),
    (Task::QR, 32, [64, 4096, 8], 0, "gradient compression"),
    (Task::QR, 32, [32, 1024, 1024], 0, "SOAP and Shampoo optimisers"),
    (Task::QR, 32, [1, 1_000_000, 20], 0, "randomised SVD"),
    (Task::QR, 64, [640, 128, 128], 0, "double precision"),
    (Task::QR, 64, [1, 4096, 4096], 0, "double precision"),
    (Task::Lstsq, 32, [10_000, 256, 32], 1, "per-voxel fits"),
    (Task::Lstsq, 32, [64, 1800, 300], 1, "regression"),
    (Task::Lstsq, 64, [1, 5136, 856], 1, "regression"),
    (Task::SOLVE, 32, [8192, 48, 48], 1, "robot simulation"),
    (Task::SOLVE, 32, [8192, 96, 96], 1, "robot simulation"),
    (Task::SOLVE, 32, [64, 1024, 1024], 1024, "Gaussian processes"),
    (Task::SOLVE, 64, [640, 256, 256], 1, "double precision"),
    (Task::SOLVE, 64, [1, 8192, 8192], 1, "double precision"),
];

impl Case {
    /// `task` on dense f32 input.
    pub fn new(task: Task, shape: [usize; 3]) -> Self {
        Case { task, is_double: false, shape, sides: 0, family: Dense, decades: 0.0, seed: 0, application: "" }
    }

    pub fn type_name(&self) -> &'static str {
        if self.is_double { "f64" } else { "f32" }
    }
}

impl Suite {
    pub fn cases(self) -> Vec<Case> {
        match self {
            Suite::Qr => Vec::from(QR.map(|(batch, n, decades, family)| Case {
                family,
                decades: decades.into(),
                ..Case::new(Task::Geqrf, [batch, n, n])
            })),
            Suite::Cholesky => Vec::from(CHOLESKY.map(|(batch, n)| Case::new(Task::CHOLESKY, [batch, n, n]))),
            Suite::Everyday => Vec::from(EVERYDAY.map(|(task, bits, shape, sides, application)| Case {
                is_double: bits == 64,
                sides,
                application,
                ..Case::new(task, shape)
            })),
        }
    }
}
