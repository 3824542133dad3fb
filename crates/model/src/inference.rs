//! How a source fills in what its runtime's transcripts leave out.
//!
//! A transcript has no idle events, and may give usage only as running totals. What follows from the events that it
//! does have depends on the vendor. So the reducer keeps an [`Inference`] for each session of a transcript, shows it
//! the session's events, and books what it answers. An inference is as pure as the reducer: no I/O, and no clock.
//!
//! A session runs in **legs**, each from a start or resume to a shutdown or a kill. Agents go by their index in the
//! session.

use std::any::Any;

use crate::output::Who;
use crate::record::{Event, Owner, Shutdown, Usage};
use crate::usage::{Charge, Tally};

/// The index of a session's own agent.
pub const MAIN: usize = 0;

pub trait Inference: Any + Send {
    /// Sees an event that has been applied to `agent`. Returns the usage of its call, if that is known from elsewhere.
    fn follow(&mut self, agent: usize, event: &Event, ts: i64, session: &dyn Roster) -> Option<Usage>;

    /// Sees each charge that the reducer books, those that the inference asked for too.
    fn note_booked(&mut self, who: &Who, charge: &Charge, ts: i64);

    fn turn(&self, agent: usize) -> TurnState;

    /// What is known to be spent and is not booked yet. It is shown, but may still change.
    fn provisional(&self, session: &dyn Roster) -> Charges;

    /// Whether some of the agent's usage is in the unattributed row.
    fn is_understated(&self, agent: usize, session: &dyn Roster) -> bool;

    /// Ends a leg. There is no `shutdown` after a kill.
    fn close_leg(&mut self, shutdown: Option<&Shutdown>, ts: i64, session: &dyn Roster) -> ClosedLeg;

    /// Makes this session, a fork, start where `copied` stands, which has seen the events that the fork copied.
    /// Returns whether that starting point is exact, or `None` if this session has begun its own work already.
    fn inherit(&mut self, copied: Box<dyn Inference>) -> Option<bool>;

    /// For a runtime that also keeps its calls in a database.
    fn stored_calls(&mut self) -> Option<&mut dyn StoredCalls>;

    /// The sum of the stored calls that the transcript lacks and that were made before `ts`.
    fn erased_before(&self, ts: i64, session: &dyn Roster) -> Tally;
}

/// A session's calls from a runtime's database. They arrive through [`Inference::follow`], as the observer's records.
pub trait StoredCalls {
    /// Whether the transcript has no usage for each call, so that new rows are worth a look while it is followed.
    fn are_needed(&self) -> bool;

    /// Whether a row came only after its call's answer. The two are matched only if the transcript is read again.
    fn came_late(&self) -> bool;

    /// The transcript has been read to its end, for now. Returns whether it lacks any calls, which count from now on.
    fn catch_up(&mut self) -> bool;

    /// At the end of the transcript: the calls that it lacks, because a rewind erased them.
    fn take_erased(&mut self, session: &dyn Roster) -> Charges;
}

/// What an inference may ask of its session.
pub trait Roster {
    /// By its own id, or by that of the tool call that started it.
    fn find_subagent(&self, id: &str) -> Option<usize>;

    fn model_of(&self, agent: usize) -> &str;

    fn booked_for(&self, model: &str) -> Tally;
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum TurnState {
    /// A turn is under way, or nothing is known of the agent's turns.
    Open,
    /// The latest turn has ended, and another should follow.
    Between,
    /// The agent has taken its last turn.
    Last,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Payer {
    Agent(usize),
    /// As the totals name it. The transcript may have no event of such a sub-agent.
    Named(Owner),
    Unattributed,
}

pub type Charges = Vec<(Payer, Charge)>;

/// What is left to book for a leg, and how its totals relate to that.
#[derive(Default)]
pub struct ClosedLeg {
    pub charges: Charges,
    pub basis: Basis,
    /// Whether the runtime began its totals from zero with this leg.
    pub has_restarted: bool,
}

/// Where a leg's usage came from.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum Basis {
    /// Each call was booked by itself, so the totals can check the sum.
    #[default]
    Calls,
    /// It was taken from the totals, which then check nothing.
    Totals {
        has_usage: bool,
        /// With more than one prompt, the totals don't say what each cost.
        prompts: u64,
    },
}
