//! What the build is doing: its session, its iteration, its phase and its activity.

use super::{MAX_TEXT, wording};
use crate::event::emission::{
    Body, BuildPhase, IterationStep, OMITTED, ProgressFields, SessionStep, ToolStep,
};
use crate::event::text::plain;

#[derive(Default)]
pub struct Work {
    /// The highest session number so far.
    pub sessions: u32,
    pub session: u32,
    pub iteration: u32,
    pub max_iterations: Option<u32>,
    pub phase: Option<BuildPhase>,
    pub phase_message: Option<String>,
    pub doing: Option<String>,
}

impl Work {
    pub fn apply(&mut self, body: &Body, published: bool) {
        let shown =
            |text: &str| Some(plain(text, MAX_TEXT)).filter(|text| !text.is_empty() && text != OMITTED);
        match body {
            Body::Session(news) if news.event == SessionStep::SessionStarted => {
                self.enter(news.session_number);
                (self.phase, self.phase_message, self.doing) = (None, None, None);
            }
            Body::Session(news)
                if news.event == SessionStep::SessionEnded && news.session_number == self.session =>
            {
                (self.phase, self.phase_message) = (None, None);
                self.doing = Some("Between sessions".into());
            }
            Body::Phase(news) => {
                self.enter(news.session_number);
                (self.phase, self.doing) = (Some(news.phase), None);
                self.phase_message = news.message.as_deref().and_then(shown);
            }
            Body::Iteration(news) => {
                self.enter(news.session_number);
                (self.iteration, self.max_iterations) = (news.iteration_number, news.max_iterations);
                self.doing.take_if(|_| news.event == IterationStep::IterationStarted);
            }
            Body::Tool(news) => {
                self.doing =
                    (news.event == ToolStep::ToolStarted).then(|| plain(&wording::tool(news), MAX_TEXT));
            }
            Body::Test(news) => {
                self.doing = wording::has_started(news)
                    .then(|| format!("Running {}", wording::tests(news).to_lowercase()));
            }
            Body::Thinking(news) => self.doing = shown(&news.summary),
            Body::Progress(ProgressFields { current_work: Some(work), .. }) if published => {
                self.enter(work.session_number);
                (self.iteration, self.doing) = (work.iteration_number, shown(&work.activity));
            }
            _ => {}
        }
    }

    fn enter(&mut self, session: u32) {
        if session != self.session {
            (self.session, self.iteration) = (session, 0);
        }
        self.sessions = self.sessions.max(session);
    }
}
