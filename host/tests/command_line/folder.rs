//! Running the program in a folder of its own.

use ndarray::ArrayD;
use serde_json::Value;
use std::fs;
use std::process::Command;
use trifactor::unstable::formats::{self, Numbers, Outputs};

/// An empty folder to run the program in.
pub struct Folder(pub tempfile::TempDir);

pub struct Printed {
    pub out: String,
    pub error: String,
}

impl Printed {
    #[track_caller]
    fn by(mut command: Command, exit_code: i32) -> Printed {
        let output = command.output().unwrap();
        let [out, error] = [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
        assert_eq!(output.status.code(), Some(exit_code), "{command:?}: {error}");
        Printed { out, error }
    }

    pub fn json(&self) -> Value {
        serde_json::from_str(&self.out).unwrap()
    }
}

impl Folder {
    pub fn with(files: &[(&str, &str)]) -> Folder {
        let folder = Folder(tempfile::tempdir().unwrap());
        files.iter().for_each(|(name, text)| fs::write(folder.0.path().join(name), text).unwrap());
        folder
    }

    pub fn save(&self, name: &str, array: ArrayD<f32>) {
        let mut outputs = Outputs::default();
        outputs.stage(&self.0.path().join(name), array.view()).unwrap();
        outputs.commit().unwrap();
    }

    pub fn read(&self, name: &str) -> Numbers {
        formats::read(&self.0.path().join(name), &Default::default()).unwrap().contents
    }

    pub fn load(&self, name: &str) -> ArrayD<f64> {
        self.read(name).into_elements::<f64>().unwrap()
    }

    /// The name and bytes of every file. A pipe or a device counts as empty.
    pub fn contents(&self) -> std::collections::BTreeMap<std::path::PathBuf, Vec<u8>> {
        let paths = fs::read_dir(self.0.path()).unwrap().map(|entry| entry.unwrap().path());
        paths.map(|path| (path.clone(), if path.is_file() { fs::read(path).unwrap() } else { Vec::new() })).collect()
    }

    /// The program, with any GPU hidden from it so that every machine gives the same answers.
    pub fn command(&self, line: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_trifactor"));
        command.args(line.split(' ')).current_dir(&self.0).env("CUDA_VISIBLE_DEVICES", "");
        command
    }

    /// A shell that runs `script`, in which `$PROGRAM` is the program.
    pub fn shell(&self, script: &str) -> Command {
        let mut command = Command::new("sh");
        command.args(["-c", script]).env("PROGRAM", env!("CARGO_BIN_EXE_trifactor"));
        command.current_dir(&self.0).env("CUDA_VISIBLE_DEVICES", "");
        command
    }

    #[track_caller]
    pub fn run(&self, line: &str, exit_code: i32) -> Printed {
        Printed::by(self.command(line), exit_code)
    }

    #[track_caller]
    pub fn run_script(&self, script: &str, exit_code: i32) -> Printed {
        Printed::by(self.shell(script), exit_code)
    }
}

#[track_caller]
pub fn assert_close<D: ndarray::Dimension>(actual: &ArrayD<f64>, expected: ndarray::Array<f64, D>, tolerance: f64) {
    assert_eq!(actual.shape(), expected.shape());
    assert!(actual.iter().zip(&expected).all(|(a, b)| (a - b).abs() <= tolerance), "{actual} is not {expected}");
}
