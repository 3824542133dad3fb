//! Writes `lib/engine.d.ts` and `emission.schema.json` from the Rust types, so that the published types can't drift from them.

use std::collections::BTreeMap;
use std::path::Path;
use std::{env, fs};

use observe_config::Options;
use observe_model::budget::BudgetEvent;
use observe_model::emission::Emission;
use observe_model::metrics::Metrics;
use observe_model::snapshot::{Snapshot, Summary};
use schemars::generate::SchemaSettings;
use schemars::transform::RecursiveTransform;
use ts_rs::{Config, TS, TypeVisitor};

struct Declarations {
    config: Config,
    by_name: BTreeMap<String, String>,
}

impl TypeVisitor for Declarations {
    fn visit<T: TS + 'static + ?Sized>(&mut self) {
        if T::output_path().is_some() {
            let declaration = format!("{}export {}\n", T::docs().unwrap_or_default(), T::decl(&self.config));
            if self.by_name.insert(T::ident(&self.config), declaration).is_none() {
                T::visit_dependencies(self);
            }
        }
    }
}

/// Compares a file that is written from Rust with what it should hold. `UPDATE=1` rewrites it instead.
fn assert_current(path: &str, content: &str) {
    let file = Path::new(env!("CARGO_MANIFEST_DIR")).join(path);
    if env::var_os("UPDATE").is_some() {
        fs::write(&file, content).unwrap();
    }
    let committed = fs::read_to_string(file).unwrap_or_default().replace("\r\n", "\n");
    assert!(committed == content, "{path} is out of date: run `UPDATE=1 cargo test`");
}

#[test]
fn the_published_types_are_those_of_the_engine() {
    let mut types = Declarations { config: Config::new().with_large_int("number"), by_name: BTreeMap::new() };
    types.visit::<Options>();
    types.visit::<BudgetEvent>();
    types.visit::<Emission>();
    types.visit::<Metrics>();
    types.visit::<observe_model::report::Key>();
    types.visit::<observe_model::report::Report>();
    types.visit::<Snapshot>();
    types.visit::<Summary>();
    types.visit::<observe_store::retention::CleanupReport>();
    let declarations: Vec<_> = types.by_name.into_values().collect();
    let text = format!(
        "// Written from the Rust types by `UPDATE=1 cargo test`. Do not edit.\n\n{}",
        declarations.join("\n")
    );
    assert_current("lib/engine.d.ts", &text.replace(" \n", "\n"));
}

#[test]
fn the_published_schema_is_that_of_the_engine() {
    // Formats such as `uint32` are Rust's, and a strict validator refuses what it doesn't know.
    let without_formats = RecursiveTransform(|schema: &mut schemars::Schema| drop(schema.remove("format")));
    let settings = SchemaSettings::draft07().for_serialize().with_transform(without_formats);
    let schema = settings.into_generator().into_root_schema_for::<Emission>();
    assert_current("emission.schema.json", &(serde_json::to_string_pretty(&schema).unwrap() + "\n"));
}
