//! From a payload and its facts to an [`Event`].

use observe_model::record::{
    AskKind, CallOutcome, CompactionEnd, Credits, Event, Message, Metered, Response, SubagentStart,
    ToolClass, ToolEnd, ToolStart, Usage, Workspace,
};
use observe_model::usage::{Call, Money};
use observe_redact::Redactor;

use super::types::{Kind, Question};
use super::{extensions, outcome, providers, tools, usage};
use crate::fields::Fields;
use crate::price::Sender;
use crate::{Decoded, Facts};

/// Older runtimes put no `agentId` on the envelope, so there a sub-agent goes by the id of the call that started it.
pub fn decode(kind: Kind, data: &Fields, facts: Facts, ts: i64) -> Decoded {
    let subagent = match kind {
        Kind::SubagentStart | Kind::SubagentEnd | Kind::SubagentFailure => data.name("toolCallId"),
        Kind::Usage | Kind::Message | Kind::ToolStart | Kind::ToolEnd => data.name("parentToolCallId"),
        _ => None,
    };
    let event = match kind {
        Kind::Usage | Kind::UsageRecord => usage_event(kind, data, &facts, ts),
        Kind::Prompt => Event::Prompt {
            text: data.text("content"),
            bytes: facts.bytes.unwrap_or(0),
            automatic: data.flag("isAutopilotContinuation") == Some(true),
        },
        Kind::Response => response(data, &facts),
        Kind::CompactionEnd => compaction_end(data, &facts),
        Kind::ToolStart => tool_start(data, facts),
        Kind::ToolEnd => tool_end(data, facts),
        Kind::Outcome(kind) => outcome::decode(kind, data),
        _ => event(kind, data),
    };
    Decoded { event, subagent }
}

fn event(kind: Kind, data: &Fields) -> Event {
    let id = |key| data.name(key).unwrap_or_default();
    match kind {
        Kind::SessionStart | Kind::SessionResume => Event::SessionStart {
            resumed: kind == Kind::SessionResume,
            model: data.name("selectedModel"),
            workspace: data.raw("context").map(|_| workspace(&data.object("context"))),
            announces_end: true,
        },
        Kind::WorkspaceChange => Event::WorkspaceChange(workspace(data)),
        Kind::ModelChange => Event::ModelChange(data.name("newModel").or_else(|| data.name("chosenModel"))),
        Kind::Context => match (data.count("currentTokens"), data.count("tokenLimit")) {
            (Some(tokens), Some(limit @ 1..)) => Event::Context { tokens, limit },
            _ => Event::Other,
        },
        Kind::CallStart => Event::CallStart { model: data.name("model") },
        Kind::CallFailure => {
            Event::CallFailure { status: data.count("statusCode"), message: api_error(data) }
        }
        Kind::CallEnd => Event::CallEnd(match data.string("outcome").as_deref() {
            Some("success") => CallOutcome::Success,
            Some("error") => CallOutcome::Error,
            _ => CallOutcome::Cancelled,
        }),
        Kind::Message => message(data),
        Kind::Intent => Event::Intent(data.text("intent")),
        Kind::ToolProgress => {
            Event::ToolProgress { call_id: id("toolCallId"), message: data.text("progressMessage") }
        }
        Kind::ToolTime => data
            .amount("durationMs")
            .map_or(Event::Other, |ms| Event::ToolTime { call_id: id("toolCallId"), ms }),
        Kind::Notification => {
            let about = data.object("kind");
            let failure =
                about.number("exitCode").filter(|&code| code != 0.0).map(|code| format!("exit {code}"));
            about.name("shellId").map_or(Event::Other, |shell| Event::BackgroundEnd { shell, failure })
        }
        Kind::AskPermission => permission(data),
        Kind::AskUser(question) => Event::Ask {
            kind: AskKind::UserInput,
            request_id: id("requestId"),
            call_id: data.name("toolCallId"),
            text: question_text(question, data),
        },
        Kind::Answer => Event::Answer {
            request_id: id("requestId"),
            denied: data.object("result").string("kind").is_some_and(|kind| kind.starts_with("denied")),
            keeps_limit: data.object("response").string("action").is_some_and(|action| action == "cancel"),
        },
        Kind::SubagentStart => Event::SubagentStart(Box::new(SubagentStart {
            call_id: data.name("toolCallId"),
            parent: data.name("parentId"),
            fallback_name: data.name("agentDisplayName").or_else(|| data.name("agentName")),
            task: data.text("agentDescription"),
            model: data.name("model"),
        })),
        Kind::SubagentEnd => {
            Event::SubagentEnd { error: None, cancelled: data.flag("cancelled") == Some(true) }
        }
        Kind::SubagentFailure => Event::SubagentEnd {
            error: Some(data.text("error").unwrap_or_else(|| "the sub-agent failed".into())),
            cancelled: false,
        },
        Kind::Idle => Event::Idle { aborted: data.flag("aborted") == Some(true) },
        Kind::Checkpoint => data
            .amount("totalNanoAiu")
            .filter(|&sum| sum > 0)
            .map_or(Event::Other, |sum| Event::Checkpoint(Money(sum))),
        Kind::Subtotal => subtotal(data).map_or(Event::Other, |sum| Event::Credits(Credits::Subtotal(sum))),
        Kind::Shutdown => Event::Shutdown(Box::new(usage::shutdown(data))),
        Kind::Extension(topic) => extensions::decode(topic, data)
            .map_or(Event::Other, |extension| Event::Extension(Box::new(extension))),
        _ => Event::Other,
    }
}

/// For an event that [`Kind::selects_model`].
pub fn selected_model(data: &Fields, (_, subagent): Sender) -> Option<String> {
    // Without an id on the envelope, a sub-agent's model would be taken for that of the whole session.
    let of_subagent = || subagent.and_then(|_| data.name("model"));
    ["selectedModel", "newModel", "chosenModel"].iter().find_map(|key| data.name(key)).or_else(of_subagent)
}

/// The workspace in the answer to `session.rpc.metadata.snapshot()`. A session's events leave out its git context.
pub fn runtime_workspace(json: &str, redactor: &Redactor) -> Option<Workspace> {
    let snapshot = Fields::parse(json, Some(redactor));
    let known = workspace(&snapshot.object("workspace"));
    Some(Workspace { cwd: Some(snapshot.text("workingDirectory").or(known.cwd)?), ..known })
}

fn workspace(context: &Fields) -> Workspace {
    Workspace {
        cwd: context.text("cwd"),
        repository: context.name("repository"),
        branch: context.name("branch"),
    }
}

/// A provider's error often arrives as JSON inside the string.
fn api_error(data: &Fields) -> Option<String> {
    let body = data.string("errorMessage")?;
    let inner = Fields::parse(&body, None);
    let message = inner.raw("message").or_else(|| inner.object("error").raw("message"));
    message.and_then(|json| data.text_of(json)).or_else(|| data.text("errorMessage"))
}

fn message(data: &Fields) -> Event {
    const SIGNS_OF_A_MODEL: [&str; 5] = ["model", "apiCallId", "outputTokens", "turnId", "interactionId"];
    let is_poll = |request: Fields| {
        let class = tools::class(&request.string("name").unwrap_or_default());
        matches!(class, ToolClass::AgentPoll | ToolClass::ShellPoll)
    };
    let calls_tools = !data.items("toolRequests").is_empty();
    // The runtime writes a message itself to hand over what has finished in the background.
    if calls_tools
        && data.has("messageId")
        && !SIGNS_OF_A_MODEL.iter().any(|key| data.has(key))
        && data.list("toolRequests").all(is_poll)
    {
        return Event::Other;
    }
    Event::Message(Box::new(Message {
        calls_tools,
        model: data.name("model"),
        call_id: data.name("apiCallId"),
        output_tokens: data.count("outputTokens"),
        is_later_part: data.count("chunkIndex").is_some_and(|index| index > 0),
    }))
}

fn question_text(question: Question, data: &Fields) -> Option<String> {
    match question {
        Question::Worded => ["question", "message", "summary"].iter().find_map(|key| data.text(key)),
        Question::RaiseLimit => Some("whether to raise the session's limit of credits".into()),
        Question::SwitchModel => Some("whether to switch models after a rate limit".into()),
        Question::SignIn => {
            Some(format!("a sign-in to {}", data.name("serverName").as_deref().unwrap_or("an MCP server")))
        }
    }
}

fn subtotal(data: &Fields) -> Option<Money> {
    let of_phase = || data.object("usage").amount("totalNanoAiu");
    data.amount("totalNanoAiu").or_else(|| data.amount("consumedNanoAiu")).or_else(of_phase).map(Money)
}

fn permission(data: &Fields) -> Event {
    const SUBJECTS: [&str; 6] = ["fullCommandText", "fileName", "path", "url", "toolName", "intention"];
    let request = data.object("permissionRequest");
    let subject = SUBJECTS.iter().find_map(|key| request.text(key));
    Event::Ask {
        kind: AskKind::Permission,
        request_id: data.name("requestId").unwrap_or_default(),
        call_id: request.name("toolCallId"),
        text: request
            .name("kind")
            .into_iter()
            .chain(subject)
            .reduce(|kind, subject| format!("{kind}: {subject}")),
    }
}

fn priced(kind: Kind, data: &Fields, facts: &Facts) -> Option<Call> {
    let call = usage::call_of(kind, data)?;
    let tokens =
        if facts.has_reasoning_beside { usage::with_reasoning(call.tokens, true) } else { call.tokens };
    let api = facts.api.clone().or(call.api);
    let provider = call.provider.or_else(|| api.as_deref().map(providers::trace_name));
    Some(Call { tokens, price: facts.price, api, provider, ..call })
}

fn usage_event(kind: Kind, data: &Fields, facts: &Facts, ts: i64) -> Event {
    let durable = kind == Kind::UsageRecord;
    let fields = if durable { &data.object("usage") } else { data };
    priced(Kind::Usage, fields, facts).map_or(Event::Other, |call| {
        Event::Usage(Box::new(Usage {
            is_last: fields.is("finishReason", "stop"),
            call,
            durable,
            rates: usage::rates(fields),
            tool_tokens: fields.count("toolTokenCount"),
            reports_cache: fields.flag("cacheDetailsReported") == Some(true),
            call_id: fields.name("apiCallId"),
            prompt_limit: fields.count("maxPromptTokens").filter(|&limit| limit > 0),
            quota: usage::quota(fields, ts),
        }))
    })
}

fn response(data: &Fields, facts: &Facts) -> Event {
    priced(Kind::Response, data, facts).map_or(Event::Other, |call| {
        let about = data.object("modelCall");
        let (call_id, has_initiator) = (about.name("api_id"), about.raw("initiator").is_some());
        Event::Response(Box::new(Response { call, call_id, has_initiator }))
    })
}

fn compaction_end(data: &Fields, facts: &Facts) -> Event {
    Event::CompactionEnd(Box::new(CompactionEnd {
        success: data.flag("success") != Some(false),
        automatic: data.string("trigger").is_some_and(|trigger| trigger != "manual"),
        tokens_removed: data.count("tokensRemoved"),
        messages_removed: data.count("messagesRemoved"),
        call: priced(Kind::CompactionEnd, data, facts),
    }))
}

fn tool_start(data: &Fields, facts: Facts) -> Event {
    let name = data.name("toolName").unwrap_or_else(|| "tool".into());
    let redacted = |name: String| {
        data.redactor.map_or_else(|| name.clone(), |redactor| redactor.inner_name(&name).into())
    };
    Event::ToolStart(Box::new(ToolStart {
        call_id: data.name("toolCallId").unwrap_or_default(),
        class: tools::class(&name),
        name,
        argument: tools::main_argument(data),
        fingerprint: facts.fingerprint,
        subagent_name: facts.subagent_name.map(redacted),
        stops_shell: facts.shell,
        mcp: extensions::mcp_tool(data),
    }))
}

fn tool_end(data: &Fields, facts: Facts) -> Event {
    let (call_id, error) = (data.name("toolCallId").unwrap_or_default(), data.object("error"));
    let metrics = data.object("toolTelemetry").object("metrics");
    let limit = metrics.count("context_token_limit").filter(|&limit| limit > 0);
    let metered = priced(Kind::ToolEnd, data, &facts).map(|call| {
        let request_id = data.object("toolUsage").name("requestId").unwrap_or_else(|| call_id.clone());
        Box::new(Metered { request_id, call })
    });
    Event::ToolEnd(Box::new(ToolEnd {
        call_id,
        metered,
        bytes: facts.bytes,
        context: metrics.count("context_current_tokens").zip(limit),
        is_over_limit: error.string("code").is_some_and(|code| code == outcome::OVER_LIMIT),
        success: data.flag("success") != Some(false),
        error: error.text("message"),
        exit_code: facts.exit_code,
        denied_by: facts.denied_by,
        shell: facts.shell,
        fingerprint: facts.fingerprint,
    }))
}
