//! What passes between the renderer and `lib/terminal.js`: a surface comes in, and frames go out.

use observe_model::snapshot::Snapshot;
use serde::{Deserialize, Serialize};

use super::changes::Changes;
use super::table::{self, Size};
use super::{Line, Style};

/// Where frames are shown.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
pub struct Surface {
    /// The room for a frame; `None` where nothing can be redrawn, such as a pipe.
    pub size: Option<Size>,
    pub color: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
pub struct Frame {
    pub lines: Vec<String>,
    /// Each line's width in columns, from which JS works out how the lines wrap if the window gets narrower.
    pub widths: Vec<usize>,
    /// Whether the next frame goes below this one, rather than over it.
    pub stays: bool,
}

impl Frame {
    /// On a terminal, lines that don't fit are cut. Elsewhere nothing can be redrawn, so `stays` is always set.
    pub fn new(mut lines: Vec<Line>, surface: Surface, stays: bool) -> Self {
        if let Some(size) = surface.size {
            lines = lines.into_iter().take(size.rows).map(|line| line.fit(size.columns)).collect();
        }
        Self {
            widths: lines.iter().map(Line::width).collect(),
            lines: lines.iter().map(|line| line.paint(Style::new(surface.color))).collect(),
            stays: stays || surface.size.is_none(),
        }
    }
}

/// Turns one batch's snapshots into frames: the table on a terminal, and elsewhere what has changed.
#[derive(Default)]
pub struct View {
    changes: Changes,
}

impl View {
    /// `caption` goes above the table. After the batch's last frame, the view is ready for another batch.
    pub fn frame(
        &mut self,
        snapshot: &Snapshot,
        caption: Option<Line>,
        surface: Surface,
        is_last: bool,
    ) -> Frame {
        let lines = match surface.size {
            Some(size) => {
                let caption = caption.filter(|_| size.rows >= 8);
                let rows = size.rows - usize::from(caption.is_some());
                caption.into_iter().chain(table::lines(snapshot, Size { rows, ..size })).collect()
            }
            None => self.changes.lines(snapshot, is_last),
        };
        if is_last {
            *self = Self::default();
        }
        Frame::new(lines, surface, is_last)
    }
}
