//! Where each agent's calls go. A call's price can depend on its provider, which not every event names.

use std::borrow::Cow;

use foldhash::HashMap;
use observe_model::record::Event;
use observe_model::usage::Call;

/// What earlier events have said about one agent's calls.
#[derive(Clone, Debug)]
pub struct Route {
    /// The price list's id of the runtime's vendor, who serves every call that has no provider of the user's own.
    pub vendor: &'static str,
    pub selected_model: Option<String>,
    /// As of its latest call.
    own_provider: Option<bool>,
    is_local: bool,
}

impl Route {
    pub fn through(vendor: &'static str) -> Self {
        Self { vendor, selected_model: None, own_provider: None, is_local: false }
    }

    /// A compaction or a side call names no provider, and goes to that of the conversation.
    pub(super) fn complete<'a>(&self, call: &'a Call) -> Cow<'a, Call> {
        if call.own_provider.is_some() || self.own_provider.is_none() {
            return Cow::Borrowed(call);
        }
        let is_local = call.is_local || self.is_local;
        Cow::Owned(Call { own_provider: self.own_provider, is_local, ..call.clone() })
    }
}

/// A session, and the sub-agent that an event's envelope names.
pub type Sender<'a> = (&'a str, Option<&'a str>);

/// The routes of the open sessions, by session and then by sub-agent. A session's own agent has the empty key.
pub struct Routes {
    known: HashMap<String, HashMap<String, Route>>,
    unknown: Route,
}

impl Routes {
    pub fn through(vendor: &'static str) -> Self {
        Self { known: HashMap::default(), unknown: Route::through(vendor) }
    }

    /// A sub-agent has its session's route until one of its own events gives another.
    pub fn of(&self, (session, subagent): Sender) -> &Route {
        let agents = self.known.get(session);
        agents
            .and_then(|agents| agents.get(subagent.unwrap_or_default()).or(agents.get("")))
            .unwrap_or(&self.unknown)
    }

    /// `model` must be as the runtime gave it, since one that a pattern has masked has no price.
    pub fn select(&mut self, sender: Sender, model: Option<String>) {
        if model.is_some() {
            self.set(sender, Route { selected_model: model, ..self.of(sender).clone() });
        }
    }

    #[inline]
    pub fn note(&mut self, sender: Sender, event: &Event) {
        match event {
            Event::Usage(usage) => {
                let (own_provider, is_local, known) =
                    (usage.call.own_provider, usage.call.is_local, self.of(sender));
                if own_provider.is_some() && (own_provider, is_local) != (known.own_provider, known.is_local)
                {
                    self.set(sender, Route { own_provider, is_local, ..known.clone() });
                }
            }
            Event::Shutdown(_) => drop(self.known.remove(sender.0)),
            _ => {}
        }
    }

    fn set(&mut self, (session, subagent): Sender, route: Route) {
        self.known.entry(session.into()).or_default().insert(subagent.unwrap_or_default().into(), route);
    }
}
