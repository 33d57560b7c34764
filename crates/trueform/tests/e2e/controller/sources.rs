//! Git repositories: their refs, their logins, and the copies that runs work in.

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::json;

use super::site::{Site, condition};
use crate::support::Ended;
use crate::support::mock::Server;

fn output(value: &str) -> String {
    format!("output \"a\" {{ value = {value} }}")
}

#[test]
fn a_ref_is_a_branch_a_tag_or_a_commit_and_what_is_missing_is_not_observed() {
    let site = Site::new();
    let first = site.commit(&[("shop/main.tf", &output("1"))]);
    site.git("tag --annotate v1 --message=v1");
    let second = site.commit(&[("shop/main.tf", &output("2")), ("empty/README", "")]);
    site.create("shop", json!({ "source": site.git_source("shop"), "mode": "Auto", "allowDestroy": true }));
    site.reaches("shop", "True", "Applied");
    for (name, commit) in
        [(json!("v1"), &first), (json!(null), &second), (json!(first), &first), (json!(second[..8]), &second)]
    {
        site.edit("shop", json!({ "source": { "git": { "ref": name } } }));
        assert_eq!(site.reaches("shop", "True", "Applied")["status"]["revision"], **commit);
    }
    for (git, reason, message) in [
        (json!({ "path": "shoop" }), "SourceUnavailable", "no directory \"shoop\""),
        (json!({ "path": "empty" }), "PlanFailed", "No configuration files"),
        (json!({ "ref": "v2" }), "SourceUnavailable", "v2"),
    ] {
        site.edit("shop", json!({ "source": { "git": git } }));
        let module = site.reaches("shop", "Unknown", reason);
        assert!(condition(&module, "Ready")[2].contains(message), "{module:#}");
    }
}

#[test]
fn no_run_sees_what_another_has_written() {
    let site = Site::new();
    let main = r#"
        variable "command" {}
        module "shared" { source = "../shared" }
        resource "terraform_data" "a" {
          provisioner "local-exec" { command = "git rev-parse HEAD && ${var.command}" }
        }
        output "seen" { value = "${module.shared.a} ${fileexists("../shared/added")}" }"#;
    site.commit(&[
        ("shop/main.tf", main),
        ("shared/main.tf", &output("file(\"${path.module}/text\")")),
        ("shared/text", "clean"),
    ]);
    for (name, command) in [
        ("adds", "touch ../shared/added"),
        ("edits", "echo dirty > ../shared/text"),
        ("removes", "rm -r ../shared"),
        ("last", "true"),
    ] {
        let variables = json!([{ "name": "command", "value": command }]);
        site.create(name, json!({ "source": site.git_source("shop"), "mode": "Auto", "variables": variables, "outputsSecret": { "name": name } }));
        site.until("its run", || site.get(name)["status"]["lastRun"].is_object());
    }
    assert_eq!(site.secret_key("last", "seen"), "clean false");
    site.run("last", "True", "InSync");
}

/// Git's own server, for clients with this login.
fn serve(site: &Site, login: &str) -> Server {
    let (repository, wanted) =
        (site.namespace.project.path("repository"), format!("Basic {}", BASE64_STANDARD.encode(login)));
    Server::with_bytes(move |request| {
        if request.header("authorization") != Some(&wanted) {
            return ("www-authenticate: Basic realm=\"git\"\r\n".into(), 401, Vec::new());
        }
        let is_first = request.method == "GET";
        let script = format!(
            "printf %s \"$1\" | git upload-pack --stateless-rpc {} .",
            if is_first { "--advertise-refs" } else { "" }
        );
        let mut git = std::process::Command::new("sh");
        let output = git
            .args(["-c", &script, "-", &request.body])
            .env("GIT_PROTOCOL", "version=2")
            .current_dir(&repository)
            .output();
        let kind = if is_first { "advertisement" } else { "result" };
        (format!("content-type: application/x-git-upload-pack-{kind}\r\n"), 200, output.unwrap().stdout)
    })
}

#[test]
fn a_login_opens_the_repository_and_its_modules_for_those_who_have_it() {
    let site = Site::new();
    site.commit(&[("shared/main.tf", &output("1"))]);
    let server = serve(&site, "robot:pa$$ word's");
    let main = format!(
        "module \"m\" {{ source = \"git::{}/infra.git//shared\" }}\n{}",
        server.url,
        output("module.m.a")
    );
    site.commit(&[("shop/main.tf", &main)]);
    site.secret("right", json!({ "username": "robot", "password": "pa$$ word's\n" }));
    site.secret("wrong", json!({ "username": "robot", "password": "wrong-password" }));
    let spec = |secret: Option<&str>| {
        let mut git = json!({ "url": format!("{}/infra.git", server.url), "path": "shop" });
        if let Some(name) = secret {
            git["secretRef"] = json!({ "name": name });
        }
        json!({ "source": { "git": git }, "mode": "Auto" })
    };
    site.create("right", spec(Some("right")));
    site.reaches("right", "True", "Applied");
    for (name, secret) in [("wrong", Some("wrong")), ("none", None)] {
        site.create(name, spec(secret));
        site.reaches(name, "Unknown", "SourceUnavailable");
    }
    let shown = site.public_text();
    assert!(!shown.contains("word's") && !shown.contains("wrong-password"));
    let mut search = site.namespace.project.command("grep");
    Ended::run(search.args(["-rF", "word's"]).arg(site.namespace.project.beside("replica-0"))).exits(1);
}

#[test]
fn a_server_that_hangs_is_given_up_and_holds_up_no_other_source() {
    let site = Site::without_replicas();
    site.start("-concurrency=1");
    let silent = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("git://{}/a", silent.local_addr().unwrap());
    site.declare(
        "module",
        &format!("module \"m\" {{ source = \"git::{url}\" }}"),
        json!({ "timeout": "1s" }),
    );
    site.reaches("module", "Unknown", "Timeout");
    site.kubectl("delete rootmodule module").exits(0);
    for name in ["a", "b", "c"] {
        site.create(name, json!({ "source": { "git": { "url": url } } }));
    }
    site.declare("shop", "locals {}", json!({}));
    site.reaches("shop", "True", "InSync");
}
