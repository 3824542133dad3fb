//! What the build is doing: its session, its iteration, its phase and its activity.

use observe_model::emission::{
    Body, BuildPhase, IterationStep, OMITTED, ProgressFields, SessionStep, ToolStep,
};
use observe_model::text::plain;

use super::{MAX_TEXT, wording};

#[derive(Default)]
pub struct Work {
    pub highest_session: u32,
    pub session: u32,
    pub iteration: u32,
    pub max_iterations: Option<u32>,
    pub phase: Option<BuildPhase>,
    pub phase_message: Option<String>,
    pub activity: Option<String>,
}

impl Work {
    pub fn apply(&mut self, body: &Body, published: bool) {
        let shown =
            |text: &str| Some(plain(text, MAX_TEXT)).filter(|text| !text.is_empty() && text != OMITTED);
        match body {
            Body::Session(fields) if fields.event == SessionStep::SessionStarted => {
                self.enter(fields.session_number);
                (self.phase, self.phase_message, self.activity) = (None, None, None);
            }
            Body::Session(fields)
                if fields.event == SessionStep::SessionEnded && fields.session_number == self.session =>
            {
                (self.phase, self.phase_message) = (None, None);
                self.activity = Some("Between sessions".into());
            }
            Body::Phase(fields) => {
                self.enter(fields.session_number);
                (self.phase, self.activity) = (Some(fields.phase), None);
                self.phase_message = fields.message.as_deref().and_then(shown);
            }
            Body::Iteration(fields) => {
                self.enter(fields.session_number);
                (self.iteration, self.max_iterations) = (fields.iteration_number, fields.max_iterations);
                self.activity.take_if(|_| fields.event == IterationStep::IterationStarted);
            }
            Body::Tool(fields) => {
                self.activity =
                    (fields.event == ToolStep::ToolStarted).then(|| plain(&wording::tool(fields), MAX_TEXT));
            }
            Body::Test(fields) => {
                self.activity = wording::has_started(fields)
                    .then(|| format!("Running {}", wording::tests(fields).to_lowercase()));
            }
            Body::Thinking(fields) => self.activity = shown(&fields.summary),
            Body::Progress(ProgressFields { current_work: Some(work), .. }) if published => {
                self.enter(work.session_number);
                (self.iteration, self.activity) = (work.iteration_number, shown(&work.activity));
            }
            _ => {}
        }
    }

    fn enter(&mut self, session: u32) {
        if session != self.session {
            (self.session, self.iteration) = (session, 0);
        }
        self.highest_session = self.highest_session.max(session);
    }
}
