//! Holds this source to the runtime's own schema, so that a new event or a new charge can't go unnoticed.
//!
//! `cargo test` checks the SDK's schema. The compatibility tests run this again with the CLI's, which is newer,
//! named in `SESSION_EVENTS_SCHEMA`.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::{env, fs};

use observe_model::record::Event;
use regex::Regex;
use serde_json::{Value, json};

use super::decode::decode;
use super::types::{Kind, kind_of};
use super::{ignored, transcript};
use crate::Facts;
use crate::fields::Fields;

/// Deeper than any payload that doesn't refer to itself.
const MAX_DEPTH: usize = 12;

struct Schema(Value);

/// A step is a key, `*` for any key of a map, or `[]` for an item of an array.
type Path = Vec<String>;

impl Schema {
    fn load() -> Self {
        let of_sdk = || {
            let scope =
                fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/../../node_modules/@github")).ok()?;
            scope
                .flatten()
                .map(|package| package.path().join("schemas/session-events.schema.json"))
                .find(|file| file.exists())
        };
        let file = env::var_os("SESSION_EVENTS_SCHEMA").map(PathBuf::from).or_else(of_sdk);
        Self(serde_json::from_slice(&fs::read(file.expect("`npm ci` installs the SDK")).unwrap()).unwrap())
    }

    fn resolve<'a>(&'a self, node: &'a Value) -> &'a Value {
        node["$ref"].as_str().map_or(node, |pointer| self.resolve(self.0.pointer(&pointer[1..]).unwrap()))
    }

    fn variants<'a>(&'a self, node: &'a Value) -> impl Iterator<Item = &'a Value> {
        let lists =
            ["anyOf", "oneOf", "allOf"].into_iter().filter_map(|key| self.resolve(node)[key].as_array());
        lists.flatten().map(|variant| self.resolve(variant))
    }

    /// Each type, with the paths of its payload's numbers.
    fn events(&self) -> Vec<(&str, BTreeSet<Path>)> {
        let events = self.variants(&self.0).map(|event| {
            let mut paths = BTreeSet::new();
            self.numbers(&event["properties"]["data"], &[], &mut paths);
            (event["properties"]["type"]["const"].as_str().unwrap(), paths)
        });
        let events: Vec<_> = events.collect();
        assert!(events.len() > 100, "the schema has changed its layout");
        events
    }

    fn numbers(&self, node: &Value, path: &[String], found: &mut BTreeSet<Path>) {
        let node = self.resolve(node);
        if path.len() > MAX_DEPTH || !node.is_object() {
            return;
        }
        if ["number", "integer"].iter().any(|name| node["type"].to_string().contains(name)) {
            found.insert(path.into());
        }
        self.variants(node).for_each(|variant| self.numbers(variant, path, found));
        let fields =
            node["properties"].as_object().into_iter().flatten().map(|(key, field)| (key.as_str(), field));
        for (step, child) in fields.chain([("*", &node["additionalProperties"]), ("[]", &node["items"])]) {
            self.numbers(child, &[path, &[step.into()]].concat(), found);
        }
    }
}

fn set(payload: &mut Value, path: &[String], number: u64) {
    let place = path.iter().fold(payload, |node, step| {
        if step == "[]" {
            if !node.is_array() {
                *node = json!([null]);
            }
            return &mut node[0];
        }
        if !node.is_object() {
            *node = json!({});
        }
        &mut node[step]
    });
    *place = number.into();
}

/// What the reducer gets of a payload, live and from a transcript.
fn read(kind: Kind, payload: &Value) -> (Event, Option<Event>) {
    let json = payload.to_string();
    let data = Fields::parse(&json, None);
    (decode(kind, &data, Facts::default(), 0).event, transcript::decode(kind, &data, &Facts::default()))
}

/// Whether the reducer gets something else when only this number changes.
fn is_read(name: &str, all: &BTreeSet<Path>, path: &Path) -> bool {
    let Some(kind) = kind_of(name) else { return false };
    let mut payload = json!({});
    for other in all {
        set(&mut payload, other, 7000);
    }
    let before = read(kind, &payload);
    set(&mut payload, path, 6000);
    read(kind, &payload) != before
}

fn is_excused(name: &str, path: &Path) -> bool {
    let fields = ignored::FIELDS.iter().flat_map(|(_, fields)| fields.split_whitespace());
    fields.filter_map(|field| field.split_once(':')).any(|(types, start)| {
        let start: Vec<_> = start.split('.').collect();
        // A call's usage has the same fields wherever it stands.
        let is_at =
            |offset: usize| path.get(offset..offset + start.len()).is_some_and(|steps| steps == start);
        if types == "*" { (0..path.len()).any(is_at) } else { types == name && is_at(0) }
    })
}

#[test]
fn every_event_type_of_the_schema_is_read_or_has_a_reason_not_to_be() {
    let is_known = |name: &str| {
        kind_of(name).is_some_and(|kind| kind != Kind::Other) || ignored::types().any(|other| other == name)
    };
    let schema = Schema::load();
    let unknown: Vec<_> =
        schema.events().into_iter().map(|(name, _)| name).filter(|name| !is_known(name)).collect();
    assert!(unknown.is_empty(), "read these in types.rs, or say in ignored.rs why not: {unknown:#?}");
}

#[test]
fn every_field_of_tokens_or_credits_in_the_schema_is_read_or_has_a_reason_not_to_be() {
    let of_money = Regex::new("(?i)token|aiu|credit|cost|premium|price").unwrap();
    let mut unknown = Vec::new();
    for (name, paths) in Schema::load().events() {
        for path in paths.iter().filter(|path| path.last().is_some_and(|key| of_money.is_match(key))) {
            if !is_read(name, &paths, path) && !is_excused(name, path) {
                unknown.push(format!("{name}:{}", path.join(".")));
            }
        }
    }
    assert!(unknown.is_empty(), "read these, or say in ignored.rs why not: {unknown:#?}");
}

#[test]
fn no_type_is_both_read_and_ignored() {
    let is_read = |name: &&str| kind_of(name).is_some_and(|kind| kind != Kind::Other);
    assert_eq!(ignored::types().find(is_read), None);
}
