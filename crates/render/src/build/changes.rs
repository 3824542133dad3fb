//! Replaces the card where nothing can be redrawn: prints a line whenever the build's status or counts change.

use observe_model::build::{BuildSnapshot, BuildStatus};

use super::phrases;
use crate::Line;

#[derive(Default)]
pub struct Changes {
    printed: Option<(BuildStatus, u32, u32)>,
}

impl Changes {
    pub fn lines(&mut self, build: &BuildSnapshot) -> Vec<Line> {
        let now = Some((build.status, build.progress.completed, build.progress.total));
        if std::mem::replace(&mut self.printed, now) == now {
            Vec::new()
        } else {
            Line::flow(phrases(build), usize::MAX)
        }
    }
}
