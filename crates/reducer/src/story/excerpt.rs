//! The part of a failed call's output that says most.

use observe_model::text::counted;

const LAST_LINES: usize = 5;
/// A longer line keeps this many bytes of each end.
const HALF_LINE: usize = 150;
const SIGNS_OF_AN_ERROR: [&str; 6] = ["error", "fail", "fatal", "exception", "panic", "denied"];

/// Its last lines. A stack trace pushes the cause out of those, so the first line that names an error comes before.
pub fn excerpt(output: &str) -> String {
    // A progress bar writes its line again and again.
    let lines =
        output.lines().filter_map(|line| line.rsplit('\r').map(str::trim_end).find(|part| !part.is_empty()));
    let lines: Vec<_> = lines.collect();
    // A note of the lines that are left out would take the place of one or two.
    let kept = if lines.len() <= LAST_LINES + 2 { lines.len() } else { LAST_LINES };
    let (earlier, last) = lines.split_at(lines.len() - kept);
    let names_error = |line: &&&str| {
        let line = line.to_ascii_lowercase();
        SIGNS_OF_AN_ERROR.iter().any(|sign| line.contains(sign))
    };
    let cause = earlier.iter().find(names_error).map(|line| shortened(line));
    let left_out = earlier.len() - usize::from(cause.is_some());
    let gap = (left_out > 0).then(|| format!("… {}", counted(left_out as u64, "more line")));
    cause.into_iter().chain(gap).chain(last.iter().map(|line| shortened(line))).collect::<Vec<_>>().join("\n")
}

fn shortened(line: &str) -> String {
    if line.len() <= 2 * HALF_LINE {
        return line.into();
    }
    let (head, tail) = (line.floor_char_boundary(HALF_LINE), line.ceil_char_boundary(line.len() - HALF_LINE));
    format!("{}…{}", &line[..head], &line[tail..])
}

#[cfg(test)]
mod tests {
    use super::excerpt;

    #[test]
    fn a_short_output_stays_whole_but_for_blank_and_overwritten_lines() {
        assert_eq!(excerpt("10%\r50%\r\n\n  no such table\n"), "50%\n  no such table");
    }

    #[test]
    fn the_cause_comes_before_the_end_of_a_long_trace() {
        let output = format!("starting\nTypeError: x\n{}done", "  at f\n".repeat(20));
        assert_eq!(excerpt(&output), format!("TypeError: x\n… 17 more lines\n{}done", "  at f\n".repeat(4)));
    }

    #[test]
    fn a_long_line_keeps_both_ends() {
        let kept = excerpt(&format!("a{}z", "é".repeat(5000)));
        assert!(kept.starts_with("aé") && kept.ends_with("éz") && kept.len() < 310);
    }
}
