//! What a shell command is for: running tests, committing, setting up. Every source reads commands this way.

use std::sync::LazyLock;

use observe_model::clue::Purpose;
use observe_model::emission::TestType;
use regex::Regex;

const SHOW_TEXT: &str = "awk cat cd cut diff echo find git grep head jq less ls printf rg sed sort tail tee type wc \
    dir findstr format-list format-table gc gci get-childitem get-content get-location measure-object more out-host \
    out-string pop-location popd push-location pushd select select-object select-string set-location sls sort-object \
    tee-object test-path where-object write-host write-output";
/// Words that come before the program that matters.
const LAUNCHERS: &str = "bash bunx do env exec nice npx poetry python python3 run sh sudo then time timeout uv xvfb-run \
    { } call cmd foreach-object powershell pwsh py";
/// A shell takes the word after one of these as a command line.
const COMMAND_FLAGS: &str = "-c -lc -command /c";
const REMOVERS: &str = "rm remove-item ri del erase";
const MAX_REMOVED: usize = 20;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Dialect {
    Posix,
    /// It escapes with a backtick, so a backslash is part of a path.
    PowerShell,
}

impl Dialect {
    pub fn of_tool(name: &str) -> Self {
        if name.eq_ignore_ascii_case("powershell") { Self::PowerShell } else { Self::Posix }
    }
}

fn is_among(words: &str, word: &str) -> bool {
    words.split(' ').any(|listed| listed == word)
}

pub fn purpose(line: &str, dialect: Dialect) -> Purpose {
    let mut purpose = Purpose::default();
    for words in commands(line, dialect).into_iter().flat_map(|words| inner_commands(words, dialect)) {
        let words: Vec<_> = words.iter().map(String::as_str).skip_while(|word| is_prelude(word)).collect();
        let Some((program, arguments)) = words.split_first() else { continue };
        let program = &*program_name(program);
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
            _ if is_among(REMOVERS, program) => {
                purpose.removes.extend(removed(arguments).into_iter().take(MAX_REMOVED));
            }
            ("init.sh" | "init.ps1", _)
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

/// Whether the word comes before a command's program: a launcher, its flags, or a variable that is being set.
fn is_prelude(word: &str) -> bool {
    is_among(LAUNCHERS, &program_name(word))
        || word.contains('=')
        || word.eq_ignore_ascii_case("/c")
        || word.starts_with(|c: char| c == '-' || c.is_ascii_digit())
        || (word.starts_with('$') && !word.contains(['/', '\\']))
}

/// The commands of `bash -c "…"`, or else the command itself.
fn inner_commands(words: Vec<String>, dialect: Dialect) -> Vec<Vec<String>> {
    match &words[..] {
        [shell, .., flag, line]
            if is_among("bash sh cmd powershell pwsh", &program_name(shell))
                && is_among(COMMAND_FLAGS, &flag.to_lowercase()) =>
        {
            commands(line, dialect)
        }
        _ => vec![words],
    }
}

/// Windows takes a program's name in any letter case, with or without its extension.
fn program_name(path: &str) -> String {
    let name = path.rsplit(['/', '\\']).next().unwrap_or(path).to_lowercase();
    [".exe", ".cmd", ".bat"].iter().find_map(|extension| name.strip_suffix(extension)).unwrap_or(&name).into()
}

/// The paths that `rm` or `Remove-Item` is given in so many words.
fn removed(arguments: &[&str]) -> Vec<String> {
    const FLAGS_WITH_VALUE: &str = "-erroraction -ea -errorvariable -warningaction";
    const FLAGS_THAT_SPARE: &str = "-whatif -filter -include -exclude";
    let (mut paths, mut words) = (Vec::new(), arguments.iter());
    while let Some(word) = words.next() {
        match word.to_lowercase() {
            flag if is_among(FLAGS_THAT_SPARE, &flag) => return Vec::new(),
            flag if is_among(FLAGS_WITH_VALUE, &flag) => drop(words.next()),
            flag if flag.starts_with(['-', '+']) || is_among("/f /q /s", &flag) => {}
            _ => paths
                .extend(word.split(',').map(|path| path.trim_matches(['"', '\'']).trim_start_matches(".\\"))),
        }
    }
    let is_literal = |path: &&str| {
        // `Env:NAME` is no file, but `C:` begins one.
        !path.is_empty()
            && !path.contains(['*', '?', '$', '{', '}', '[', '~', '>', '`'])
            && path.find(':').is_none_or(|at| at == 1)
    };
    paths.into_iter().filter(is_literal).map(Into::into).collect()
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
fn commands(line: &str, dialect: Dialect) -> Vec<Vec<String>> {
    fn token(word: &str) -> Regex {
        Regex::new(&format!(r#"(?s)<<-? *['"]?([A-Za-z_][A-Za-z0-9_]*)['"]?|([;&|()\n])|{word}"#))
            .expect("a valid pattern")
    }
    // A path that begins with a drive keeps its backslashes in any shell.
    static POSIX: LazyLock<Regex> = LazyLock::new(|| {
        token(
            r#"[A-Za-z]:\\[^ \t\r\n;&|()<"']*|(?:"(?:[^"\\]|\\.)*"|'[^']*'|\\.|[<>]&|[^ \t\r\n;&|()<"'\\])+"#,
        )
    });
    static POWERSHELL: LazyLock<Regex> = LazyLock::new(|| {
        token(
            r#"@'\r?\n.*?\n'@|@"\r?\n.*?\n"@|[{}]|(?:"(?:[^"`]|`.)*"|'[^']*'|`\r\n|`.|[<>]&|[^ \t\r\n;&|(){}<"'`])+"#,
        )
    });
    let pattern = if dialect == Dialect::PowerShell { &POWERSHELL } else { &POSIX };
    let (mut commands, mut words) = (Vec::new(), Vec::new());
    let (mut rest, mut document_end) = (line, None);
    while let Some(token) = pattern.captures(rest) {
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

    fn purpose(line: &str) -> Purpose {
        super::purpose(line, Dialect::Posix)
    }

    fn on_windows(line: &str) -> Purpose {
        super::purpose(line, Dialect::PowerShell)
    }

    #[test]
    fn windows_runs_tests_and_commits_in_its_own_words() {
        for line in [
            "npm.cmd test",
            "py -3 -m pytest",
            r"& 'C:\Program Files\nodejs\NPM.CMD' test 2>&1 | Select-Object -Last 20",
            r#"cd "C:\my app\"; $out = .\venv\Scripts\python.exe -m pytest"#,
            "cmd /c npm test",
            r#"pwsh -NoProfile -Command "cd app; npm test""#,
        ] {
            assert_eq!(on_windows(line).tests, Some(TestType::Unit), "{line}");
        }
        for line in ["git.exe commit -m a", r"cd .\app\; git commit", "git add .; if ($?) {git commit -m a}"]
        {
            assert!(on_windows(line).git.commits, "{line}");
        }
        assert!(purpose(r"cd C:\app\; git commit").git.commits);
    }

    #[test]
    fn powershell_shows_and_writes_text_without_running_it() {
        for line in
            ["Get-Content last.log", "gc a.log -Tail 5 | Select-String failed | ForEach-Object { $_.Line }"]
        {
            assert!(!on_windows(line).runs_programs, "{line}");
        }
        let script = on_windows("@'\nit's done\nnpm test\ngit commit\n'@ | Set-Content run.ps1");
        assert_eq!((script.tests, script.git.commits), (None, false));
    }

    #[test]
    fn only_files_that_are_surely_removed_count() {
        let removes = |line| on_windows(line).removes;
        assert_eq!(
            removes(r"Remove-Item -Path .\a.js, 'src\b.js' -Force -ErrorAction Stop"),
            ["a.js", r"src\b.js"]
        );
        assert_eq!(removes(r"del /q C:\app\c.js"), [r"C:\app\c.js"]);
        for line in ["Remove-Item a.js -WhatIf", "Remove-Item Env:DEBUG", "Remove-Item src -Include *.log"] {
            assert!(removes(line).is_empty(), "{line}");
        }
    }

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
