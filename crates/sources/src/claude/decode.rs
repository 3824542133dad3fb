//! From a message and its facts to events. It remembers nothing: the facts say what follows from earlier messages.

use observe_model::extension::{Extension, McpStatus};
use observe_model::record::{
    AskKind, CompactionEnd, ErrorScope, Event, Obstacle, Shutdown, SubagentStart, ToolClass, Usage, Workspace,
};
use observe_model::usage::Call;

use super::conversation::is_subagent_task;
use super::message::Message;
use super::tools;
use super::types::Kind;
use crate::facts::Implied;
use crate::fields::Fields;
use crate::{Decoded, Facts};

/// The id of a wait that the runtime reports only as the session's state.
const STATE_REQUEST: &str = "session state";

pub fn decode(message: &Message, facts: Facts, out: &mut Vec<Decoded>) {
    let data = &message.data;
    let sender = match message.kind {
        Kind::TaskStart if is_subagent_task(message) => data.name("task_id"),
        _ => message.subagent(),
    };
    let mut implied = facts.implied;
    implied.sort_by_key(|implied| order(implied, message.kind));
    let after =
        implied.split_off(implied.partition_point(|implied| order(implied, message.kind) == Order::Before));
    let of_implied = |implied| event_of(implied, message, sender.as_ref(), facts.bytes);
    out.extend(implied.into_iter().map(of_implied));
    let stated = stated_events(message, facts.blocks).into_iter();
    out.extend(stated.map(|event| Decoded { event, subagent: sender.clone() }));
    out.extend(after.into_iter().map(of_implied));
}

/// Where an implied event goes, relative to those that its message states.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Order {
    Before,
    After,
}

fn order(implied: &Implied, kind: Kind) -> Order {
    match implied {
        // The sub-agent must have started first.
        _ if kind == Kind::TaskStart => Order::After,
        Implied::RuntimeLost if kind == Kind::QueryEnd => Order::After,
        Implied::Error | Implied::TurnDue | Implied::TurnEnd | Implied::Idle { .. } | Implied::Shutdown => {
            Order::After
        }
        // One that the result of its call reports ends before that call does.
        Implied::SubagentEnd { .. } if kind != Kind::User => Order::After,
        _ => Order::Before,
    }
}

fn event_of(implied: Implied, message: &Message, sender: Option<&String>, bytes: Option<u64>) -> Decoded {
    let data = &message.data;
    let by_sender = |event| Decoded { event, subagent: sender.cloned() };
    match implied {
        Implied::SessionStart { resumed, announces_end } => {
            Event::SessionStart { resumed, model: None, workspace: workspace(data), announces_end }.into()
        }
        Implied::RuntimeLost => Event::RuntimeLost.into(),
        Implied::BranchChange => Event::BranchChange(workspace(data).and_then(|place| place.branch)).into(),
        Implied::Prompt => {
            Event::Prompt { text: message.text(), automatic: false, bytes: bytes.unwrap_or(0) }.into()
        }
        Implied::TurnDue => by_sender(Event::TurnDue),
        Implied::TurnStart => by_sender(Event::TurnStart),
        Implied::TurnEnd => Event::TurnEnd.into(),
        Implied::Call(stored) => {
            let call = Call { provider: provider(message, &stored.model), ..stored.call() };
            Decoded {
                event: Event::Usage(Box::new(Usage {
                    call,
                    call_id: message.inner.name("id"),
                    ..Usage::default()
                })),
                subagent: stored.subagent,
            }
        }
        Implied::Context { tokens, limit } => Event::Context { tokens, limit: limit.max(1) }.into(),
        Implied::CompactionStart => by_sender(Event::CompactionStart),
        Implied::PermissionWait => Event::Ask {
            kind: AskKind::Permission,
            request_id: STATE_REQUEST.into(),
            call_id: None,
            text: None,
        }
        .into(),
        Implied::TotalsDue => by_sender(Event::TotalsDue),
        Implied::Settled(settlement) => Event::Settled(Box::new(settlement)).into(),
        Implied::Error => by_sender(Event::Error { message: api_error(message), scope: ErrorScope::Prompt }),
        Implied::SubagentEnd { id, cancelled } => {
            let why = || data.object("failure").text("message").or_else(|| data.text("summary"));
            let error =
                data.is("status", "failed").then(|| why().unwrap_or_else(|| "the sub-agent failed".into()));
            Decoded { event: Event::SubagentEnd { error, cancelled }, subagent: Some(id) }
        }
        Implied::Idle { aborted } => Event::Idle { aborted }.into(),
        Implied::Shutdown => {
            let why = || data.text("message").unwrap_or_else(|| "the runtime could not start".into());
            let (error, api_duration_ms) =
                (data.is("reason", "failed").then(why), data.amount("totalAPIDuration"));
            Event::Shutdown(Box::new(Shutdown { error, api_duration_ms, ..Shutdown::default() })).into()
        }
    }
}

/// The events that a message states by itself.
fn stated_events(message: &Message, blocks: Vec<Facts>) -> Vec<Event> {
    let data = &message.data;
    let id = |key| data.name(key).unwrap_or_default();
    let event = match message.kind {
        Kind::Init => return init(data),
        Kind::Assistant if message.is_synthetic() && message.is_api_error() => {
            let status = data.count("api_error_status").or(data.count("apiErrorStatus"));
            Event::CallFailure { status, message: Some(api_error(message)) }
        }
        // The first event carries a build's clue of what the agent has said.
        Kind::Assistant | Kind::ApiMessage => {
            return [Event::Other].into_iter().chain(tools::starts(message, blocks)).collect();
        }
        Kind::User => return tools::ends(message, blocks).collect(),
        Kind::Result => return failure(message).into_iter().collect(),
        Kind::TurnLimit => {
            let turns = data.object("attachment").count("maxTurns").map(|turns| format!(" ({turns})"));
            let limit =
                Obstacle::Limit(format!("Reached maximum number of turns{}", turns.unwrap_or_default()));
            Event::Error { message: limit.reason(), scope: ErrorScope::Prompt }
        }
        Kind::Status if data.is("compact_result", "failed") => compaction(false, data),
        Kind::Compacted => compaction(
            true,
            &data.object(if message.is_from_transcript() { "compactMetadata" } else { "compact_metadata" }),
        ),
        Kind::Retry => {
            let error = data.object("error");
            let message =
                data.name("error").or_else(|| error.text("formatted")).or_else(|| error.text("message"));
            Event::CallFailure { status: data.count("error_status").or(error.count("status")), message }
        }
        Kind::RequestFailure if data.flag("aborted") == Some(true) => Event::Abort,
        Kind::RequestFailure => {
            let (status, message) =
                (data.count("status"), data.text("message").or_else(|| data.object("error").text("message")));
            let error = message.clone().unwrap_or_else(|| "the call failed".into());
            return vec![
                Event::CallFailure { status, message },
                Event::Error { message: error, scope: ErrorScope::Prompt },
            ];
        }
        Kind::StreamStart | Kind::ApiStreamStart => {
            return vec![Event::ModelChange(message.inner.name("model")), Event::Streaming];
        }
        Kind::Request => Event::ModelChange(data.name("model")),
        Kind::TaskStart if is_subagent_task(message) => Event::SubagentStart(Box::new(SubagentStart {
            call_id: data.name("tool_use_id"),
            parent: data.name("parent_task_id"),
            fallback_name: data.name("description").or_else(|| data.name("subagent_type")),
            task: data.text("prompt"),
            model: None,
        })),
        Kind::TaskEnd => Event::BackgroundEnd {
            shell: id("task_id"),
            failure: data.is("status", "failed").then(|| "failed".into()),
        },
        Kind::State if data.is("state", "running") => answer(STATE_REQUEST.into(), false),
        Kind::AskPermission => permission(data),
        Kind::PermissionAnswer => answer(id("requestId"), data.flag("denied") == Some(true)),
        Kind::QueryEnd if data.is("reason", "aborted") => Event::Abort,
        _ => return Vec::new(),
    };
    vec![event]
}

fn init(data: &Fields) -> Vec<Event> {
    let server = |server: Fields| {
        let status = server.name("status")?;
        Some(McpStatus {
            name: server.name("name")?,
            is_down: matches!(&*status, "failed" | "needs-auth"),
            status,
            error: None,
        })
    };
    let servers = Extension::McpServers(data.list("mcp_servers").filter_map(server).collect());
    let events = [Event::ModelChange(data.name("model")), Event::Extension(Box::new(servers))];
    events.into_iter().chain(workspace(data).map(Event::WorkspaceChange)).collect()
}

fn workspace(data: &Fields) -> Option<Workspace> {
    // Outside git, and on no branch, a transcript has `HEAD`.
    let (cwd, branch) = (data.text("cwd"), data.name("gitBranch").filter(|branch| branch != "HEAD"));
    (cwd.is_some() || branch.is_some()).then_some(Workspace { cwd, repository: None, branch })
}

/// A fatal error of the API comes as the subtype `success`, so `is_error` decides.
fn failure(result: &Message) -> Option<Event> {
    let data = &result.data;
    let subtype = data.name("subtype").unwrap_or_default();
    if result.is_aborted() || !(data.flag("is_error") == Some(true) || subtype.starts_with("error")) {
        return None;
    }
    let listed = data.items("errors").first().and_then(|json| data.text_of(json));
    let coded = || {
        let status = data.count("api_error_status").map(|status| format!(" ({status})")).unwrap_or_default();
        format!("{}{status}", data.name("terminal_reason").as_ref().unwrap_or(&subtype))
    };
    let text = listed.or_else(|| data.text("result")).unwrap_or_else(coded);
    let message = if subtype.starts_with("error_max_") { Obstacle::Limit(text).reason() } else { text };
    Some(Event::Error { message, scope: ErrorScope::Prompt })
}

fn api_error(message: &Message) -> String {
    message.text().or_else(|| message.data.name("error")).unwrap_or_else(|| "the call failed".into())
}

fn compaction(success: bool, about: &Fields) -> Event {
    let before = about.count("pre_tokens").or(about.count("preTokens"));
    let after = about.count("post_tokens").or(about.count("postTokens"));
    Event::CompactionEnd(Box::new(CompactionEnd {
        success,
        automatic: !about.is("trigger", "manual"),
        tokens_removed: before.zip(after).map(|(before, after)| before.saturating_sub(after)),
        messages_removed: None,
        call: None,
    }))
}

fn permission(data: &Fields) -> Event {
    let name = data.name("toolName").unwrap_or_else(|| "tool".into());
    // The runtime puts its own questions to the user through the permission handler.
    let is_question = tools::class(&name) == ToolClass::AskUser;
    let text = match tools::main_argument(&name, &data.object("input")) {
        Some(argument) if is_question => argument,
        Some(argument) => format!("{name}: {argument}"),
        None => name,
    };
    Event::Ask {
        kind: if is_question { AskKind::UserInput } else { AskKind::Permission },
        request_id: data.name("requestId").unwrap_or_default(),
        call_id: data.name("toolUseId"),
        text: Some(text),
    }
}

fn answer(request_id: String, denied: bool) -> Event {
    Event::Answer { request_id, denied, keeps_limit: false }
}

/// Who served a call, in OpenTelemetry's words. The clouds mark the ids of their answers, and a gateway that serves
/// another maker's model is not known.
fn provider(message: &Message, model: &str) -> Option<String> {
    let id = message.inner.name("id").or_else(|| message.data.name("api_message_id")).unwrap_or_default();
    let name = match () {
        () if id.starts_with("msg_bdrk_") || model.contains("anthropic.") => "aws.bedrock",
        () if id.starts_with("msg_vrtx_") || model.contains('@') => "gcp.vertex_ai",
        () if model.starts_with("claude") => "anthropic",
        () => return None,
    };
    Some(name.into())
}
