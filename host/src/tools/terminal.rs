//! Standard output, standard error and progress bars, kept out of each other's way.

use anyhow::{Context, Result};
use indicatif::{MultiProgress, ProgressBar, ProgressStyle};
use std::fmt::Display;
use std::io::{self, ErrorKind, Write};
use std::sync::LazyLock;
use std::time::Duration;

/// Work that ends sooner than this shows no bar.
const PATIENCE: Duration = Duration::from_millis(500);

/// Draws on standard error, and only if that is a terminal.
static BARS: LazyLock<MultiProgress> = LazyLock::new(MultiProgress::new);

/// Writes a line of the result to standard output. A reader that has left, as `head` does, is no error.
pub fn print(line: impl Display) -> Result<()> {
    match BARS.suspend(|| writeln!(io::stdout(), "{line}")) {
        Err(error) if error.kind() == ErrorKind::BrokenPipe => Ok(()),
        result => result.context("cannot write to standard output"),
    }
}

/// Writes a line to standard error. If that fails, there is nowhere left to say so.
pub fn note(line: impl Display) {
    let _ = BARS.suspend(|| writeln!(io::stderr(), "{line}"));
}

/// A progress bar that appears once the work has proved long, and is erased when dropped.
pub struct Progress(ProgressBar);

impl Progress {
    /// A bar for `total` units of work.
    pub fn new(label: impl Display, total: usize) -> Self {
        Self::start(label, total, "{msg} {bar:30} {percent}%, {eta} left")
    }

    /// A clock, for work whose length is unknown.
    pub fn clock(label: impl Display) -> Self {
        Self::start(label, 0, "{msg} {spinner} {elapsed}")
    }

    /// A bar that never appears.
    pub fn hidden() -> Self {
        Progress(ProgressBar::hidden())
    }

    fn start(label: impl Display, total: usize, template: &str) -> Self {
        let style = ProgressStyle::with_template(template).expect("the templates above are valid");
        let bar = ProgressBar::hidden().with_style(style).with_message(label.to_string());
        bar.set_length(total as u64);
        if !BARS.is_hidden() {
            let waiting = bar.downgrade();
            // Where no thread can be started, the work goes on without a bar.
            let _ = std::thread::Builder::new().spawn(move || {
                std::thread::sleep(PATIENCE);
                if let Some(bar) = waiting.upgrade() {
                    BARS.add(bar).enable_steady_tick(Duration::from_millis(100));
                }
            });
        }
        Progress(bar)
    }

    /// Records `units` more as done.
    pub fn advance(&self, units: usize) {
        self.0.inc(units as u64);
    }

    /// Records `units` in all as done.
    pub fn reach(&self, units: usize) {
        self.0.set_position(units as u64);
    }

    /// `reader`, with each byte that it gives counted as a unit.
    pub fn counting<R: io::Read>(&self, reader: R) -> impl io::Read + use<R> {
        self.0.wrap_read(reader)
    }
}

impl Drop for Progress {
    fn drop(&mut self) {
        self.0.finish_and_clear();
    }
}
