//! Oversized input is refused with the limit and the place, under a memory cap.

use crate::support::{Ended, Engine, Project};

const THOUSAND: &str = "range(1000)";

/// Locals that each apply `step` to the one before, which it calls `X`.
fn chain(first: &str, step: &str, length: usize) -> String {
    let steps =
        (0..length).map(|at| format!("a{} = {}\n", at + 1, step.replace('X', &format!("local.a{at}"))));
    format!(
        "locals {{\na0 = {first}\n{}}}\noutput \"o\" {{ value = local.a{length} }}\n",
        steps.collect::<String>()
    )
}

fn output(expr: &str) -> String {
    format!("output \"o\" {{ value = {expr} }}")
}

#[track_caller]
fn refuses(project: &Project, limit: &str, place: &str) {
    let mut capped = project.command("sh");
    capped.args(["-c", "ulimit -v 4194304; exec \"$0\" plan"]).arg(Engine::Trueform.program());
    Ended::run(&mut capped).exits(1).says(limit).says(place);
}

#[test]
fn expressions_and_values_are_bounded() {
    let wide = format!("[for i in {THOUSAND} : range(1000)]");
    for (main, limit) in [
        (output(&"(".repeat(1_000_000)), "256 levels"),
        (output(&format!("setproduct({THOUSAND}, {THOUSAND}, {THOUSAND})")), "limit of 4000000 elements"),
        (
            format!(
                "locals {{ w = {wide} }}\n{}",
                output(&format!("try([for i in {THOUSAND} : local.w], 1)"))
            ),
            "limit of 256 MiB",
        ),
        (chain("\"x\"", "[X, X, X, X, X, X, X, X, X, X]", 12), "limit of 256 MiB"),
        (chain("format(\"%1000000s\", \"\")", "\"${X}${X}${X}${X}${X}${X}${X}\"", 40), "limit of 256 MiB"),
        (chain("1", "[X]", 1000), "limit of 200 levels"),
        (output("file(\"/dev/zero\")"), "limit of 128 MiB"),
        ("resource \"terraform_data\" \"a\" { count = 1e9 }".to_owned(), "limit of 1000000 instances"),
    ] {
        refuses(&Project::new(&main), limit, "on main.tf line");
    }
}

#[test]
fn files_and_nested_repetition_are_bounded() {
    let call = "module \"a\" {\n source = \"./a\"\n count = 1000\n}";
    let project = Project::new(call);
    project.write("a/main.tf", call);
    project.write("a/a/main.tf", "");
    refuses(&project, "limit of 100000 module instances", "on a/main.tf line 1");

    std::fs::File::create(project.path("a/main.tf")).unwrap().set_len(8 << 30).unwrap();
    refuses(&project, "limit of 64 MiB", "a/main.tf");

    project.write("main.tf", "");
    std::fs::rename(project.path("a/main.tf"), project.path("terraform.tfstate")).unwrap();
    refuses(&project, "limit of 2 GiB", "terraform.tfstate");
}

#[test]
fn the_deepest_value_can_be_stored_and_read_again() {
    let main = chain("1", "{ a = X }", 199) + "resource \"terraform_data\" \"a\" { input = local.a199 }";
    let project = Project::new(&main);
    project.trueform("plan -out=plan").exits(0);
    project.trueform("apply plan").exits(0);
    project.trueform("plan -detailed-exitcode").exits(0);
}
