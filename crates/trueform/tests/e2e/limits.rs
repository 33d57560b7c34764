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
    capped(project, 4, "plan").exits(1).says(limit).says(place);
}

fn capped(project: &Project, gibibytes: usize, line: &str) -> Ended {
    let script = format!("ulimit -v {}; exec \"$0\" {line}", gibibytes << 20);
    Ended::run(project.command("sh").args(["-c", &script]).arg(Engine::Trueform.program()))
}

/// It takes no room on the disk.
fn write_huge(project: &Project, name: &str) {
    project.write(name, "");
    std::fs::File::create(project.path(name)).unwrap().set_len(8 << 30).unwrap();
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
        (
            output(&format!(
                "[for a in {THOUSAND} : [for b in {THOUSAND} : a if can(indent(1e7, \"\\n${{a + b}}\"))]]"
            )),
            "limit of 50000000 steps",
        ),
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

    write_huge(&project, "a/main.tf");
    refuses(&project, "limit of 64 MiB", "a/main.tf");

    project.write("main.tf", "");
    std::fs::rename(project.path("a/main.tf"), project.path("terraform.tfstate")).unwrap();
    refuses(&project, "limit of 2 GiB", "terraform.tfstate");
}

#[test]
fn every_file_that_a_command_reads_whole_is_bounded() {
    for (name, line) in [
        (".terraform.lock.hcl", "plan"),
        (".terraform/environment", "plan"),
        (".terraform/terraform.tfstate", "plan"),
        ("terraform.tfvars", "plan"),
        ("targets", "plan -target-file=targets"),
        ("other.tf", "fmt"),
    ] {
        let project = Project::new("resource \"null_resource\" \"a\" {}\n");
        write_huge(&project, name);
        let ended = capped(&project, 4, line);
        assert!(ended.mentions("limit of 64 MiB") && ended.mentions(name), "{name}");
    }
    capped(&Project::empty(), 4, "fmt - </dev/zero").says("limit of 64 MiB");
}

#[test]
fn a_flood_of_errors_is_cut_short() {
    let references: String = (0..500).map(|at| format!("a{at} = local.b{at}\n")).collect();
    for (main, summary, shown) in [
        ("= = =\n".repeat(100_000), "Argument or block definition required", 1000),
        ("}\n".repeat(100_000), "Unexpected closing brace", 1000),
        (format!("locals {{\n{references}}}"), "Reference to undeclared local value", 100),
    ] {
        let ended = capped(&Project::new(&main), 4, "validate").exits(1).says(&format!("line {shown}"));
        assert_eq!(ended.stderr.matches(summary).count(), shown);
    }
}

#[test]
fn a_malformed_yaml_tag_is_an_error_and_shows_no_panic() {
    let ended = Project::new(&output(r#"yamldecode("{!!f, 0}")"#)).trueform("plan");
    assert!(!ended.exits(1).says("a tag is malformed").mentions("panicked"));
}

#[test]
fn running_out_of_memory_is_an_error_and_no_abort() {
    let locals = (0..100).map(|at| format!("a{at} = indent(6e7, \"\\n{at}\")\n"));
    let project = Project::new(&format!("locals {{\n{}}}", locals.collect::<String>()));
    capped(&project, 1, "validate").exits(1).says("Out of memory");
}

#[test]
fn a_chain_too_long_to_record_is_planned_and_not_applied() {
    let link = |at: usize| {
        format!("resource \"terraform_data\" \"r{}\" {{ input = terraform_data.r{at}.id }}\n", at + 1)
    };
    let project = Project::new(
        &(0..8100).map(link).chain(["resource \"terraform_data\" \"r0\" {}".into()]).collect::<String>(),
    );
    capped(&project, 4, "apply -auto-approve")
        .exits(1)
        .says("8101 to add")
        .says("limit of 32000000 entries")
        .says("on main.tf line");
    assert!(!project.has("terraform.tfstate"));
}

#[test]
fn the_deepest_value_can_be_stored_and_read_again() {
    let main = chain("1", "{ a = X }", 199) + "resource \"terraform_data\" \"a\" { input = local.a199 }";
    let project = Project::new(&main);
    project.trueform("plan -out=plan").exits(0);
    project.trueform("apply plan").exits(0);
    project.trueform("plan -detailed-exitcode").exits(0);
}
