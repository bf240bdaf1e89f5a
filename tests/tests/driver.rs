//! What the library asks of the NVIDIA driver, and what it does when the driver refuses, against a mock of it.
#![cfg(target_os = "linux")]

use libloading::Library;
use ndarray::Array2;
use std::ffi::{CStr, CString, c_char};
use std::process::Command;
use std::ptr::null_mut;
use std::sync::{LazyLock, Mutex, MutexGuard, PoisonError};
use trifactor::unstable::check::steps;
use trifactor::{Device, DeviceBuffer, Layout, Operation, Options, Stream};

/// The mock, for one test at a time.
struct Driver(MutexGuard<'static, Library>);

impl Driver {
    /// The mock has the driver's name, so once it is loaded the library finds it instead of any real one.
    fn get() -> Driver {
        static MOCK: LazyLock<Mutex<Library>> = LazyLock::new(|| {
            let folder = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
            let file = folder.path().join("libcuda.so.1");
            let mut rustc = Command::new("rustc");
            rustc.args(["--edition=2021", "--crate-type=cdylib", "-Clink-arg=-Wl,-soname,libcuda.so.1"]);
            assert!(rustc.args(["mock/libcuda.rs", "-o"]).arg(&file).status().unwrap().success());
            // SAFETY: the mock has no initialisers.
            Mutex::new(unsafe { Library::new(file) }.unwrap())
        });
        let driver = Driver(MOCK.lock().unwrap_or_else(PoisonError::into_inner));
        driver.set("", 0);
        driver
    }

    /// Makes the function `name` fail with `code`, or enters the state of that name.
    fn set(&self, name: &str, code: u32) {
        let name = CString::new(name).unwrap();
        // SAFETY: the signature is the mock's.
        unsafe { self.0.get::<unsafe extern "C" fn(*const c_char, u32)>(b"mock_set").unwrap()(name.as_ptr(), code) }
    }

    /// The calls that `work` makes.
    fn journal(&self, work: impl FnOnce()) -> Journal {
        // SAFETY: the signature is the mock's, which never frees the text.
        let take = || unsafe {
            CStr::from_ptr(self.0.get::<extern "C" fn() -> *const c_char>(b"mock_take_journal").unwrap()())
        };
        take();
        work();
        Journal(take().to_str().unwrap())
    }
}

#[derive(Debug)]
struct Journal(&'static str);

impl Journal {
    /// The rest of each line that starts with one of `words`.
    fn lines(&self, words: &[&str]) -> Vec<&'static str> {
        let split = self.0.lines().filter_map(|line| line.split_once(' '));
        split.filter(|(word, _)| words.contains(word)).map(|(_, rest)| rest).collect()
    }

    fn count(&self, word: &str) -> usize {
        self.lines(&[word]).len()
    }

    fn launches(&self) -> Vec<&'static str> {
        self.lines(&["cuLaunchKernelEx", "attribute"])
    }
}

fn gpu(ordinal: usize) -> Options {
    let device = Device::cuda(ordinal).unwrap();
    assert_eq!(device.name(), "Mock");
    Options::new().device(device).tuning("overlap=false".parse().unwrap())
}

/// A new plan whose kernels run in clusters, and a way to run it on the same buffers each time.
fn clustered_qr() -> impl Fn() {
    clustered_qr_under(gpu(0))
}

fn clustered_qr_under(options: Options) -> impl Fn() {
    let (layout, device) = (Layout::row_major([1, 1000, 1000]), Device::cuda(0).unwrap());
    let plan = options.plan::<f32>(Operation::Qr, &[layout]).unwrap();
    let [a, q, r] = [(); 3].map(|()| DeviceBuffer::<f32>::new(device, 1_000_000).unwrap());
    let status = DeviceBuffer::<i32>::new(device, 1).unwrap();
    let workspace = DeviceBuffer::<u8>::new(device, plan.workspace_bytes()).unwrap();
    let stream = Stream::new(device).unwrap();
    move || {
        let outputs = [q.as_mut_ptr(), r.as_mut_ptr()];
        // SAFETY: the buffers have the plan's sizes.
        unsafe { plan.run(&[a.as_ptr()], &outputs, status.as_mut_ptr(), workspace.as_mut_ptr(), stream.as_raw()) }
            .unwrap()
    }
}

#[test]
fn a_graph_holds_the_plain_launches_and_is_built_without_a_capture() {
    let (driver, run) = (Driver::get(), clustered_qr());
    let [first, second, third] = [(); 3].map(|()| driver.journal(&run));
    assert!(first.launches().contains(&"4 = [2, 1, 1]"), "{first:?}");
    assert_eq!(second.lines(&["cuGraphAddKernelNode_v2", "attribute"]), first.launches());
    assert_eq!(second.lines(&["after"])[..3], ["[]", "[0]", "[1]"]);
    let calls = ["cuStreamBeginCapture_v2", "cuLaunchKernelEx", "cuGraphCreate", "cuGraphDestroy", "cuGraphLaunch"];
    assert_eq!(calls.map(|call| second.count(call)), [0, 0, 1, 1, 1]);
    assert_eq!(calls.map(|call| third.count(call)), [0, 0, 0, 0, 1]);
}

#[test]
fn a_launch_overlaps_the_one_before_and_every_kernel_first_waits_for_that() {
    let driver = Driver::get();
    let run = clustered_qr_under(gpu(0).tuning(Default::default()));
    let [plain, graph] = [(); 2].map(|()| driver.journal(&run));
    let overlapping = plain.lines(&["attribute"]).into_iter().filter(|&it| it == "6 = [1, 0, 0]");
    assert_eq!(overlapping.count(), plain.count("cuLaunchKernelEx"));
    assert!(plain.launches().contains(&"4 = [2, 1, 1]"), "{plain:?}");
    assert_eq!(graph.lines(&["cuGraphAddDependencies_v2"])[..2], ["0 1", "1 2"]);
    assert_eq!(graph.lines(&["after"])[..3], ["[]"; 3]);

    // No other test loads this kernel, which ships for sm_80.
    let loading = driver.journal(|| drop(gpu(0).cholesky(&Array2::<f64>::eye(3))));
    assert_eq!(loading.lines(&["cuModuleLoadDataEx"]), [".target sm_90 {griddepcontrol.wait;"]);
}

/// The calls of two runs of a new plan for f64 least squares with 200 unknowns and so many `rows`.
fn two_fits(driver: &Driver, rows: usize) -> Journal {
    let device = Device::cuda(0).unwrap();
    let plan = gpu(0).plan::<f64>(Operation::Lstsq, &[[1, rows, 200], [1, rows, 1]].map(Layout::row_major)).unwrap();
    let [a, b, x, residuals] = [(); 4].map(|()| DeviceBuffer::<f64>::new(device, 200 * rows).unwrap());
    let status = DeviceBuffer::<i32>::new(device, 1).unwrap();
    let workspace = DeviceBuffer::<u8>::new(device, plan.workspace_bytes()).unwrap();
    let (inputs, outputs) = ([a.as_ptr(), b.as_ptr()], [x.as_mut_ptr(), residuals.as_mut_ptr()]);
    // SAFETY: the buffers are large enough for the plan.
    let run = || unsafe { plan.run(&inputs, &outputs, status.as_mut_ptr(), workspace.as_mut_ptr(), null_mut()) };
    driver.journal(|| (0..2).for_each(|_| run().unwrap()))
}

#[test]
fn a_second_attempt_is_a_conditional_node_unless_the_driver_refuses() {
    let driver = Driver::get();
    let journal = two_fits(&driver, 200);
    let (nodes, edges) = (journal.lines(&["cuGraphAddKernelNode_v2"]), journal.lines(&["after"]));
    let decision = nodes.iter().position(|node| node.starts_with("graph_condition")).unwrap();
    assert_eq!(nodes.len(), journal.count("cuLaunchKernelEx") + 1);
    assert_eq!(edges[decision + 1..][..2], [&format!("[{decision}]"), "[]"], "the node, and the first of its body");
    assert_eq!(edges[edges.len() - 1], format!("[{}]", decision + 1), "the last step waits for the whole body");

    driver.set("cuGraphConditionalHandleCreate", 801);
    let journal = two_fits(&driver, 200);
    assert_eq!(["cuGraphAddNode", "cuGraphDestroy", "cuGraphLaunch"].map(|call| journal.count(call)), [0, 2, 1]);
}

#[test]
fn a_branch_of_a_plan_is_a_branch_of_its_graph() {
    let journal = two_fits(&Driver::get(), 240);
    let (nodes, edges) = (journal.lines(&["cuGraphAddKernelNode_v2"]), journal.lines(&["after"]));
    let [rank, norms, solve] =
        ["rank", "norms", "substitute"].map(|name| nodes.iter().position(|node| node.starts_with(name)).unwrap());
    // Both are relays, which begin by zeroing their counters.
    assert_eq!(edges[norms + 1], edges[rank - 1], "the solve starts beside the rank test: {journal:?}");
    assert_eq!(edges[solve + 1], format!("[{norms}, {solve}]"));
}

#[test]
fn an_idle_graph_is_destroyed_when_another_is_built_but_not_again_for_the_same_pause() {
    let (driver, idle, busy) = (Driver::get(), clustered_qr(), clustered_qr());
    (0..2).for_each(|_| idle());
    let destroyed_after = |pause| {
        (0..pause).for_each(|_| busy());
        let another = clustered_qr();
        driver.journal(|| (0..2).for_each(|_| another())).count("cuGraphExecDestroy")
    };
    assert_eq!([destroyed_after(100), destroyed_after(300)], [0, 1]);
    assert_eq!(driver.journal(&idle).count("cuGraphInstantiateWithFlags"), 1);
    assert_eq!([destroyed_after(400), destroyed_after(2000)], [0, 1]);
}

#[test]
fn a_plan_whose_graph_cannot_be_built_is_launched_plainly() {
    let driver = Driver::get();
    for call in
        ["cuGraphCreate", "cuGraphAddKernelNode_v2", "cuGraphKernelNodeSetAttribute", "cuGraphInstantiateWithFlags"]
    {
        let run = clustered_qr();
        driver.set(call, 2);
        let [first, second, third] = [(); 3].map(|()| driver.journal(&run));
        assert_eq!([second.count(call), third.count("cuGraphCreate")], [1, 0], "{call}");
        assert_eq!(second.count("cuGraphDestroy"), usize::from(call != "cuGraphCreate"), "{call}");
        assert_eq!(second.lines(&["cuLaunchKernelEx"]), first.lines(&["cuLaunchKernelEx"]), "{call}");
        assert_eq!(third.launches(), first.launches(), "{call}");
    }
}

#[test]
fn a_callers_capture_gets_plain_launches_and_nothing_else() {
    let (driver, run) = (Driver::get(), clustered_qr());
    let first = driver.journal(&run);
    run();
    driver.set("capturing", 0);
    let captured = driver.journal(&run);
    assert_eq!(captured.0, first.0);
    assert_eq!(captured.0.lines().count(), captured.launches().len() + captured.count("cuStreamIsCapturing"));
}

#[test]
fn no_call_spoils_the_capture_of_another_thread() {
    let driver = Driver::get();
    driver.set("neighbour_capturing", 0);
    let journal = driver.journal(|| {
        gpu(0).qr(&Array2::<f64>::eye(300)).unwrap();
        let run = clustered_qr();
        (0..3).for_each(|_| run());
    });
    assert!(journal.count("cuMemFree_v2") > 0 && journal.count("cuGraphExecDestroy") == 1, "{journal:?}");
    assert_eq!(journal.count("spoilt"), 0, "{journal:?}");
}

#[test]
fn plans_heed_the_largest_cluster_of_the_device() {
    let _driver = Driver::get();
    let plan = |rows| gpu(0).plan::<f32>(Operation::Geqrf, &[Layout::row_major([1, rows, 200])]).unwrap().to_string();
    assert!(plan(2560).contains("in clusters of 4"), "{}", plan(2560));
    assert!(!plan(2561).contains("in clusters of 8") && plan(2561).contains("qr_panel"), "{}", plan(2561));
}

/// No other test uses the second GPU, so it has no context and has compiled nothing.
#[test]
fn a_refusal_of_ptx_keeps_the_drivers_code_and_log_and_says_what_to_do() {
    let driver = Driver::get();
    assert_eq!(driver.journal(|| drop(gpu(1))).count("cuDevicePrimaryCtxRetain"), 0);
    for (code, remedy) in [
        (223, "unset CUDA_DISABLE_PTX_JIT"),
        (221, "libnvidia-ptxjitcompiler"),
        (222, "Update the NVIDIA driver"),
        (218, "Update the NVIDIA driver"),
        (2, "Free some"),
        (4321, "cpu device"),
    ] {
        driver.set("cuModuleLoadDataEx", code);
        let message = gpu(1).geqrf(&Array2::<f32>::eye(64)).unwrap_err().to_string();
        for part in [&format!("the driver's words for {code} (CUDA error {code})"), remedy, "line 7: bad"] {
            assert!(message.contains(part), "{message}");
        }
    }
    driver.set("", 0);
    gpu(1).geqrf(&Array2::<f32>::eye(64)).unwrap();
}

#[test]
fn a_failed_allocation_keeps_the_drivers_code() {
    let driver = Driver::get();
    let message = |code| {
        driver.set("cuMemAlloc_v2", code);
        DeviceBuffer::<u8>::new(Device::cuda(0).unwrap(), 77).unwrap_err().to_string()
    };
    assert!(message(2).contains("needs 77 bytes") && message(4321).contains("CUDA error 4321"));
}

#[test]
fn equal_tables_are_uploaded_once() {
    let driver = Driver::get();
    // The mock computes nothing, so the check stops at its first wrong result.
    let check = || assert!(steps::obeyed(&gpu(0)).unwrap_err().to_string().contains("row 0 is wrong"));
    let [first, second] = [(); 2].map(|()| driver.journal(check));
    let [upload] = first.lines(&["cuMemcpyHtoDAsync_v2"])[..] else { panic!("{first:?}") };
    assert_eq!(second.count("cuMemcpyHtoDAsync_v2"), 0);
    let reads_table = format!("{} if 0x0", upload.split_once(' ').unwrap().0);
    assert!(second.launches().iter().any(|launch| launch.ends_with(&reads_table)), "{second:?}");
    assert!(second.launches().iter().any(|launch| !launch.ends_with("if 0x0")), "{second:?}");
}

#[test]
fn a_buffer_is_aligned_for_its_type_on_every_device() {
    #[derive(Clone, Copy, Debug, PartialEq)]
    #[repr(C, align(4096))]
    struct Page([u8; 4096]);
    // SAFETY: a page is bytes, with no padding.
    unsafe impl bytemuck::Zeroable for Page {}
    unsafe impl bytemuck::Pod for Page {}

    let driver = Driver::get();
    let pages = [1, 2, 3].map(|value| Page([value; 4096]));
    for device in [Device::cpu(), Device::emulator()] {
        let stream = Stream::new(device).unwrap();
        let buffers = Vec::from_iter((0..40).map(|count| DeviceBuffer::from_slice(&stream, &pages[..count % 4])));
        for buffer in buffers.into_iter().map(Result::unwrap) {
            assert!(buffer.as_ptr().is_aligned(), "{buffer:?}");
            assert_eq!(buffer.to_vec(&stream).unwrap(), pages[..buffer.len()]);
        }
    }
    let mut first = 0;
    let journal =
        driver.journal(|| first = DeviceBuffer::<Page>::new(Device::cuda(0).unwrap(), 3).unwrap().as_ptr().addr());
    let (start, bytes) = journal.lines(&["cuMemAlloc_v2"])[0].split_once(' ').unwrap();
    let [start, bytes] = [start, bytes].map(|number| number.parse::<usize>().unwrap());
    assert!(first.is_multiple_of(4096) && start <= first && first + size_of_val(&pages) <= start + bytes);
}
