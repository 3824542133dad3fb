//! Draws the facts from a payload: the price of its call, and what loops and background commands are known by.

use observe_model::record::ToolClass;
use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::types::Kind;
use super::{extensions, tools, transcript, usage};
use crate::facts::{Facts, without_noise};
use crate::fields::Fields;
use crate::price::Pricing;

pub fn extract(kind: Kind, data: &str, pricing: Pricing, salt: u64) -> Facts {
    let data = Fields::parse(data, None);
    let facts = match kind {
        Kind::ToolStart => of_tool_start(&data, salt),
        Kind::ToolEnd => of_tool_end(&data, salt),
        Kind::Shutdown => Facts { estimates: transcript::estimates(&data, pricing), ..Facts::default() },
        _ => Facts::default(),
    };
    let Some(mut call) = usage::call_of(kind, &data) else { return facts };
    // Older compactions name no model and use the conversation's, and `auto` stands for the one that was chosen.
    if call.model.as_deref().map_or(kind == Kind::CompactionEnd, |model| model == "auto") {
        call.model.clone_from(&pricing.route.selected_model);
    }
    let has_reasoning_beside = usage::has_reasoning_beside(kind, &data, &call);
    call.tokens = usage::with_reasoning(call.tokens, has_reasoning_beside);
    Facts { price: pricing.price(&call), api: call.api, has_reasoning_beside, ..facts }
}

fn of_tool_start(data: &Fields, salt: u64) -> Facts {
    let name = data.string("toolName").unwrap_or_default();
    let class = tools::class(&name);
    let arguments = data.object("arguments");
    let seed = xxh3_64_with_seed(name.as_bytes(), salt);
    let hash = |text: &str, seed| xxh3_64_with_seed(text.as_bytes(), seed);
    // A sum, since the order of the arguments means nothing. A model rewords a command's description freely.
    let meaningful =
        arguments.entries().filter(|(key, _)| class != ToolClass::Shell || *key != "description");
    let sum = meaningful.map(|(key, json)| hash(json, hash(key, seed))).reduce(u64::wrapping_add);
    let fingerprint = sum.unwrap_or_else(|| hash(data.raw("arguments").unwrap_or_default(), seed));
    Facts {
        fingerprint: Some(fingerprint >> 12),
        subagent_name: arguments.name("name").filter(|_| class == ToolClass::Spawn),
        shell: arguments.name("shellId").filter(|_| class == ToolClass::ShellStop).map(|id| shell_id(&id)),
        ..Facts::default()
    }
}

fn of_tool_end(data: &Fields, salt: u64) -> Facts {
    let output = data.object("result").string("content").or_else(|| data.object("error").string("message"));
    let state = output.as_deref().and_then(tools::shell_state);
    let reported = data.object("shellExecution").number("exitCode").map(|code| code as i64);
    let exit_code = reported.or(state.and_then(|(_, code)| code));
    let seed = salt ^ u64::from(data.flag("success") == Some(false)) ^ (exit_code.unwrap_or(0) as u64) << 1;
    Facts {
        fingerprint: Some(
            xxh3_64_with_seed(&without_noise(output.as_deref().unwrap_or_default()), seed) >> 12,
        ),
        exit_code,
        denied_by: extensions::denied_by(data),
        shell: state.map(|(shell, _)| shell_id(shell)).filter(|shell| !shell.is_empty()),
        ..Facts::default()
    }
}

fn shell_id(given: &str) -> String {
    given.chars().take(64).collect()
}
