//! The commits that git reports in a command's output.

use std::sync::LazyLock;

use observe_model::emission::GitMetadata;
use regex::Regex;

/// Each commit that `git commit` reports in `output`.
pub fn commits(output: &str) -> Vec<GitMetadata> {
    static COMMIT: LazyLock<Regex> = LazyLock::new(|| {
        let head = r"^\[[^\]\n]+ ([0-9a-f]{7,64})\] (.*)";
        let stats =
            r"\n ([0-9]+) files? changed(?:, ([0-9]+) insertions?\(\+\))?(?:, ([0-9]+) deletions?\(-\))?";
        // Git may say who the author is, or warn that it had to guess, before it gives the figures.
        Regex::new(&format!(r"(?m){head}(?:(?:\n(?:[^\[\n].*)?)*?{stats})?")).expect("a valid pattern")
    });
    let commit = |found: regex::Captures| {
        let number = |group| found.get(group).and_then(|digits| digits.as_str().parse().ok());
        let files_changed = number(3);
        GitMetadata {
            commit_hash: Some(found[1].into()),
            message: Some(observe_model::text::plain(&found[2], 240)),
            files_changed,
            insertions: files_changed.and(number(4).or(Some(0))),
            deletions: files_changed.and(number(5).or(Some(0))),
            ..GitMetadata::default()
        }
    };
    COMMIT.captures_iter(output).take(100).map(commit).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_commit_has_its_own_figures() {
        let output = "[main (root-commit) 1a2b3c4] Empty\n[detached HEAD 5d6e7f8] Trim\n Author: A <a@example.com>\n \
            2 files changed, 1 deletion(-)\n";
        let found: Vec<_> = (commits(output).into_iter())
            .map(|commit| {
                (
                    commit.commit_hash.unwrap().to_string(),
                    commit.files_changed,
                    commit.insertions,
                    commit.deletions,
                )
            })
            .collect();
        assert_eq!(
            found,
            [("1a2b3c4".into(), None, None, None), ("5d6e7f8".into(), Some(2), Some(0), Some(1))]
        );
    }
}
