//! Holds the order of the modules: each uses only those that its crate's `lib.rs` declares before it. Cargo does the same
//! for the crates.

use std::fs;
use std::path::{Path, PathBuf};

fn sources(path: &Path) -> Vec<PathBuf> {
    match fs::read_dir(path) {
        Ok(entries) => entries.flat_map(|entry| sources(&entry.unwrap().path())).collect(),
        Err(_) => Vec::from_iter(Some(path.with_extension("rs")).filter(|file| file.exists())),
    }
}

/// The first name of each path that starts with `root`, be it `root::name` or one of `root::{…}`.
fn first_names<'a>(code: &'a str, root: &str) -> Vec<&'a str> {
    let name = |path: &'a str| path.trim().split(|c: char| !c.is_alphanumeric() && c != '_').next().unwrap();
    let paths = code.split(root).skip(1).flat_map(|rest| match rest.strip_prefix('{') {
        Some(list) => Vec::from_iter(list[..list.find('}').unwrap()].split(',')),
        None => vec![rest],
    });
    paths.map(name).filter(|name| !name.is_empty()).collect()
}

/// The module that defines a name of the root: the one that it is, or that the root re-exports it from.
fn home<'a>(name: &'a str, root: &'a str) -> &'a str {
    let exports = root.split("pub use ").skip(1).map(|rest| &rest[..rest.find(';').unwrap()]);
    let mut paths = exports.map(|path| Vec::from_iter(path.split([':', '{', '}', ',', ' ', '\n'])));
    paths.find(|words| words[1..].contains(&name)).map_or(name, |words| words[0])
}

#[test]
fn each_module_uses_only_those_before_it() {
    let (mut faults, mut imports) = (Vec::new(), 0);
    for name in ["optrec-core", "optrec-gp", "optrec-ml", "optrec-prove", "optrec"] {
        let folder = Path::new(env!("CARGO_MANIFEST_DIR")).with_file_name(name).join("src");
        let root = fs::read_to_string(folder.join("lib.rs")).unwrap();
        let declared = root.lines().filter_map(|line| line.trim_start_matches("pub ").strip_prefix("mod "));
        let order = Vec::from_iter(declared.map(|module| module.trim_end_matches(';')));
        for (rank, module) in order.iter().enumerate() {
            for file in sources(&folder.join(module)) {
                let text = fs::read_to_string(&file).unwrap();
                let lines = text.lines().take_while(|&line| line != "#[cfg(test)]");
                let code = String::from_iter(lines.filter(|line| !line.trim().starts_with("//")));
                let depth = file.strip_prefix(&folder).unwrap().iter().filter(|&part| part != "mod.rs").count();
                for used in [first_names(&code, "crate::"), first_names(&code, &"super::".repeat(depth))].concat() {
                    imports += 1;
                    if order[rank + 1..].contains(&home(used, &root)) {
                        faults.push(format!("{} uses {used}", file.display()));
                    }
                }
            }
        }
    }
    assert!(imports > 100 && faults.is_empty(), "{imports} imports, of which these point down: {faults:#?}");
}
