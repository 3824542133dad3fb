//! The `build` option.

use std::num::NonZeroU32;

use serde::Deserialize;

#[derive(Clone, Debug, Default, Deserialize, ts_rs::TS)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
#[ts(optional_fields)]
pub struct BuildOptions {
    /// The title of the status card. Default: the batch id.
    pub name: Option<String>,
    /// The path of a `feature_list.json` to follow. It need not exist yet.
    pub feature_list: Option<String>,
    /// How many iterations the harness allows a session. It is shown, not enforced.
    pub max_iterations: Option<NonZeroU32>,
}
