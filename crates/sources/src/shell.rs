//! What a shell command is for: running tests, committing, setting up. Every source reads commands this way.

use std::sync::LazyLock;

use observe_model::clue::Purpose;
use observe_model::emission::TestType;
use regex::Regex;

const SHOW_TEXT: &str =
    "awk cat cd cut diff echo find git grep head jq less ls printf rg sed sort tail tee type wc";
/// Words that come before the program that matters.
const LAUNCHERS: &str =
    "bash bunx do env exec nice npx poetry python python3 run sh sudo then time timeout uv xvfb-run";

fn is_among(words: &str, word: &str) -> bool {
    words.split(' ').any(|listed| listed == word)
}

pub fn purpose(line: &str) -> Purpose {
    let mut purpose = Purpose::default();
    for words in commands(line) {
        let is_prelude = |word: &&str| {
            is_among(LAUNCHERS, file_name(word))
                || word.contains('=')
                || word.starts_with(|c: char| c == '-' || c.is_ascii_digit())
        };
        let words: Vec<_> = words.iter().map(String::as_str).skip_while(is_prelude).collect();
        let Some((program, arguments)) = words.split_first() else { continue };
        let program = file_name(program);
        let operands: Vec<_> =
            arguments.iter().copied().filter(|word| !word.starts_with(['-', '+'])).collect();
        purpose.runs_programs |= !is_among(SHOW_TEXT, program);
        if purpose.tests.is_none()
            && let Some(tests) = test_type(program, arguments, &operands)
        {
            purpose.tests = Some(tests);
            let arguments = arguments.iter().take_while(|word| !word.contains('>'));
            purpose.test_words = [&program].into_iter().chain(arguments).map(|&word| word.into()).collect();
        }
        match (program, operands.as_slice()) {
            ("git", _) => {
                let subcommand = git_subcommand(arguments);
                purpose.git.inits |= subcommand == Some("init");
                purpose.git.commits |= subcommand == Some("commit") && !arguments.contains(&"--dry-run");
            }
            ("rm", paths) => {
                let is_literal = |path: &&&str| !path.contains(['*', '?', '$', '{', '[', '~', '>', '`']);
                purpose.removes.extend(paths.iter().filter(is_literal).take(20).map(|&path| path.to_owned()));
            }
            ("init.sh", _)
            | (
                "npm" | "pnpm" | "yarn" | "bun" | "pip" | "pip3",
                ["install" | "i" | "ci" | "add" | "start", ..],
            )
            | ("npm" | "pnpm" | "yarn" | "bun", ["run", "dev"] | ["dev"]) => purpose.sets_up = true,
            _ => {}
        }
    }
    purpose
}

fn file_name(path: &str) -> &str {
    path.rsplit(['/', '\\']).next().unwrap_or(path)
}

fn git_subcommand<'a>(arguments: &[&'a str]) -> Option<&'a str> {
    let mut words = arguments.iter().copied();
    loop {
        match words.next()? {
            "-c" | "-C" => drop(words.next()),
            word if !word.starts_with('-') => return Some(word),
            _ => {}
        }
    }
}

fn test_type(program: &str, arguments: &[&str], operands: &[&str]) -> Option<TestType> {
    let is_test_script = |name: &str| name == "t" || name.split([':', '-']).next() == Some("test");
    let runs_tests = match (program, operands) {
        ("playwright", ["test", ..])
        | ("pnpm" | "yarn", ["playwright", "test", ..] | [_, "playwright", "test", ..]) => {
            return Some(TestType::Browser);
        }
        ("jest" | "vitest" | "pytest" | "mocha", _)
        | ("cargo", ["test" | "nextest", ..])
        | ("go" | "dotnet" | "deno" | "make", ["test", ..]) => true,
        ("node", _) => arguments.contains(&"--test"),
        ("npm" | "pnpm" | "yarn" | "bun", ["run" | "exec", script, ..] | [script, ..]) => {
            is_test_script(script) || ["jest", "vitest"].contains(script)
        }
        _ => false,
    };
    let only_asks =
        arguments.iter().any(|word| ["--version", "--help", "--no-run", "--collect-only"].contains(word));
    let is_wide = operands.iter().any(|word| word.contains("integration") || word.contains("e2e"));
    (runs_tests && !only_asks).then_some(if is_wide { TestType::Integration } else { TestType::Unit })
}

/// The words of each simple command. Quoted text is one word, and the body of a here-document is none.
fn commands(line: &str) -> Vec<Vec<String>> {
    static TOKEN: LazyLock<Regex> = LazyLock::new(|| {
        let word = r#"(?:"(?:[^"\\]|\\.)*"|'[^']*'|\\.|[<>]&|[^ \t\r\n;&|()<"'\\])+"#;
        Regex::new(&format!(r#"(?s)<<-? *['"]?([A-Za-z_][A-Za-z0-9_]*)['"]?|([;&|()\n])|{word}"#))
            .expect("a valid pattern")
    });
    let (mut commands, mut words) = (Vec::new(), Vec::new());
    let (mut rest, mut document_end) = (line, None);
    while let Some(token) = TOKEN.captures(rest) {
        rest = &rest[token.get_match().end()..];
        if let Some(end) = token.get(1) {
            document_end = Some(end.as_str());
        } else if token.get(2).is_none() {
            words.push(token[0].trim_matches(['"', '\'']).to_owned());
        } else {
            commands.push(std::mem::take(&mut words));
            if let Some(end) = document_end.take_if(|_| &token[0] == "\n") {
                let body: usize =
                    rest.split_inclusive('\n').take_while(|line| line.trim() != end).map(str::len).sum();
                rest = rest[body..].split_once('\n').map_or("", |(_, after)| after);
            }
        }
    }
    commands.push(words);
    commands
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_test_run_is_known_behind_launchers_and_in_a_chain() {
        for line in [
            "cd app && CI=1 timeout 60 npx vitest run 2>&1 | tail",
            ".venv/bin/python -m pytest -q",
            "cargo +nightly test",
            "npm run test:unit",
            "node --test",
        ] {
            assert_eq!(purpose(line).tests, Some(TestType::Unit), "{line}");
        }
        assert_eq!(purpose("npx playwright test").tests, Some(TestType::Browser));
    }

    #[test]
    fn a_mention_of_a_command_is_not_a_run_of_it() {
        for line in [
            "echo 'done; npm test && git commit'",
            "npm install jest",
            "cat > run.sh <<'EOF'\nnpm test\ngit commit\nEOF\nls",
            "git log --grep commit",
            "pytest --version",
        ] {
            let purpose = purpose(line);
            assert_eq!((purpose.tests, purpose.git.commits), (None, false), "{line}");
        }
        assert!(!purpose("cat old.log | tail -5").runs_programs);
        assert!(purpose("cat > a <<EOF\nb\nEOF\ngit -c user.name=A commit -m a").git.commits);
    }
}
