//! A provider whose configuration is known only during apply.

use super::CONFIG_MAP;
use super::things::{Things, provider};
use crate::support::{Namespace, Project};

#[test]
fn one_saved_plan_makes_a_cluster_and_what_runs_on_it() {
    let namespace = Namespace::new(CONFIG_MAP);
    let project = &namespace.project;
    let cluster = r#"
    resource "terraform_data" "cluster" { input = "admin" }
    provider "kubernetes" { config_context = terraform_data.cluster.output }
    provider "helm" { kubernetes = { config_context = terraform_data.cluster.output } }
    data "kubernetes_namespace_v1" "own" {
      metadata { name = var.namespace }
    }
    resource "helm_release" "shop" {
      name      = "shop"
      namespace = data.kubernetes_namespace_v1.own.id
      chart     = "./chart"
    }"#;
    project.write("cluster.tf", cluster);
    project.write("chart/Chart.yaml", "apiVersion: v2\nname: shop\nversion: 1.0.0\n");
    project.trueform("init").exits(0);
    project.trueform("plan -out=saved").exits(0).says("3 to add");
    project.trueform("apply saved").exits(0).says("3 added");
    assert_eq!(project.read("terraform.tfstate").matches("\"identity\":\"cluster ").count(), 2);
}

#[test]
fn the_binding_follows_a_server_that_is_replaced() {
    let (old, new) = (Things::start(), Things::start());
    let project = old.project(2);
    let server = r#"
    variable "url" {}
    resource "terraform_data" "server" {
      input            = var.url
      triggers_replace = var.url
      lifecycle { create_before_destroy = true }
    }
    "#;
    project.write("provider.tf", &format!("{server}{}", provider("address = terraform_data.server.output")));
    for things in [&old, &new] {
        project
            .trueform(&format!("apply -auto-approve -var url={}", things.server.url))
            .exits(0)
            .says("3 added");
        assert_eq!(things.ids(), ["t0", "t1"]);
    }
}

#[test]
fn a_new_login_stops_no_run_and_excuses_no_other_server() {
    let (home, other) = (Things::start(), Things::start());
    let mut project = home.project(2);
    let login = provider("token_name = terraform_data.login.id");
    project.write("provider.tf", &format!("resource \"terraform_data\" \"login\" {{}}\n{login}"));
    project.trueform("apply -auto-approve").exits(0);
    project.trueform("plan -replace=terraform_data.login -out=saved").exits(0);
    project.trueform("apply saved").exits(0).says("1 added, 0 changed, 1 destroyed");
    project.set_env("VAULT_ADDR", &other.server.url);
    for line in ["apply -auto-approve -replace=terraform_data.login", "apply -auto-approve"] {
        project.trueform(line).exits(3).says("target at another address");
    }
    assert!(other.ids().is_empty());
}

#[test]
fn a_default_that_came_from_the_unknown_part_costs_a_round_and_no_error() {
    let project = Project::new(
        r#"
        resource "terraform_data" "region" { input = "eu-west-1" }
        provider "aws" { region = terraform_data.region.output }
        resource "aws_cloudwatch_log_group" "g" { name = "partial-provider" }
        "#,
    );
    project.trueform("init").exits(0);
    project.trueform("apply -auto-approve").exits(0).says("2 added");
    assert!(project.record("aws_cloudwatch_log_group.g").contains(":eu-west-1:"));
}
