//! `optrec completions` and `optrec man`, which come from the same definitions as `--help`.

use std::io::{self, Write};
use std::path::PathBuf;

use clap::{Args, Command};
use clap_complete::Shell;

use crate::files::InFile;

const COMPLETIONS: &str = "\
Examples:
  optrec completions bash > ~/.local/share/bash-completion/completions/optrec
  optrec completions fish > ~/.config/fish/completions/optrec.fish
  optrec completions zsh > ~/.zfunc/_optrec";

const MAN: &str = "\
Examples:
  optrec man | man -l -                      Read the main page
  optrec man -o ~/.local/share/man/man1      Install it, with a page for each command";

/// Print a script that completes commands and flags in a shell
#[derive(Args)]
#[command(after_help = COMPLETIONS)]
pub struct Completions {
    /// The shell
    shell: Shell,
}

impl Completions {
    pub fn run(self, mut program: Command) -> anyhow::Result<()> {
        let mut script = Vec::new();
        clap_complete::generate(self.shell, &mut program, "optrec", &mut script);
        Ok(io::stdout().write_all(&script)?)
    }
}

/// Print the manual page
#[derive(Args)]
#[command(after_help = MAN)]
pub struct Man {
    /// Instead, write optrec.1 and a page for each command into this folder
    #[arg(short, long, value_name = "FOLDER")]
    output: Option<PathBuf>,
}

impl Man {
    pub fn run(self, program: Command) -> anyhow::Result<()> {
        let Some(folder) = self.output else { return Ok(clap_mangen::Man::new(program).render(&mut io::stdout())?) };
        std::fs::create_dir_all(&folder).and_then(|()| clap_mangen::generate_to(program, &folder)).in_file(&folder)
    }
}
