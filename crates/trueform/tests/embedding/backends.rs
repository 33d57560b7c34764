//! Workspaces, a backend's arguments, and the kinds of its errors.

use std::fs;

use crate::site::{Site, thing};

#[test]
fn each_workspace_has_a_state_and_the_directorys_selection_stays() {
    let site = Site::new(&["resource \"acme_thing\" \"a\" { name = terraform.workspace }\n".into()]);
    let (usual, staging) = (site.engine(), site.engine().workspace("staging"));
    usual.create_workspace("empty").unwrap();
    usual.create_workspace("empty").unwrap_err();
    staging.apply().unwrap();
    usual.apply().unwrap();
    assert_eq!(site.cloud.names(), ["default", "staging"]);
    assert_eq!(staging.workspaces().unwrap(), ["default", "empty", "staging"]);

    assert!(usual.delete_workspace("staging").unwrap_err().to_string().contains("acme_thing.a"));
    staging.destroy().unwrap();
    usual.delete_workspace("staging").unwrap();
    assert_eq!(usual.workspaces().unwrap(), ["default", "empty"]);
    assert_eq!(site.cloud.names(), ["default"]);
}

#[test]
fn an_invalid_workspace_is_not_taken_for_the_default_one() {
    let site = Site::applied(&[thing("a", "")]);
    for name in ["", "../up"] {
        let error = site.engine().workspace(name).destroy().unwrap_err();
        assert_eq!(error.diagnostics()[0].summary, "Invalid workspace");
    }
    assert_eq!(site.cloud.names(), ["a"]);
}

#[test]
fn init_takes_the_backends_arguments_and_the_last_wins() {
    let site = Site::new(&["terraform {\n backend \"local\" {}\n}\n".into(), thing("a", "")]);
    fs::write(site.dir.path().join("backend"), "path = \"first\"\nworkspace_dir = \"others\"\n").unwrap();
    site.engine().backend_config_file("backend").backend_config("path", "second").init().unwrap();
    site.engine().apply().unwrap();
    site.engine().create_workspace("w").unwrap();
    assert_eq!(
        ["first", "second", "others/w"].map(|name| site.dir.path().join(name).exists()),
        [false, true, true]
    );
}

#[cfg(feature = "http")]
#[test]
fn a_backend_that_refuses_is_told_from_one_that_is_failing() {
    use std::io::{BufRead, BufReader, Write};

    use trueform::ErrorKind;

    for (status, kind) in [(403, ErrorKind::Denied), (503, ErrorKind::Unavailable)] {
        let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
        let address = format!("http://{}/state", listener.local_addr().unwrap());
        std::thread::spawn(move || {
            for mut stream in listener.incoming().flatten() {
                BufReader::new(&stream).lines().map_while(Result::ok).find(String::is_empty);
                let _ =
                    write!(stream, "HTTP/1.1 {status} No\r\nContent-Length: 0\r\nConnection: close\r\n\r\n");
            }
        });
        let site = Site::new(&["terraform {\n backend \"http\" { retry_max = 0 }\n}\n".into()]);
        let error = site.engine().backend_config("address", &address).init().unwrap_err();
        assert_eq!(error.kind(), &kind, "{error}");
    }
}

#[test]
fn a_default_backend_yields_to_a_block_and_leaves_no_state_behind() {
    let backend = trueform::Backend::new("local").argument("path", "default");
    let (block, has) = ("terraform {\n backend \"local\" { path = \"own\" }\n}\n", |site: &Site, name| {
        site.dir.path().join(name).exists()
    });
    for (text, type_name, file) in [("", None, "default"), (block, Some("local"), "own")] {
        let site = Site::new(&[text.into(), thing("a", "")]);
        let engine = site.engine().default_backend(backend.clone());
        assert_eq!(engine.backend_type().unwrap().as_deref(), type_name);
        engine.init().and_then(|()| engine.apply()).unwrap();
        assert!(has(&site, file) && !has(&site, "terraform.tfstate"));
    }
    let site = Site::applied(&[thing("a", "")]);
    let error = site.engine().default_backend(backend).apply().unwrap_err();
    assert_eq!(error.diagnostics()[0].summary, "A state would be left behind");
}
