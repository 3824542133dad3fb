//! The logs that are shown together, and all that is done with them besides drawing.

use std::path::PathBuf;

use observe_config::Settings;
use observe_model::snapshot::Snapshot;
use observe_reducer::together::together;

use super::Args;
use super::alarm::{Alarm, BELL};
use super::alerts::{Alerts, Title};
use super::batches::Batches;
use super::sessions::Sessions;
use super::webhook::{Posted, Webhook};
use crate::cli::context::Context;
use crate::cli::{Outcome, Stop};
use crate::clock::now_ms;
use crate::jobs::follow::Follower;

/// How many batches that have ended may stay in the table for their alerts.
const MAX_PAST: usize = 5;

/// Where the logs to follow come from.
pub enum Feed<'a> {
    /// Logs named on the command line. The command fails if one can't be read.
    Named(Vec<PathBuf>),
    Batches(Batches),
    Sessions(Sessions<'a>),
}

pub struct Table<'a> {
    pub context: &'a Context<'a>,
    pub feed: Feed<'a>,
    pub followed: Vec<Followed>,
    pub alarm: Alarm,
    pub webhook: Option<Webhook>,
    /// The thresholds and the budget for transcripts, which have none of their own.
    assumed: Option<&'a Settings>,
    /// `None` where nothing rings: with `--quiet`, and without a terminal.
    title: Option<Title>,
    began: i64,
    has_joined: bool,
}

pub struct Followed {
    /// As the feed gave it. If that is a link, the follower's own path differs from it.
    pub path: PathBuf,
    pub follower: Follower,
    alerts: Alerts,
    posted: Posted,
    /// Whether it had ended when a later batch began.
    is_past: bool,
}

/// What becomes of the batches in the table when another begins.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Sharing {
    /// The new one waits until they have ended.
    OneAtATime,
    /// Live batches share the table. Of those that have ended, the latest few with an alert stay.
    Together,
    /// The same, while the user reads about one of them, which must not vanish.
    KeepAll,
}

/// The table at one moment.
pub struct Look {
    pub snapshot: Snapshot,
    /// For each of its agents, the index of its log.
    pub owners: Vec<usize>,
    pub caption: String,
    /// Whether its last batch has ended. A runtime's sessions have no last one.
    pub is_last: bool,
}

impl<'a> Table<'a> {
    pub fn new(
        context: &'a Context<'a>,
        assumed: Option<&'a Settings>,
        feed: Feed<'a>,
        args: &Args,
        webhook: Option<Webhook>,
    ) -> Self {
        let title = (context.terminal().is_interactive && !args.json && !args.quiet).then(Title::default);
        let alarm = Alarm::new(args.max_cost, args.quiet);
        Self {
            context,
            feed,
            followed: Vec::new(),
            alarm,
            webhook,
            assumed,
            title,
            began: now_ms(),
            has_joined: false,
        }
    }

    /// Adds the logs that the feed has found, and returns whether there were any. A log that had ended is read again
    /// from its start, and keeps its place in the table.
    pub fn join(&mut self, sharing: Sharing) -> Outcome<bool> {
        let arrivals = match &mut self.feed {
            Feed::Named(logs) => std::mem::take(logs),
            Feed::Batches(batches) => batches.arrivals(sharing != Sharing::OneAtATime, self.context)?,
            Feed::Sessions(sessions) => sessions.arrivals(self.context)?,
        };
        if !arrivals.is_empty() && matches!(self.feed, Feed::Batches(_)) && self.running() == 0 {
            self.make_room(sharing)?;
        }
        let (is_first, mut has_joined) = (!std::mem::replace(&mut self.has_joined, true), false);
        for path in arrivals {
            let known = self.followed.iter().position(|known| known.path == path);
            if known.is_some_and(|index| self.followed[index].follower.end().is_none()) {
                continue;
            }
            has_joined = true;
            let mut follower = match Follower::open(&path, self.context.rules.clone(), now_ms()) {
                Ok(follower) => follower.assuming(self.assumed),
                Err(why) => {
                    self.give_up(&path, why)?;
                    continue;
                }
            };
            if self.webhook.is_some() {
                follower.keep_notices(self.began);
            }
            if let Some(known) = known.map(|index| &mut self.followed[index]) {
                follower.rereads = known.follower.rereads + 1;
                (known.follower, known.is_past) = (follower, false);
            } else {
                let (alerts, posted) = (Alerts::new(self.began, is_first), Posted::default());
                self.followed.push(Followed { path, follower, alerts, posted, is_past: false });
            }
        }
        Ok(has_joined)
    }

    fn make_room(&mut self, sharing: Sharing) -> Outcome {
        let recent = self.followed.len().saturating_sub(MAX_PAST);
        let stays = |(index, log): &(usize, Followed)| {
            sharing == Sharing::KeepAll || (*index >= recent && log.alerts.has_any())
        };
        let (kept, leaving): (Vec<_>, Vec<_>) =
            std::mem::take(&mut self.followed).into_iter().enumerate().partition(stays);
        self.followed = leaving.into_iter().map(|(_, log)| log).collect();
        self.empty()?;
        self.followed = kept.into_iter().map(|(_, log)| Followed { is_past: true, ..log }).collect();
        Ok(())
    }

    /// True if more than the time has changed. A log that can't be read leaves the table.
    pub fn poll(&mut self) -> Outcome<bool> {
        let (context, mut has_news, mut unreadable) = (self.context, false, Vec::new());
        for Followed { path, follower, .. } in
            self.followed.iter_mut().filter(|log| log.follower.end().is_none())
        {
            match follower.poll(now_ms(), &context.go_on()) {
                Ok(is_news) => has_news |= is_news,
                Err(why) => unreadable.push((path.clone(), why)),
            }
            match &mut self.feed {
                Feed::Sessions(sessions) => sessions.note_changes(path, follower, context)?,
                Feed::Batches(batches) if follower.end().is_some() => batches.settle(path),
                _ => {}
            }
        }
        for (path, why) in unreadable {
            self.give_up(&path, why)?;
        }
        Ok(has_news)
    }

    /// Also tells whatever is new: by the bell, in the title, and to the webhook.
    pub fn look(&mut self) -> Outcome<Look> {
        let mut snapshots: Vec<_> =
            self.followed.iter().map(|log| log.follower.reading().snapshot()).collect();
        let mut has_alert = false;
        for (Followed { follower, alerts, posted, .. }, snapshot) in self.followed.iter_mut().zip(&snapshots)
        {
            let news = alerts.look(snapshot, &follower.reading().state, now_ms());
            self.webhook.iter().for_each(|webhook| webhook.post(follower, &news, posted));
            has_alert |= !news.is_empty();
        }
        // The limit holds for each of a folder's batches by itself.
        let is_by_batch = matches!(self.feed, Feed::Batches(_));
        let current = self.followed.iter().zip(&mut snapshots).filter(|(log, _)| is_by_batch && !log.is_past);
        if let Some((_, costliest)) =
            current.max_by_key(|(_, snapshot)| snapshot.totals.estimated_cost.map(f64::to_bits))
        {
            self.alarm.check(costliest, self.context)?;
        }
        let states = self.followed.iter().map(|log| &log.follower.reading().state);
        let (mut snapshot, owners) = together(states.zip(snapshots));
        let (running, all) = (self.running(), self.followed.len());
        let (caption, is_last) = match (&mut self.feed, running, all) {
            (Feed::Sessions(sessions), ..) => {
                sessions.keep_time(&mut snapshot);
                (sessions.caption(running, all), false)
            }
            (_, 0, 1) => (format!("Batch {}", snapshot.batch_id), true),
            (_, 0, _) => (format!("Batches {}", snapshot.batch_id), true),
            _ => (format!("Watching {}", snapshot.batch_id), false),
        };
        if !is_by_batch {
            self.alarm.check(&mut snapshot, self.context)?;
        }
        if let Some(title) = &mut self.title {
            title.show(self.followed.iter().map(|log| &log.alerts), self.alarm.phrase(), self.context)?;
            if has_alert {
                self.context.outlet.send("bell", BELL)?;
            }
        }
        self.webhook.iter_mut().try_for_each(|webhook| webhook.check(self.context))?;
        Ok(Look { snapshot, owners, caption, is_last })
    }

    /// Takes out the logs, which have all ended, and says what was wrong with them.
    pub fn empty(&mut self) -> Outcome {
        if matches!(self.feed, Feed::Batches(_)) {
            self.alarm.reset();
        }
        for log in std::mem::take(&mut self.followed) {
            self.context.check_end(&log.follower).or_else(|stop| self.handle_failure(stop))?;
        }
        Ok(())
    }

    pub fn running(&self) -> usize {
        self.followed.iter().filter(|log| log.follower.end().is_none()).count()
    }

    fn give_up(&mut self, path: &PathBuf, why: String) -> Outcome {
        self.followed.retain(|log| log.path != *path);
        if let Feed::Batches(batches) = &mut self.feed {
            batches.settle(path);
        }
        self.handle_failure(why.into())
    }

    /// A watch that waits for further logs notes a failure and goes on.
    fn handle_failure(&self, stop: Stop) -> Outcome {
        self.context.outlet.check()?;
        match (stop, &self.feed) {
            (Stop::Failed(why), Feed::Batches(_) | Feed::Sessions(_)) => self.context.note(&why),
            (stop, _) => Err(stop),
        }
    }
}
