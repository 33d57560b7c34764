use sha2::{Digest, Sha256};

use crate::*;

const UPGRADE: &InstallOptions =
    &InstallOptions { plugin_dirs: Vec::new(), upgrade: true, is_readonly: false };

fn entry(provider: &str, hash: &str) -> String {
    format!("provider \"{provider}\" {{\n  version = \"1.0.0\"\n  hashes = [\n    \"{hash}\",\n  ]\n}}\n")
}

#[test]
fn the_locked_version_holds_until_an_upgrade() {
    let home = Home::new();
    fails_with(home.locate(""), "run `trueform init`");
    home.publish("mirror", TOFU, "1.0.0");
    home.init("").unwrap();
    home.publish("mirror", TOFU, "2.0.0");
    assert!(
        home.installer().install(&[thing("")], &InstallOptions::default(), SILENT, &mut Vec::new()).unwrap()
            [0]
        .reused
    );
    fs::remove_dir_all(home.path("root/.terraform")).unwrap();
    fails_with(home.locate(""), "run `trueform init`");
    assert_eq!(home.init("").unwrap(), "1.0.0");
    fails_with(home.init("> 1"), "init -upgrade");
    fails_with(home.locate("> 1"), "init -upgrade");
    assert_eq!(home.init_with("> 1", UPGRADE).unwrap(), "2.0.0");
    assert_eq!(home.read(LOCK).matches("h1:").count(), 1);
}

#[test]
fn a_changed_package_is_refused_even_if_its_size_and_time_stay() {
    let home = Home::new();
    let file = home.publish("mirror", TOFU, "1.0.0");
    home.init("").unwrap();
    let (lock, modified) = (home.read(LOCK), fs::metadata(home.path(&file)).unwrap().modified().unwrap());
    home.write(&file, "MIRROR");
    fs::File::open(home.path(&file)).unwrap().set_modified(modified).unwrap();
    fails_with(home.locate(""), "matches no checksum");
    fails_with(home.init(""), "does not list");
    fails_with(home.init_with("", UPGRADE), "does not list");
    assert_eq!(home.read(LOCK), lock);
}

#[test]
fn a_checksum_is_computed_once_and_again_if_its_record_is_damaged() {
    use std::os::unix::fs::MetadataExt;

    let home = Home::new();
    home.publish("mirror", TOFU, "1.0.0");
    home.init("").unwrap();
    let record = fs::read_dir(home.path("cache/hashes")).unwrap().next().unwrap().unwrap().path();
    let (inode, intact) = (fs::metadata(&record).unwrap().ino(), fs::read_to_string(&record).unwrap());
    home.locate("").unwrap();
    assert_eq!(fs::metadata(&record).unwrap().ino(), inode);
    fs::write(&record, intact.replace("h1:", "h1:x")).unwrap();
    home.locate("").unwrap();
    assert_eq!(fs::read_to_string(&record).unwrap(), intact);
}

#[test]
fn an_archives_checksum_vouches_for_its_contents() {
    let home = Home::new();
    let archive = fs::read(home.path(&home.publish_packed("1.0.0", &["terraform-provider-thing"]))).unwrap();
    home.write(LOCK, entry(&format!("{TOFU}/acme/thing"), "zh:00"));
    fails_with(home.init(""), "does not list");
    home.write(LOCK, entry(&format!("{TOFU}/acme/thing"), &format!("zh:{:x}", Sha256::digest(archive))));
    home.init("").unwrap();
    assert!(home.read(LOCK).contains("zh:"));
    assert_eq!(home.locate("").unwrap(), "packed");
}

#[test]
fn the_peers_download_cache_serves_what_is_locked() {
    let home = Home::new();
    home.publish("mirror", TOFU, "1.0.0");
    home.init("").unwrap();
    fs::rename(home.path("mirror"), home.path("downloads")).unwrap();
    fails_with(home.init(""), "the locked version 1.0.0");
    home.write(".tofurc", "plugin_cache_dir = \"$HOME/downloads\"");
    assert_eq!(home.init("").unwrap(), "1.0.0");
    assert_eq!(home.locate("").unwrap(), "mirror");
}

#[test]
fn only_unused_entries_of_our_own_registry_are_dropped() {
    let home = Home::new();
    home.publish("mirror", TOFU, "1.0.0");
    let [unused, foreign] = [TOFU, TERRAFORM].map(|host| entry(&format!("{host}/acme/other"), "h1:x"));
    home.write(LOCK, format!("{unused}{foreign}"));
    home.init("").unwrap();
    assert!(home.read(LOCK).contains(&foreign) && !home.read(LOCK).contains(&unused));
}

#[test]
fn a_broken_lock_file_is_reported_and_left_alone() {
    let home = Home::new();
    let good = entry("acme/thing", "h1:x");
    for (text, expected) in [
        ("\n<<<<<<< HEAD\n".into(), "line 2"),
        (good.replace("1.0.0", "../x"), "not a version"),
        (good.replace("acme", ".."), "not a provider source"),
        (good.repeat(2), "line 7: this provider is already locked"),
    ] {
        home.write(LOCK, &text);
        fails_with(home.init(""), expected);
        assert_eq!(home.read(LOCK), text);
    }
}
