//! Lets a launch's blocks take their places while the kernel before them still runs: CUDA's programmatic dependent launch.
//!
//! Every thread first waits until the kernels before it have finished and their writes are visible, and only then lets the
//! next launch start. So no access to memory changes its order, and at most one launch of a chain is ever waiting. It starts
//! only when every block before it has, and so cannot keep one of those from running.
//!
//! Both instructions need sm_90, and most kernels ship for sm_80. They are therefore added as a module is loaded.

const PROLOGUE: &str = "\tgriddepcontrol.wait;\n\tgriddepcontrol.launch_dependents;\n";

/// CUDA 12.3 brought such launches to graphs, a caller's captures included.
const OLDEST_DRIVER: i32 = 12_030;

/// Whether a GPU of this `major` version has such launches.
pub fn is_offered(major: usize, driver_version: i32) -> bool {
    major >= 9 && driver_version >= OLDEST_DRIVER
}

/// The PTX `text` of one kernel, which has the only body in it, as such a launch needs it.
pub fn with_prologue(text: &str) -> String {
    let (head, body) = text.split_once("\n{\n").expect("a kernel has a body");
    [&head.replace(".target sm_80\n", ".target sm_90\n"), "\n{\n", PROLOGUE, body].concat()
}
