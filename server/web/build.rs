//! Bundles the console with npm, in a copy of `bindings/browser`, so that the sources stay clean.

use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

const SOURCES: &str = "../../bindings/browser";
const NOT_SOURCES: [&str; 3] = ["node_modules", "dist", "test"];

fn main() -> io::Result<()> {
    let out = PathBuf::from(env::var_os("OUT_DIR").expect("cargo sets OUT_DIR"));
    let mut files = String::new();
    if Command::new("npm").arg("--version").output().is_ok() {
        for file in fs::read_dir(bundle(&out.join("browser"))?)? {
            let file = file?;
            let (name, path) = (file.file_name(), file.path());
            files += &format!("({name:?}, include_bytes!({path:?})),");
        }
    } else {
        println!("cargo::warning=npm is not installed, so the server will have no console");
        println!("cargo::rerun-if-env-changed=PATH");
    }
    fs::write(out.join("files.rs"), format!("&[{files}]"))
}

/// Returns the folder of the console's files.
fn bundle(work: &Path) -> io::Result<PathBuf> {
    match fs::remove_dir_all(work) {
        Err(error) if error.kind() != ErrorKind::NotFound => return Err(error),
        _ => fs::create_dir(work)?,
    }
    for entry in fs::read_dir(SOURCES)? {
        let entry = entry?;
        if !NOT_SOURCES.iter().any(|name| entry.file_name() == *name) {
            println!("cargo::rerun-if-changed={}", entry.path().display());
            run(Command::new("cp").arg("-R").arg(entry.path()).arg(work))?;
        }
    }
    // The bundler is a development dependency, which NODE_ENV=production would leave out.
    let install = "ci --include=dev --ignore-scripts --prefer-offline --no-audit --no-fund";
    for arguments in [install, "run build"] {
        run(Command::new("npm")
            .args(arguments.split(' '))
            .current_dir(work))?;
    }
    Ok(work.join("dist/console"))
}

fn run(command: &mut Command) -> io::Result<()> {
    let status = command.stdout(io::stderr()).status()?;
    match status.success() {
        true => Ok(()),
        false => Err(io::Error::other(format!("{command:?} ended with {status}"))),
    }
}
