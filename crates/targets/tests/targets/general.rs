use crate::*;

#[test]
fn a_provider_with_no_outside_world_has_no_binding_and_may_repeat() {
    for (name, type_name) in [("random", "random_id"), ("tls", "tls_private_key"), ("local", "local_file")] {
        let Driver { provider, .. } = Driver::new(name, json!({}), &[]);
        assert_eq!(block_on(provider.binding()), Ok(None));
        assert_eq!(provider.repetition(type_name), Repetition::Harmless);
    }
}

#[test]
fn any_other_provider_is_bound_by_what_is_not_secret() {
    let unfamiliar = |host: &str, token: &str| {
        let source = ProviderSource::new(ProviderSource::DEFAULT_HOST, "example", "helm");
        Driver::published_as(&source, json!({ "kubernetes": { "host": host, "token": token } }), &[])
    };
    let first = unfamiliar("https://127.0.0.1:1", "first");
    assert_eq!(first.binding().identity, None);
    assert_eq!(first.binding(), unfamiliar("https://me:password@127.0.0.1:1", "rotated").binding());
    assert_ne!(first.binding(), unfamiliar("https://127.0.0.1:2", "first").binding());
    assert_eq!(first.provider.repetition("helm_release"), Repetition::Unsafe);
    assert_eq!(first.ids_for(&json!({ "namespace": "a", "name": "b" })), []);
}
