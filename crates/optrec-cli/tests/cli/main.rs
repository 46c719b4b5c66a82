//! Runs the real program in a scratch folder.

mod bad_input;
mod commands;
mod design;
mod grid;
mod left_out;
#[cfg(unix)]
mod manual;
#[cfg(target_os = "linux")]
mod memory;
mod outputs;
#[cfg(unix)]
mod pipes;
mod tables;
mod threshold;

use std::fs;
use std::process::{Command, Stdio};

use serde_json::Value;
use tempfile::TempDir;

/// A folder that holds `data.csv`, with y = sin x + z, and `query.csv`.
struct Scratch(TempDir);

impl Scratch {
    fn new() -> Self {
        let scratch = Self(tempfile::tempdir().unwrap());
        scratch.table("data.csv", "x,z,y", 40, |k| {
            let (x, z) = (k / 10.0, k * 7.0 % 11.0 / 10.0);
            format!("{x},{z},{}", x.sin() + z)
        });
        scratch.write("query.csv", "name,z,x\n007,0.5,1.50\n");
        scratch
    }

    /// The same, with `f.optrec` fitted to the data.
    fn fitted() -> Self {
        let scratch = Self::new();
        scratch.ok("fit data.csv -o f.optrec");
        scratch
    }

    fn write(&self, name: &str, bytes: impl AsRef<[u8]>) {
        fs::write(self.0.path().join(name), bytes).unwrap();
    }

    fn table(&self, name: &str, header: &str, rows: u32, row: impl Fn(f64) -> String) {
        self.write(name, format!("{header}\n{}", String::from_iter((0..rows).map(|k| row(k.into()) + "\n"))));
    }

    fn read(&self, name: &str) -> Vec<u8> {
        fs::read(self.0.path().join(name)).unwrap()
    }

    fn open(&self, name: &str) -> fs::File {
        fs::File::open(self.0.path().join(name)).unwrap()
    }

    /// Every file's name and bytes.
    fn contents(&self) -> std::collections::BTreeMap<String, Vec<u8>> {
        let names = fs::read_dir(self.0.path()).unwrap().map(|entry| entry.unwrap().file_name().into_string().unwrap());
        names.map(|name| (name.clone(), self.read(&name))).collect()
    }

    fn command(&self, line: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_optrec"));
        command.current_dir(self.0.path()).args(line.split_whitespace());
        command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped());
        command
    }

    /// Standard output and standard error of a command that ends with this status.
    fn run(&self, line: &str, status: i32) -> (String, String) {
        let done = self.command(line).output().unwrap();
        let [output, remarks] = [done.stdout, done.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
        assert_eq!(done.status.code(), Some(status), "{line}: {remarks}");
        (output, remarks)
    }

    fn ok(&self, line: &str) -> String {
        self.run(line, 0).0
    }

    fn json(&self, line: &str) -> Value {
        serde_json::from_str(&self.ok(&format!("{line} --json"))).unwrap()
    }

    /// Checks that a command fails with this status and these words, and changes no file.
    fn refuses(&self, line: &str, status: i32, words: &str) {
        let before = self.contents();
        let message = self.run(line, status).1;
        assert!(message.contains(words) && !message.contains("panicked"), "{line}: {message}");
        assert!(self.contents() == before, "{line} changed a file");
    }
}

/// The numbers of a named column of CSV without quotes, with NaN for an empty cell.
fn column(text: &str, name: &str) -> Vec<f64> {
    let place = text.lines().next().unwrap().split(',').position(|other| other == name).unwrap();
    let cells = text.lines().skip(1).map(|line| line.split(',').nth(place).unwrap());
    cells.map(|cell| if cell.is_empty() { f64::NAN } else { cell.parse().unwrap() }).collect()
}
