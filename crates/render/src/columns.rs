//! Lays cells out in columns that fit a width.

use super::Line;

const GAP: usize = 2;

#[derive(Clone, Copy, Debug)]
pub struct Column {
    pub(super) title: &'static str,
    pub(super) is_right: bool,
    /// How narrow it may be cut; `None` for a column that is never cut.
    floor: Option<usize>,
    least: usize,
    fills: bool,
}

impl Column {
    /// A left-aligned column, as wide as its widest cell.
    pub const fn text(title: &'static str) -> Self {
        Self { title, is_right: false, floor: None, least: 0, fills: false }
    }

    /// A right-aligned column, as wide as its widest cell.
    pub const fn figure(title: &'static str) -> Self {
        Self { is_right: true, ..Self::text(title) }
    }

    /// Lets the column be cut down to `floor` where room is short. The widest such column is cut first.
    pub const fn shrinks_to(self, floor: usize) -> Self {
        Self { floor: Some(floor), ..self }
    }

    /// Reserves a width, so that the columns of a live table don't shift as its figures grow.
    pub const fn at_least(self, least: usize) -> Self {
        Self { least, ..self }
    }

    /// Takes the room that the others leave, whatever its own cells need.
    pub const fn fills(self) -> Self {
        Self { fills: true, ..self }
    }
}

/// Leaves out the columns in which no row has anything.
pub fn without_empty(columns: &[Column], rows: Vec<Vec<Line>>) -> (Vec<Column>, Vec<Vec<Line>>) {
    fn kept<T>(cells: Vec<T>, is_used: &[bool]) -> Vec<T> {
        cells.into_iter().zip(is_used).filter_map(|(cell, used)| used.then_some(cell)).collect()
    }
    let is_used: Vec<_> = (0..columns.len()).map(|at| rows.iter().any(|row| row[at].width() > 0)).collect();
    (kept(columns.to_vec(), &is_used), rows.into_iter().map(|row| kept(row, &is_used)).collect())
}

/// The titles, and then a line for each row. None is wider than `width`.
pub fn lay_out(columns: &[Column], rows: Vec<Vec<Line>>, width: usize) -> Vec<Line> {
    let titles = columns.iter().map(|column| Line::dim(column.title)).collect();
    let rows: Vec<Vec<Line>> = std::iter::once(titles).chain(rows).collect();
    let widths = widths(columns, &rows, width);
    let join = |row: Vec<Line>| {
        let cells = row.into_iter().zip(columns).zip(&widths);
        let cells = cells
            .map(|((cell, column), &room)| if column.is_right { cell.right(room) } else { cell.left(room) });
        let line = cells.reduce(|line, cell| line.then(&Line::spaces(GAP)).then(&cell));
        line.unwrap_or_default().trim_end().fit(width)
    };
    rows.into_iter().map(join).collect()
}

/// As [`lay_out`], but exceeds `width` rather than cut a column that can't shrink. For text that is not repainted.
pub fn lay_out_whole(columns: &[Column], rows: Vec<Vec<Line>>, width: usize) -> Vec<Line> {
    let least = |(index, column): (usize, &Column)| {
        let widest = rows.iter().map(|row| row[index].width()).fold(column.title.len(), usize::max);
        widest.min(column.floor.unwrap_or(widest)) + GAP
    };
    let least = columns.iter().enumerate().map(least).sum::<usize>().saturating_sub(GAP);
    lay_out(columns, rows, width.max(least))
}

fn widths(columns: &[Column], rows: &[Vec<Line>], width: usize) -> Vec<usize> {
    let needed = |(index, column): (usize, &Column)| {
        let cells = rows.iter().filter(|_| !column.fills).filter_map(|row| row.get(index));
        let widest = cells.map(Line::width).max().unwrap_or(0).max(column.least);
        column.floor.map_or(widest, |floor| widest.min(width.max(floor)))
    };
    let mut widths: Vec<usize> = columns.iter().enumerate().map(needed).collect();
    let used = widths.iter().sum::<usize>() + GAP * columns.len().saturating_sub(1);
    for _ in width..used {
        let can_shrink = |&index: &usize| columns[index].floor.is_some_and(|floor| widths[index] > floor);
        let Some(widest) = (0..columns.len()).filter(can_shrink).max_by_key(|&index| widths[index]) else {
            break;
        };
        widths[widest] -= 1;
    }
    if let Some(index) = columns.iter().position(|column| column.fills) {
        widths[index] += width.saturating_sub(used);
    }
    widths
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Style;

    #[test]
    fn text_is_cut_so_that_figures_stay_whole() {
        let columns = [Column::text("Name").shrinks_to(4), Column::figure("Cost")];
        let rows = [["日本語の名前", "$1.00"], ["Ash", "$12.00"]].map(|row| row.map(Line::plain).to_vec());
        let lines = lay_out(&columns, rows.to_vec(), 15);
        assert_eq!(
            Line::paint_all(&lines, Style::Plain),
            "Name       Cost\n日本語…   $1.00\nAsh      $12.00\n"
        );
    }
}
