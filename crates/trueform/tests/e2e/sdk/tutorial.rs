//! Follows `docs/tutorial.md`, then installs the release that it makes.
//!
//! The project's dependencies are the workspace's, at the same versions, and are compiled once for all runs.

use std::env;
use std::fs::{self, File};
use std::path::{Path, PathBuf};

use super::repository;
use crate::support::{Ended, Engine, Project, tool};

const NAME: &str = "terraform-provider-notes";
const SIGNER: &str = "you@example.com";

/// A shell that has what the tutorial asks of its reader.
struct Reader {
    project: Project,
    dir: PathBuf,
    /// Cargo keeps a package's output by its path, so every run uses the same one, in turn.
    _turn: File,
}

impl Reader {
    fn new() -> Self {
        let cache = Path::new(env!("CARGO_TARGET_TMPDIR")).join("tutorial");
        fs::create_dir_all(&cache).unwrap();
        let turn = File::create(cache.join("lock")).unwrap();
        turn.lock().unwrap();
        let _ = fs::remove_dir_all(cache.join(NAME));

        let mut project = Project::empty();
        let programs = project.beside("programs");
        fs::create_dir(&programs).unwrap();
        for program in
            [Engine::Trueform.program(), tool("tofu"), tool("gpg"), tool("gpgconf"), env!("CARGO").into()]
        {
            std::os::unix::fs::symlink(&program, programs.join(program.file_name().unwrap())).unwrap();
        }
        let inherited = env::var_os("PATH").unwrap();
        project.set_env(
            "PATH",
            env::join_paths([programs].into_iter().chain(env::split_paths(&inherited))).unwrap(),
        );
        for (name, usual) in [("CARGO_HOME", ".cargo"), ("RUSTUP_HOME", ".rustup")] {
            project.set_env(
                name,
                env::var_os(name).unwrap_or_else(|| env::home_dir().unwrap().join(usual).into()),
            );
        }
        env::var_os("RUSTUP_TOOLCHAIN")
            .into_iter()
            .for_each(|toolchain| project.set_env("RUSTUP_TOOLCHAIN", toolchain));
        project.set_env("CARGO_TARGET_DIR", cache.join("target"));
        project.set_env("CARGO_BUILD_BUILD_DIR", cache.join("target"));
        project.set_env("CARGO_PROFILE_DEV_DEBUG", "false");
        project.set_env("CARGO_NET_OFFLINE", "true");
        project.set_env("TRUEFORM_SOURCE", repository(""));
        Self { project, dir: cache, _turn: turn }
    }

    /// With no deadline, since the first run compiles.
    #[track_caller]
    fn run(&self, script: &str) -> String {
        let output =
            self.project.command("sh").args(["-ec", script]).current_dir(&self.dir).output().unwrap();
        let printed = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
        assert!(output.status.success(), "{script}\n{printed}");
        printed
    }

    /// A file's block starts with its path in a comment. A `text` block has lines that the last script printed.
    fn follow(&mut self, page: &str) {
        let mut printed = String::new();
        for block in page.split("```").skip(1).step_by(2) {
            let (language, body) = block.split_once('\n').unwrap();
            let (path, rest) = body
                .split_once('\n')
                .map(|(first, rest)| (self.dir.join(first.trim_start_matches(['/', '#', ' '])), rest))
                .unwrap();
            match language {
                "sh" => printed = self.run(body),
                "text" => body
                    .lines()
                    .for_each(|line| assert!(printed.contains(line), "{line} is not in:\n{printed}")),
                "diff" => fs::write(&path, patched(fs::read_to_string(&path).unwrap(), rest)).unwrap(),
                _ => fs::write(path, rest).unwrap(),
            }
            if body.contains(&format!("cd {NAME}")) {
                self.dir.push(NAME);
                fs::copy(repository("Cargo.lock"), self.dir.join("Cargo.lock")).unwrap();
            }
        }
    }
}

impl Drop for Reader {
    /// Ends the agent of the keyring in this test's own home.
    fn drop(&mut self) {
        let _ = self.project.command(tool("gpgconf")).args(["--kill", "all"]).output();
    }
}

/// Each `-` line gives way to the `+` lines after it.
fn patched(text: String, diff: &str) -> String {
    format!("\n{diff}").split("\n-").skip(1).fold(text, |text, hunk| {
        let (old, new) = hunk.trim_end().split_once("\n+").unwrap();
        assert!(text.contains(old), "{old}");
        text.replacen(old, &new.replace("\n+", "\n"), 1)
    })
}

#[test]
fn the_tutorial_ends_in_a_signed_release_that_opentofu_installs() {
    let mut reader = Reader::new();
    reader.run(&format!("gpg --batch --passphrase '' --quick-generate-key {SIGNER} rsa2048 sign"));
    reader.follow(&fs::read_to_string(repository("docs/tutorial.md")).unwrap());

    let stem = format!("{NAME}_0.1.0");
    reader.run(&format!("cd release; sha256sum --check {stem}_SHA256SUMS"));
    assert!(
        reader
            .run(&format!("cd release; gpg --verify {stem}_SHA256SUMS.sig {stem}_SHA256SUMS"))
            .contains("Good signature")
    );
    assert!(
        !fs::read(reader.dir.join(format!("release/{stem}_SHA256SUMS.sig"))).unwrap().starts_with(b"-----")
    );
    let mut unknown_key = reader.project.command(Engine::Trueform.program());
    Ended::run(unknown_key.current_dir(&reader.dir).args(["provider", "publish", "-key=nobody@example.com"]))
        .exits(1)
        .says("Cannot sign");

    for engine in [Engine::OpenTofu, Engine::Trueform] {
        let user = Project::empty();
        user.copy_in(&reader.dir.join("release"), "../mirror/registry.opentofu.org/local/notes", &[]);
        user.install_from(&format!("filesystem_mirror {{ path = {:?} }}", user.beside("mirror")));
        user.write("main.tf", &fs::read_to_string(reader.dir.join("examples/basic/main.tf")).unwrap());
        user.init_and_apply(engine);
        assert_eq!(user.read("greeting.txt"), "Hello");
    }
}
