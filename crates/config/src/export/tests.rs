//! These only work out settings. Nothing is sent.

use serde_json::{Value, json};

use super::*;
use crate::{Options, options as parsing};

fn resolve(export: &Value, env: &[(&str, &str)]) -> (Option<Plan>, Vec<String>) {
    let env = env.iter().map(|&(name, value)| (name.into(), value.into())).collect();
    let mut problems = Vec::new();
    let options = parsing::parse(export.clone()).unwrap();
    (Plan::resolve(options, &Host { env, ..Host::default() }, &mut problems), problems)
}

fn urls(otlp: &Value, env: &[(&str, &str)]) -> [String; 2] {
    let otlp = resolve(&json!({ "otlp": otlp }), env).0.unwrap().otlp.unwrap();
    [otlp.traces, otlp.metrics].map(|endpoint| endpoint.unwrap().url.map_or_else(|error| error, String::from))
}

#[test]
fn variables_alone_turn_nothing_on() {
    let env = [("OTEL_EXPORTER_OTLP_ENDPOINT", "http://a.test"), ("OTEL_EXPORTER_OTLP_TIMEOUT", "soon")];
    for export in [json!({}), json!({ "otlp": false, "statsd": null, "content": true })] {
        let (plan, problems) = resolve(&export, &env);
        assert!(plan.is_none() && problems.is_empty());
    }
}

#[test]
fn a_base_url_gets_the_signals_path_and_a_signals_own_url_does_not() {
    let on = json!(true);
    assert_eq!(urls(&on, &[]), ["http://localhost:4318/v1/traces", "http://localhost:4318/v1/metrics"]);
    let env = [
        ("OTEL_EXPORTER_OTLP_ENDPOINT", "https://a.test/otlp/"),
        ("OTEL_EXPORTER_OTLP_TRACES_ENDPOINT", "http://b.test:1"),
    ];
    assert_eq!(urls(&on, &env), ["http://b.test:1/", "https://a.test/otlp/v1/metrics"]);
    assert_eq!(
        urls(&json!("http://c.test/x?k=1"), &env),
        ["http://c.test/x/v1/traces?k=1", "http://c.test/x/v1/metrics?k=1"]
    );
}

#[test]
fn a_bad_endpoint_variable_never_falls_back_to_the_default() {
    let [traces, _] = urls(&json!(true), &[("OTEL_EXPORTER_OTLP_ENDPOINT", "collector:4318")]);
    assert!(traces.starts_with("OTEL_EXPORTER_OTLP_ENDPOINT: expected a URL"), "{traces}");
}

#[test]
fn an_option_wins_over_a_signals_variable_which_wins_over_the_general_one() {
    let env = [
        ("OTEL_EXPORTER_OTLP_HEADERS", "a=1, b = Basic%20x== ,"),
        ("OTEL_EXPORTER_OTLP_METRICS_HEADERS", "c=3"),
        ("OTEL_EXPORTER_OTLP_TIMEOUT", "100"),
        ("OTEL_EXPORTER_OTLP_TRACES_TIMEOUT", "200"),
        ("OTEL_EXPORTER_OTLP_METRICS_COMPRESSION", "GZIP"),
        ("OTEL_RESOURCE_ATTRIBUTES", "service.name=a,team=b%2Cc,zone=d"),
        ("OTEL_SERVICE_NAME", "named"),
    ];
    let export = json!({ "otlp": { "headers": { "A": "own" }, "resource": { "zone": "e" } } });
    let otlp = resolve(&export, &env).0.unwrap().otlp.unwrap();
    let (traces, metrics) = (otlp.traces.unwrap(), otlp.metrics.unwrap());
    assert_eq!(
        [&traces.headers["a"], &traces.headers["b"], &metrics.headers["c"]],
        ["own", "Basic x==", "3"]
    );
    assert!(!metrics.headers.contains_key("b"));
    assert_eq!([traces.timeout.as_millis(), metrics.timeout.as_millis()], [200, 100]);
    assert_eq!([traces.gzip, metrics.gzip], [false, true]);
    assert_eq!(["service.name", "team", "zone"].map(|key| &*otlp.resource[key]), ["named", "b,c", "e"]);
}

#[test]
fn a_bad_variable_is_named_once_and_never_quoted() {
    let (_, problems) = resolve(&json!({ "otlp": true }), &[("OTEL_EXPORTER_OTLP_HEADERS", "Bearer hush")]);
    assert_eq!(
        problems,
        ["OTEL_EXPORTER_OTLP_HEADERS is ignored: expected key=value pairs with commas between"]
    );
}

#[test]
fn a_bad_option_is_named_and_never_quoted() {
    let url = "http://a.test";
    for (export, name) in [
        (json!("https://hush.test"), "`export`"),
        (json!({ "otlp": "ftp://u:hush@a.test" }), "`export.otlp`"),
        (json!({ "otlp": { "headers": "hush" } }), "`export.otlp.headers`"),
        (json!({ "otlp": { "traceparent": "00-hush" } }), "`export.otlp.traceparent`"),
        (json!({ "statsd": "hush" }), "`export.statsd`"),
        (json!({ "statsd": "u:hush@a.test:1" }), "`export.statsd`"),
        (json!({ "webhook": true }), "`export.webhook`: missing field `url`"),
        (json!({ "webhook": { "url": url, "headers": { "a": "hush\nb: c" } } }), "`export.webhook.headers`"),
        (json!({ "webhook": { "url": url, "headers": { "a: hush": "" } } }), "`export.webhook.headers`"),
        (json!({ "webhook": { "url": url, "kinds": ["spans"] } }), "`export.webhook.kinds[0]`"),
    ] {
        let error = parsing::parse::<Options>(json!({ "export": export })).unwrap_err();
        assert!(error.starts_with(name) && !error.contains("hush"), "{error}");
    }
}

#[test]
fn a_statsd_address_may_be_a_url_or_ipv6() {
    for (given, address) in [("udp://a.test:1/", "a.test:1"), ("[::1]:2", "[::1]:2")] {
        assert_eq!(resolve(&json!({ "statsd": given }), &[]).0.unwrap().statsd.unwrap().address, address);
    }
}

#[test]
fn a_traceparent_needs_its_four_parts_and_ids_that_are_not_zero() {
    let (trace, span) = ("0af7651916cd43dd8448eb211c80319c", "00ad6b7169203331");
    let good = format!("00-{trace}-{span}-01");
    assert_eq!(String::from(Traceparent::try_from(good.clone()).unwrap()), good);
    assert!(Traceparent::try_from(format!("01-{trace}-{span}-00-more")).is_ok());
    let zero = format!("00-{}-{span}-01", "0".repeat(32));
    for bad in [format!("{good}-more"), format!("ff-{trace}-{span}-01"), format!("00-{trace}-{span}"), zero] {
        assert!(Traceparent::try_from(bad.clone()).is_err(), "{bad}");
    }
}

#[test]
fn tags_that_would_not_fit_in_a_packet_are_left_out_with_a_warning() {
    let tags: Value = (10..99).map(|number| (format!("tag{number}"), "x".repeat(25))).collect();
    let (plan, problems) = resolve(&json!({ "statsd": { "url": "a.test:1", "tags": tags } }), &[]);
    assert_eq!(plan.unwrap().statsd.unwrap().tags.unwrap().len(), 20);
    assert_eq!(problems, ["`export.statsd.tags`: only the first 20 fit in a packet"]);
}

#[test]
fn a_chat_is_known_by_its_address_and_a_lookalike_is_not() {
    use super::WebhookFormat::{self, Discord, Json, Slack, Teams};
    for (url, format) in [
        ("https://hooks.slack.com/services/T/B/x", Slack),
        ("https://hooks.slack.com/triggers/T/1/x", Json),
        ("https://ptb.discord.com/api/webhooks/1/x", Discord),
        ("https://discord.com/api/webhooks/1/x/slack", Slack),
        ("https://acme.webhook.office.com/webhookb2/x", Teams),
        ("https://notdiscord.com/api/webhooks/1/x", Json),
    ] {
        assert_eq!(WebhookFormat::of(&url.parse().unwrap()), format, "{url}");
    }
}
