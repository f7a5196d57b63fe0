//! Builds the runner from this same package and embeds it in the controller, compressed.
//!
//! `SALINA_RUNNER_TARGETS`, a comma-separated list of Rust targets, names the runners to embed.
//! Without it, the build embeds one for each Linux processor that the toolchain can link for.

use std::env;
use std::error::Error;
use std::fmt::Write as _;
use std::fs;
use std::io::Write as _;
use std::path::{Path, PathBuf};
use std::process::Command;

use flate2::Compression;
use flate2::write::GzEncoder;
use sha2::{Digest, Sha256};

type Result<T> = std::result::Result<T, Box<dyn Error>>;

const RUNNER_SOURCES: &[&str] = &[
    "Cargo.lock",
    "Cargo.toml",
    "src/runner_main.rs",
    "src/shared",
];

const MUSL_TARGETS: &[&str] = &[
    "x86_64-unknown-linux-musl",
    "aarch64-unknown-linux-musl",
    "armv7-unknown-linux-musleabihf",
];

fn main() -> Result<()> {
    println!("cargo::rerun-if-changed=build.rs");
    if env::var_os("CARGO_FEATURE_CONTROLLER").is_none() {
        return Ok(());
    }
    println!("cargo::rerun-if-env-changed=SALINA_RUNNER_TARGETS");
    for source in RUNNER_SOURCES {
        println!("cargo::rerun-if-changed={source}");
    }

    let out_dir = PathBuf::from(env::var("OUT_DIR")?);
    let mut table = String::from("&[\n");
    for target in targets()? {
        let program = fs::read(build_runner(&target, &out_dir)?)?;
        let packed = out_dir.join(format!("runner-{target}.gz"));
        fs::write(&packed, compress(&program)?)?;
        writeln!(
            table,
            "Embedded {{ processor: {:?}, sha256: {:?}, size: {}, gzip: include_bytes!({packed:?}) }},",
            processor(&target),
            hex::encode(Sha256::digest(&program)),
            program.len(),
        )?;
    }
    fs::write(out_dir.join("runners.rs"), table + "]")?;
    Ok(())
}

fn processor(target: &str) -> &str {
    target.split('-').next().unwrap_or(target)
}

fn is_release() -> bool {
    env::var("PROFILE").is_ok_and(|profile| profile == "release")
}

fn targets() -> Result<Vec<String>> {
    if let Ok(list) = env::var("SALINA_RUNNER_TARGETS") {
        let named = list.split(',').map(str::trim);
        return Ok(named.filter(|t| !t.is_empty()).map(String::from).collect());
    }
    let installed = MUSL_TARGETS.iter().filter(|target| is_installed(target));
    let mut targets: Vec<String> = installed.map(|target| target.to_string()).collect();
    let own = env::var("TARGET")?;
    if own.contains("-linux-") && !targets.iter().any(|t| processor(t) == processor(&own)) {
        targets.push(own);
    }
    if targets.is_empty() {
        println!(
            "cargo::warning=no Linux target is installed, so salina embeds no runner: \
             run `rustup target add x86_64-unknown-linux-musl` and build again"
        );
    }
    Ok(targets)
}

fn is_installed(target: &str) -> bool {
    Command::new(env::var_os("RUSTC").unwrap_or_else(|| "rustc".into()))
        .args(["--print", "target-libdir", "--target", target])
        .output()
        .is_ok_and(|output| Path::new(String::from_utf8_lossy(&output.stdout).trim()).is_dir())
}

fn build_runner(target: &str, out_dir: &Path) -> Result<PathBuf> {
    let profile = if is_release() { "runner" } else { "runner-dev" };
    // OUT_DIR differs between `build`, `check` and `clippy`; the folder above them is shared, so
    // the runner is built once for all three.
    let target_dir = match out_dir.ancestors().nth(2) {
        Some(shared) if shared.ends_with("build") => shared.join("salina-runner"),
        _ => out_dir.join("target"),
    };
    let mut flags = vec!["-Ctarget-feature=+crt-static"];
    if target.contains("musl") {
        // Rust ships this linker and musl's objects, so no cross toolchain is needed.
        flags.push("-Clinker=rust-lld");
    }

    let mut cargo = Command::new(env::var("CARGO")?);
    cargo
        .args(["build", "--bin", "salina-runner", "--no-default-features"])
        .args(["--features", "runner", "--profile", profile])
        .args(["--target", target, "--target-dir"])
        .arg(&target_dir)
        .env("CARGO_ENCODED_RUSTFLAGS", flags.join("\x1f"))
        .env("CARGO_BUILD_BUILD_DIR", &target_dir)
        .env_remove("RUSTC_WORKSPACE_WRAPPER");
    for (name, _) in env::vars_os() {
        if name.to_string_lossy().starts_with("CARGO_FEATURE_") {
            cargo.env_remove(name);
        }
    }
    if !cargo.status()?.success() {
        return Err(format!("the runner for {target} did not build").into());
    }
    Ok(target_dir.join(target).join(profile).join("salina-runner"))
}

fn compress(program: &[u8]) -> Result<Vec<u8>> {
    let level = if is_release() {
        Compression::best()
    } else {
        Compression::fast()
    };
    let mut encoder = GzEncoder::new(Vec::new(), level);
    encoder.write_all(program)?;
    Ok(encoder.finish()?)
}
