//! Files as editors and PowerShell save them.

use std::fs;

use serde_json::json;

use crate::support::Project;

const FILES: [(&str, &str); 6] = [
    (
        "main.tf",
        "variable \"a\" {}\nvariable \"b\" {}\nmodule \"m\" {\n  source = \"./mon module é\"\n}\n\
         resource \"terraform_data\" \"all\" {\n  input = [var.a, var.b, module.m.c, yamldecode(file(\"d.yaml\")).d]\n}\n",
    ),
    ("outputs.tf.json", "{\n\"output\": {\"all\": {\"value\": \"${terraform_data.all.output}\"}}\n}\n"),
    ("terraform.tfvars", "# A comment\na = \"é\"\n"),
    ("more.auto.tfvars.json", "{\n\"b\": \"ü\"\n}\n"),
    ("mon module é/main.tf", "output \"c\" {\n  value = \"ç\"\n}\n"),
    ("d.yaml", "d: ñ\ne: 1\n"),
];

type Form = fn(&str) -> Vec<u8>;

const FORMS: [(&str, Form); 5] = [
    ("BOM", |text| format!("\u{feff}{text}").into()),
    ("CRLF", |text| text.replace('\n', "\r\n").into()),
    ("no final newline", |text| text.trim_end().into()),
    ("UTF-16", |text| {
        format!("\u{feff}{}", text.replace('\n', "\r\n")).encode_utf16().flat_map(u16::to_le_bytes).collect()
    }),
    ("UTF-16, big-endian", |text| {
        format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_be_bytes).collect()
    }),
];

#[test]
fn every_form_gives_the_result_of_a_clean_file() {
    for (form, save) in FORMS {
        let project = Project::empty();
        for (name, text) in FILES {
            project.write(name, text);
            // `file()` returns the bytes, so it takes UTF-8 only, as in the peers.
            if !(name.ends_with(".yaml") && form.starts_with("UTF-16")) {
                fs::write(project.path(name), save(text)).unwrap();
            }
        }
        project.trueform("apply -auto-approve").exits(0);
        fs::write(project.path("terraform.tfstate"), save(&project.read("terraform.tfstate"))).unwrap();
        assert_eq!(
            project.trueform("output -json all").exits(0).json(),
            json!(["é", "ü", "ç", "ñ"]),
            "{form}"
        );
        project.trueform("plan -detailed-exitcode").exits(0);
    }
}

#[test]
fn an_encoding_that_cannot_be_read_is_named() {
    let project = Project::new(r#"output "d" { value = yamldecode(file("d.yaml")) }"#);
    fs::write(project.path("d.yaml"), FORMS[3].1("d: 1\n")).unwrap();
    project.trueform("plan").exits(1).says("UTF-16");
    fs::write(project.path("main.tf"), b"# fine\n# caf\xe9\n").unwrap();
    project.trueform("plan").exits(1).says("main.tf cannot be read: line 2 is not valid UTF-8");
}
