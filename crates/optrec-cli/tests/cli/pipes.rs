//! Streams that end early, and interrupts.

use std::io::{BufRead, BufReader, Write};
use std::process::{Command, Stdio};

use crate::Scratch;

/// Far more rows than a pipe, the sample of a file and two blocks hold.
fn many_rows() -> String {
    format!("x,z\n{}", "1.00000000000,0.50000000000\n".repeat(120_000))
}

#[test]
fn a_closed_pipe_is_no_failure() {
    let scratch = Scratch::fitted();
    scratch.write("long.csv", many_rows());
    for line in ["predict f.optrec long.csv --no-bounds", "show f.optrec", "score f.optrec data.csv"] {
        let (reader, writer) = std::io::pipe().unwrap();
        drop(reader);
        let done = scratch.command(line).stdout(writer).output().unwrap();
        assert_eq!((done.status.code(), &done.stderr[..]), (Some(0), &b""[..]), "{line}");
    }
}

#[test]
fn results_come_before_the_query_ends() {
    let scratch = Scratch::fitted();
    let mut child = scratch.command("predict f.optrec - --no-bounds").stdin(Stdio::piped()).spawn().unwrap();
    let (mut input, mut output) = (child.stdin.take().unwrap(), BufReader::new(child.stdout.take().unwrap()).lines());
    // The thread hands the pipe back unclosed, so the query has no end until the first result has been seen.
    let feeder = std::thread::spawn(move || input.write_all(many_rows().as_bytes()).map(|()| input));
    assert!(output.nth(1).unwrap().unwrap().starts_with("1.00000000000,0.50000000000,1.34"));
    let counter = std::thread::spawn(move || output.count());
    drop(feeder.join().unwrap().unwrap());
    assert!(counter.join().unwrap() == 119_999 && child.wait().unwrap().success());
}

#[test]
fn an_earlier_output_survives_an_interrupt() {
    let scratch = Scratch::fitted();
    scratch.write("out.csv", "earlier");
    let before = scratch.contents();
    for signal in ["-INT", "-TERM"] {
        let mut child =
            scratch.command("predict f.optrec - --no-bounds -o out.csv").stdin(Stdio::piped()).spawn().unwrap();
        let (mut input, rows) = (child.stdin.take().unwrap(), many_rows());
        input.write_all(rows.as_bytes()).unwrap();
        assert!(Command::new("sh").args(["-c", &format!("kill {signal} {}", child.id())]).status().unwrap().success());
        // The pipe stays open and silent, so nothing but the signal can end the wait for more rows.
        assert_eq!(child.wait().unwrap().code(), Some(130));
        assert!(scratch.contents() == before);
    }
}

#[test]
fn the_first_interrupt_ends_a_wait_for_input() {
    let scratch = Scratch::fitted();
    let before = scratch.contents();
    for line in ["fit - -o g.optrec", "show -", "suggest f.optrec -n 1 --candidates - -o out.csv"] {
        let mut child = scratch.command(line).stdin(Stdio::piped()).spawn().unwrap();
        // More than a pipe holds, so that the command is reading by the time this returns.
        let mut input = child.stdin.take().unwrap();
        input.write_all(&many_rows().as_bytes()[..200_000]).unwrap();
        assert!(Command::new("sh").args(["-c", &format!("kill -INT {}", child.id())]).status().unwrap().success());
        let done = child.wait_with_output().unwrap();
        assert_eq!((done.status.code(), &done.stderr[..]), (Some(130), &b"error: stopped before the end\n"[..]));
        assert!(scratch.contents() == before, "{line}");
    }
}

#[test]
fn a_link_is_followed_and_not_replaced() {
    let scratch = Scratch::fitted();
    scratch.write("real.csv", "earlier");
    std::os::unix::fs::symlink("real.csv", scratch.0.path().join("link.csv")).unwrap();
    scratch.ok("predict f.optrec query.csv -o link.csv");
    assert!(scratch.0.path().join("link.csv").is_symlink() && scratch.read("real.csv").starts_with(b"name,"));
}

#[test]
fn a_model_goes_whole_into_a_named_pipe() {
    let scratch = Scratch::fitted();
    assert!(Command::new("mkfifo").arg(scratch.0.path().join("pipe")).status().unwrap().success());
    let mut child = scratch.command("fit data.csv -o pipe").spawn().unwrap();
    let is_whole = scratch.read("pipe") == scratch.read("f.optrec");
    if !is_whole {
        child.kill().unwrap();
    }
    assert!(child.wait().unwrap().success() && is_whole);
}
