//! Completions and manual pages.

use crate::Scratch;

#[test]
fn bash_completes_a_flag_of_a_command() {
    let scratch = Scratch::new();
    let typed = "COMP_WORDS=(optrec predict --thres); COMP_CWORD=2; _optrec optrec --thres predict; echo $COMPREPLY";
    let script = scratch.ok("completions bash") + typed;
    scratch.write("complete.sh", script);
    let done = std::process::Command::new("bash").arg(scratch.0.path().join("complete.sh")).output().unwrap();
    assert_eq!(done.stdout, b"--threshold\n");
    assert!(scratch.ok("completions zsh").starts_with("#compdef optrec"));
    scratch.refuses("completions dos", 2, "bash");
}

#[test]
fn each_command_has_a_page_with_its_flags() {
    let scratch = Scratch::new();
    assert!(scratch.ok("man").contains(r"optrec\-predict(1)"));
    scratch.ok("man -o man/man1");
    assert!(String::from_utf8(scratch.read("man/man1/optrec-fit.1")).unwrap().contains(r"\-\-radius"));
}
