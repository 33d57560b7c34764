//! What a run says of its holes, and the status that it ends with.

use super::things::Things;

#[test]
fn one_denied_credential_on_many_objects_is_explained_once() {
    let things = Things::start();
    let project = things.project(300);
    project.trueform("apply -auto-approve -verify=false").exits(0);
    project.write(
        "more.tf",
        "resource \"terraform_data\" \"d\" {\n count = 50\n input = vault_kv_secret.t[0].id\n}\n",
    );
    things.contents().failure = Some((403, usize::MAX));
    let apply =
        project.trueform("apply -auto-approve").exits(3).says("299 more").never_says("-accept-absent");
    let text = format!("{}{}", apply.stdout, apply.stderr);
    assert!(text.lines().count() < 30 && text.matches("no credentials").count() == 1, "{apply}");
}

#[test]
fn the_status_and_strictness_can_be_set_for_a_run_or_a_repository() {
    let things = Things::start();
    let project = things.project(1);
    project.trueform("apply -auto-approve -holes=error").exits(0);
    project.write("more.tf", "resource \"terraform_data\" \"d\" {}\n");
    things.contents().failure = Some((403, usize::MAX));
    project.trueform("plan -holes=error").exits(1).says("no credentials");
    project.write("main.trueform.hcl", "project {\n strict = true\n holes = \"error\"\n}\n");
    project.trueform("plan -out=saved -holes=incomplete").exits(3);
    for line in ["apply saved", "apply -auto-approve"] {
        project.trueform(line).exits(1).says("a strict run changes nothing");
    }
    assert_eq!(project.recorded(), ["vault_kv_secret.t[0]"]);
}

#[test]
fn a_data_source_that_could_not_look_is_a_hole_with_no_flag_for_it() {
    let things = Things::start();
    let project = things.project(0);
    let data = "data \"restapi_object\" \"d\" {\n path = \"/things\"\n search_key = \"id\"\n search_value = \"x\"\n}\n";
    project.write("data.tf", &format!("provider \"restapi\" {{ uri = {:?} }}\n{data}", things.server.url));
    project.trueform("init").exits(0);
    things.contents().failure = Some((500, usize::MAX));
    project
        .trueform("plan")
        .exits(3)
        .says("data.restapi_object.d — read failed")
        .never_says("-accept-absent");
}
