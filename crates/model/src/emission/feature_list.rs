//! A `feature_list.json`, and the record of a change to it.

use observe_redact::Redactor;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{FeatureCategory, FeatureDetails};
use crate::text::plain;

pub const MAX_FEATURES: usize = 5000;
pub const MAX_DESCRIPTION: usize = 300;
const MAX_STEPS: usize = 50;

/// One feature of the file, redacted and bounded.
#[derive(Clone, Debug, PartialEq)]
pub struct Entry {
    pub feature: FeatureDetails,
    pub passes: bool,
}

/// The feature list after a change. Logs store this, so its serialized form must stay readable.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct ListChange {
    /// Absent when only `passing` has changed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub list: Option<Vec<Listed>>,
    /// The numbers of the features that pass.
    pub passing: Vec<u32>,
    /// Whether this is the run's first reading of the file. Features that pass by then don't count towards its pace.
    pub baseline: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Listed {
    /// Assigned when the feature is first seen, and never reused for another.
    pub number: u32,
    pub feature: FeatureDetails,
}

/// Reads the file's content, or says why it is no feature list.
pub fn parse(bytes: &[u8], redactor: &Redactor) -> Result<Vec<Entry>, String> {
    let (text, ..) = encoding_rs::UTF_8.decode(bytes);
    let Value::Array(items) =
        serde_json::from_str(&text).map_err(|error| format!("it is not JSON: {error}"))?
    else {
        return Err("it is not an array".into());
    };
    if items.len() > MAX_FEATURES {
        return Err(format!("it has more than {MAX_FEATURES} features"));
    }
    let shown = |text: &Value| Some(plain(&redactor.redact(text.as_str()?), MAX_DESCRIPTION));
    let entry = |(index, item): (usize, &Value)| {
        let description = shown(&item["description"])
            .ok_or_else(|| format!("feature {} has no `description`", index + 1))?;
        let steps =
            item["steps"].as_array().into_iter().flatten().filter_map(shown).take(MAX_STEPS).collect();
        let category =
            if item["category"] == "style" { FeatureCategory::Style } else { FeatureCategory::Functional };
        Ok(Entry {
            feature: FeatureDetails { category, description, steps, ..FeatureDetails::default() },
            passes: item["passes"] == true,
        })
    };
    items.iter().enumerate().map(entry).collect()
}
