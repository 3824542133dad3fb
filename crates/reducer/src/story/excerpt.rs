//! The part of a failed call's output that says most.

use observe_model::text::counted;

const LAST_LINES: usize = 5;
/// A longer line keeps this many bytes of each end.
const HALF_LINE: usize = 150;
const ERROR_WORDS: [&str; 8] =
    ["error", "exception", "fatal", "fail", "failed", "panic", "panicked", "denied"];
const SIGNS_OF_PASSING: [&str; 5] = ["✓", "✔", "ok ", "PASS", "# Subtest"];
const SIGNS_OF_FAILING: [&str; 4] = ["✗", "✖", "×", "not ok"];

/// Its last lines. A stack trace pushes the cause out of those, so the first line that names an error comes before.
pub fn excerpt(output: &str) -> String {
    // A progress bar writes its line again and again.
    let lines =
        output.lines().filter_map(|line| line.rsplit('\r').map(str::trim_end).find(|part| !part.is_empty()));
    let lines: Vec<_> = lines.collect();
    // A note of the lines that are left out would take the place of one or two.
    let kept = if lines.len() <= LAST_LINES + 2 { lines.len() } else { LAST_LINES };
    let (earlier, last) = lines.split_at(lines.len() - kept);
    let first = |is_labelled| earlier.iter().find(|line| is_labelled_error(line) == Some(is_labelled));
    let cause = first(true).or_else(|| first(false)).map(|line| shortened(line));
    let left_out = earlier.len() - usize::from(cause.is_some());
    let gap = (left_out > 0).then(|| format!("… {}", counted(left_out as u64, "more line")));
    cause.into_iter().chain(gap).chain(last.iter().map(|line| shortened(line))).collect::<Vec<_>>().join("\n")
}

/// Whether the line names an error at all, and if so whether it does as a label: `TypeError: …`, `ERROR …`, `not ok`.
fn is_labelled_error(line: &str) -> Option<bool> {
    let line = line.trim_start();
    if SIGNS_OF_PASSING.iter().any(|sign| line.starts_with(sign)) {
        return None;
    }
    let of_word = |word: &str| {
        let bare = word.trim_matches(|c: char| !c.is_alphabetic());
        let is_error = ERROR_WORDS.iter().any(|error| bare.eq_ignore_ascii_case(error))
            || bare.ends_with("Error")
            || bare.ends_with("Exception");
        is_error.then(|| word.ends_with(':') || !bare.contains(char::is_lowercase))
    };
    let is_marked = SIGNS_OF_FAILING.iter().any(|sign| line.starts_with(sign)).then_some(true);
    line.split_whitespace().filter_map(of_word).max().max(is_marked)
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
    fn a_labelled_error_is_preferred_to_a_mention_of_one() {
        let output =
            format!("✓ Error: is shown\nretrying on error\nERROR: no such table\n{}", "  at f\n".repeat(9));
        assert!(excerpt(&output).starts_with("ERROR: no such table\n"));
    }

    #[test]
    fn a_long_line_keeps_both_ends() {
        let kept = excerpt(&format!("a{}z", "é".repeat(5000)));
        assert!(kept.starts_with("aé") && kept.ends_with("éz") && kept.len() < 310);
    }
}
