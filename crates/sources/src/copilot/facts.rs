//! Draws the facts from a payload: the price of its call, and what loops and background commands are known by.

use observe_model::record::ToolClass;

use super::types::Kind;
use super::{extensions, tools, transcript, usage};
use crate::fields::Fields;
use crate::price::Pricing;
use crate::{Facts, tool_calls};

/// `data` must have no redactor, since a masked name has no price.
pub fn extract(kind: Kind, data: &Fields, pricing: Pricing, salt: u64) -> Facts {
    let facts = match kind {
        Kind::Prompt => {
            Facts { bytes: data.string("content").map(|text| text.len() as u64), ..Facts::default() }
        }
        Kind::ToolStart => of_tool_start(data, salt),
        Kind::ToolEnd => of_tool_end(data, salt),
        Kind::Shutdown => Facts { estimates: transcript::estimates(data, pricing), ..Facts::default() },
        _ => Facts::default(),
    };
    let Some(mut call) = usage::call_of(kind, data) else { return facts };
    // Older compactions name no model and use the conversation's, and `auto` stands for the one that was chosen.
    if call.model.as_deref().map_or(kind == Kind::CompactionEnd, |model| model == "auto") {
        call.model.clone_from(&pricing.route.selected_model);
    }
    let has_reasoning_beside = usage::has_reasoning_beside(kind, data, &call);
    call.tokens = usage::with_reasoning(call.tokens, has_reasoning_beside);
    Facts { price: pricing.price(&call), api: call.api, has_reasoning_beside, ..facts }
}

fn of_tool_start(data: &Fields, salt: u64) -> Facts {
    let name = data.string("toolName").unwrap_or_default();
    let class = tools::class(&name);
    let arguments = data.object("arguments");
    Facts {
        fingerprint: Some(tool_calls::call_fingerprint(&name, class, data, "arguments", salt)),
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
    let has_failed = data.flag("success") == Some(false);
    Facts {
        fingerprint: Some(tool_calls::result_fingerprint(
            output.as_deref().unwrap_or_default(),
            has_failed,
            exit_code,
            salt,
        )),
        exit_code,
        bytes: output.as_ref().map(|text| text.len() as u64),
        denied_by: extensions::denied_by(data),
        shell: state.map(|(shell, _)| shell_id(shell)).filter(|shell| !shell.is_empty()),
        ..Facts::default()
    }
}

fn shell_id(given: &str) -> String {
    given.chars().take(64).collect()
}
