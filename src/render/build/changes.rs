//! The card's stand-in where nothing can be redrawn: a line whenever the build's status or its count changes.

use super::phrases;
use crate::render::Line;
use crate::state::build::snapshot::{BuildSnapshot, BuildStatus};

#[derive(Default)]
pub struct Changes {
    said: Option<(BuildStatus, u32, u32)>,
}

impl Changes {
    pub fn lines(&mut self, build: &BuildSnapshot) -> Vec<Line> {
        let now = Some((build.status, build.progress.completed, build.progress.total));
        if std::mem::replace(&mut self.said, now) == now {
            Vec::new()
        } else {
            Line::flow(phrases(build), usize::MAX)
        }
    }
}
