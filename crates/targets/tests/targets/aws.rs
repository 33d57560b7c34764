use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;

use crate::*;

/// Each test keeps to an account of its own, which the emulator makes when a role in it is assumed.
fn account(number: u32, mut config: Json) -> Driver {
    config["assume_role"] = json!({ "role_arn": format!("arn:aws:iam::7000000000{number:02}:role/test") });
    emulated(config, &setting("AWS_ENDPOINT"))
}

fn emulated(mut config: Json, endpoint: &str) -> Driver {
    config["s3_use_path_style"] = true.into();
    let variables = [
        ("AWS_ACCESS_KEY_ID", "test"),
        ("AWS_SECRET_ACCESS_KEY", "test"),
        ("AWS_DEFAULT_REGION", "us-east-1"),
        ("AWS_ENDPOINT_URL", endpoint),
    ];
    Driver::new("aws", config, &variables)
}

fn without_checks() -> Json {
    json!({ "skip_requesting_account_id": true, "skip_credentials_validation": true })
}

/// The URL of a server that denies everything.
fn forbidding_server() -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    std::thread::spawn(move || {
        for mut stream in listener.incoming().flatten() {
            let mut request = BufReader::new(stream.try_clone().unwrap());
            (&mut request).lines().map_while(Result::ok).find(String::is_empty);
            let body = "<Error><Code>AccessDenied</Code><Message>Access Denied</Message></Error>";
            let length = body.len();
            let _ = write!(
                stream,
                "HTTP/1.1 403 Forbidden\r\nConnection: close\r\nContent-Length: {length}\r\n\r\n{body}"
            );
            let _ = std::io::copy(&mut request, &mut std::io::sink());
        }
    });
    url
}

fn list(aws: &Driver, type_name: &str, tags: &[(&str, &str)]) -> Listing {
    let tags = &tags.iter().map(|&(key, value)| (key.into(), value.into())).collect();
    block_on(aws.provider.list(ListRequest { type_name, tags }))
}

#[test]
fn the_binding_is_the_account_with_its_region_and_endpoint() {
    let endpoint = setting("AWS_ENDPOINT");
    let binding = |account: Option<&str>, region: &str, endpoint: &str| Binding {
        identity: account.map(|account| format!("account {account}")),
        address: format!("region {region}, endpoint {endpoint}"),
    };
    let usual = binding(Some("123456789012"), "us-east-1", &endpoint);
    assert_eq!(emulated(json!({}), &endpoint).binding(), usual);
    assert_eq!(emulated(without_checks(), &format!("{endpoint}/")).binding(), usual);
    let other = account(1, json!({ "region": "eu-west-1", "endpoints": { "ssm": endpoint } }));
    assert_eq!(other.binding(), binding(Some("700000000001"), "eu-west-1", &endpoint));
    let forbidding = forbidding_server();
    assert_eq!(emulated(without_checks(), &forbidding).binding(), binding(None, "us-east-1", &forbidding));
}

#[test]
fn every_look_up_tells_absent_from_forbidden() {
    let aws = account(2, json!({}));
    let mut ids = aws.ids_for(&json!({
        "bucket": "none", "cluster_identifier": "none",
        "event_bus_name": "default", "function_name": "none", "group": "none", "identifier": "none",
        "key_name": "none", "name": "none", "role": "none", "user": "none",
    }));
    assert!(ids.len() > 30, "{ids:?}");
    ids.push(("aws_cloudwatch_event_rule".into(), "no-bus/none".into()));
    assert_eq!(aws.surprises(&ids, is_absent), NONE);
    assert_eq!(emulated(without_checks(), &forbidding_server()).surprises(&ids, is_refused), NONE);
}

#[test]
fn objects_are_found_by_their_names() {
    let aws = account(3, json!({}));
    let statement = json!({ "Effect": "Allow", "Action": "sts:AssumeRole", "Principal": { "Service": "ec2.amazonaws.com" } });
    let trust = json!({ "Version": "2012-10-17", "Statement": [statement] }).to_string();
    let statement = json!({ "Effect": "Allow", "Action": "s3:*", "Resource": "*" });
    let policy = json!({ "Version": "2012-10-17", "Statement": [statement] }).to_string();
    let parameter = json!({ "name": "/a/b", "type": "String", "value": "v" });
    let mut abroad = parameter.clone();
    abroad["region"] = "eu-west-1".into();
    for (type_name, arguments, id) in [
        (
            "aws_cloudwatch_event_rule",
            json!({ "name": "a", "schedule_expression": "rate(1 day)" }),
            "default/a",
        ),
        ("aws_cloudwatch_log_group", json!({ "name": "a" }), "a"),
        ("aws_ecr_repository", json!({ "name": "ab" }), "ab"),
        ("aws_iam_role", json!({ "name": "a", "assume_role_policy": trust }), "a"),
        ("aws_iam_role_policy", json!({ "name": "b", "role": "a", "policy": policy }), "a:b"),
        ("aws_iam_user", json!({ "name": "a" }), "a"),
        ("aws_ssm_parameter", parameter.clone(), "/a/b"),
        ("aws_ssm_parameter", abroad, "/a/b@eu-west-1"),
    ] {
        aws.create_and_find(type_name, &arguments, id);
    }

    let mut overwriting = parameter;
    overwriting["overwrite"] = true.into();
    assert_eq!(aws.planned_id("aws_ssm_parameter", &overwriting), None);
    assert_eq!(aws.planned_id("aws_cloudwatch_log_group", &json!({ "name_prefix": "a" })), None);
    assert_eq!(aws.provider.repetition("aws_s3_bucket_versioning"), Repetition::Harmless);
    assert_eq!(aws.provider.repetition("aws_vpc"), Repetition::Unsafe);
}

#[test]
fn only_a_bucket_that_is_gone_is_confirmed_as_gone() {
    // With an account, the provider would put its number before the emulator's host name.
    let aws = emulated(without_checks(), &setting("AWS_ENDPOINT"));
    let denied = emulated(without_checks(), &forbidding_server());
    for (arguments, id) in [
        (json!({ "bucket": "targets-here" }), "targets-here"),
        (json!({ "bucket": "targets-abroad", "region": "eu-west-1" }), "targets-abroad@eu-west-1"),
    ] {
        let created = aws.create_and_find("aws_s3_bucket", &arguments, id);
        let witness = |aws: &Driver| block_on(aws.provider.witness("aws_s3_bucket", &created.value));
        assert!(ok(denied.read("aws_s3_bucket", &created)).value.is_null());
        assert_eq!(witness(&denied).unwrap_err().reason, Some(Reason::NoCredentials));
        assert_eq!(witness(&aws).unwrap_err().reason, Some(Reason::ReadFailed));
        aws.delete("aws_s3_bucket", &created);
        assert_eq!(witness(&aws), Ok(()));
    }
}

#[test]
fn a_listing_has_the_objects_with_our_tags_and_they_can_be_deleted() {
    let (aws, ours) = (account(4, json!({})), [("Stack", "shop")]);
    // More than one page of them.
    let names = Vec::from_iter((0..12).map(|number| format!("/ours/{number:02}")));
    let others = [("/untagged", json!({})), ("/theirs", json!({ "Stack": "other" }))];
    let tagged = names.iter().map(|name| (name.as_str(), json!({ "Stack": "shop", "More": "x" })));
    for (name, tags) in tagged.chain(others) {
        aws.create(
            "aws_ssm_parameter",
            &json!({ "name": name, "type": "String", "value": "v", "tags": tags }),
        );
    }
    let mut listed = list(&aws, "aws_ssm_parameter", &ours).unwrap().unwrap();
    listed.sort_by(|a, b| a.id.cmp(&b.id));
    assert_eq!(Vec::from_iter(listed.iter().map(|found| found.id.clone())), names);
    assert!(listed.iter().all(|found| !found.has_controller && found.tags["More"] == "x"));
    aws.delete("aws_ssm_parameter", &listed[0].object);
    assert!(aws.look_up("aws_ssm_parameter", &names[0]).unwrap().is_none());

    assert!(list(&aws, "aws_ssm_parameter", &[]).unwrap().unwrap().is_empty());
    assert!(list(&aws, "aws_iam_role_policy_attachment", &ours).unwrap().unwrap().is_empty());
    // It can only be listed within a cluster.
    assert!(list(&aws, "aws_ecs_service", &ours).is_none());
    assert!(list(&emulated(without_checks(), &forbidding_server()), "aws_vpc", &ours).unwrap().is_err());
}

#[test]
fn what_cloudformation_made_has_a_controller() {
    let aws = account(5, json!({}));
    let tags = json!([{ "Key": "Stack", "Value": "shop" }]);
    let network =
        json!({ "Type": "AWS::EC2::VPC", "Properties": { "CidrBlock": "10.0.0.0/16", "Tags": tags } });
    let template = json!({ "Resources": { "Network": network } }).to_string();
    aws.create_and_find("aws_cloudformation_stack", &json!({ "name": "a", "template_body": template }), "a");
    let own = aws.create("aws_vpc", &json!({ "cidr_block": "10.1.0.0/16", "tags": { "Stack": "shop" } }));

    let listed = list(&aws, "aws_vpc", &[("Stack", "shop")]).unwrap().unwrap();
    assert_eq!(listed.len(), 2);
    for found in listed {
        assert_eq!(
            found.has_controller,
            own.value.get("id").unwrap().as_str() != Some(&found.id),
            "{:?}",
            found.tags
        );
    }
}
