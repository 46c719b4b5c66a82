//! Work that is too large for the memory that the command is allowed.

use std::process::Command;

use crate::Scratch;

#[test]
fn a_size_that_does_not_fit_is_refused_and_changes_no_file() {
    let scratch = Scratch::fitted();
    scratch.table("long.csv", "x,z,w,y", 5000, |k| format!("{},{},{},{}", k.sin(), k.cos(), k / 5000.0, k % 7.0));
    scratch.write(
        "names.csv",
        format!(
            "{}y\n{}",
            String::from_iter((0..99).map(|k| format!("c{k},"))),
            ("a,".repeat(99) + "1\n").repeat(50_000)
        ),
    );
    let header = "{'descr': '<f8', 'fortran_order': True, 'shape': (50000000, 3), }";
    scratch.write("wide.npy", [&b"\x93NUMPY\x01\x00\x76\x00"[..], format!("{header:117}\n").as_bytes()].concat());
    let before = scratch.contents();
    for line in [
        "fit long.csv -o f.optrec --class matern:nu=0.5,length=1,trend=none --radius 1e6 --noise none",
        // This one fails among cells that are each small.
        "fit names.csv -o f.optrec",
        "fit wide.npy -o f.optrec",
        "grid f.optrec -o out.nc --shape 9000000x2",
    ] {
        let script = format!("ulimit -v 200000; exec \"$0\" {line} --threads 1");
        let mut command = Command::new("sh");
        let done =
            command.current_dir(scratch.0.path()).args(["-c", &script, env!("CARGO_BIN_EXE_optrec")]).output().unwrap();
        let message = String::from_utf8(done.stderr).unwrap();
        assert!(done.status.code() == Some(1) && message.contains("out of memory"), "{line}: {message}");
        assert!(scratch.contents() == before, "{line}");
    }
}
