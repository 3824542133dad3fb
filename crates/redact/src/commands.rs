//! The password arguments of common tools, whose flags are too short to be names: `mysql -p…`, `curl -u`.

use std::ops::Range;

use super::shell::{input, unquoted, words};
use super::{
    Found, assignment, head, is_one_of, is_word, looks, position, run, run_back, shapes, tail, value,
};

/// Where a tool takes its password.
#[derive(Clone, Copy)]
enum Argument {
    /// Joined to this flag: `-pSECRET`. A word after a space is something else, such as the database in `mysql -p app`.
    Joined(&'static str),
    /// After one of these flags, with or without a space.
    After(&'static [&'static str]),
    /// As [`Self::After`], following a user's name and this separator: `-u bob:SECRET`.
    BehindUser(&'static [&'static str], u8),
    /// The nth word after the anchor that is not a flag, counted from 1.
    Word(usize),
    /// Any word that is not a flag and looks like a secret.
    RandomWord,
    /// The last word, if some flag contains this letter: `htpasswd -b file bob SECRET`.
    LastWith(u8),
    /// After this separator, in the first word that has it: `sqlplus bob/SECRET@db`.
    InWord(u8),
    /// Echoed into the tool, or given to it as a here-string.
    Input,
    /// As [`Self::Input`], if it looks like a secret.
    SecretInput,
}

pub struct Tool {
    /// The tool's name, or a prefix that several tools share, such as `ldap`.
    pub anchors: &'static [&'static str],
    argument: Argument,
}

use Argument::{After, BehindUser, InWord, Input, Joined, LastWith, RandomWord, SecretInput, Word};

const fn tool(anchors: &'static [&'static str], argument: Argument) -> Tool {
    Tool { anchors, argument }
}

const SECURE_STRING: &str = "ConvertTo-SecureString";

/// Flags of `find`, which would read as `-pSECRET` in `find /var/lib/mysql -print`.
const FIND_FLAGS: &[&str] = &["-print", "-print0", "-printf", "-prune", "-perm", "-path"];

pub static TOOLS: &[Tool] = &[
    tool(&["mysql", "mariadb", "7z ", "7za ", "7zz ", "7z.exe", "7z\"", "unrar", "rar a -"], Joined("-p")),
    // `docker`, `podman`, `helm registry`, `az`, `oc` and `cf` all have this subcommand.
    tool(&["login -", "login\", ", "login', ", "login\",\"", "login\",\n"], After(&["-p"])),
    tool(
        &[
            "docker login",
            "podman login",
            "registry login",
            "oc login",
            "skopeo login",
            "buildah login",
            "acr login",
        ],
        After(&["-p"]),
    ),
    tool(
        &["sshpass", "mongo", "cqlsh", "cypher-shell", "twine", "useradd", "usermod", "-keychain"],
        After(&["-p"]),
    ),
    tool(&["rabbitmqadmin", "xfreerdp", "rdesktop"], After(&["-p", "/p:"])),
    tool(
        &["sqlcmd", "bcp ", "osql", "isql", "mosquitto_", "ipmitool", "zip ", "zip\"", "unzip"],
        After(&["-P"]),
    ),
    tool(&["redis-cli", "valkey-cli", "redis-benchmark", "keydb-cli"], After(&["-a"])),
    tool(&["ldap", "add-generic-password", "add-internet-password"], After(&["-w"])),
    tool(&["slappasswd"], After(&["-s"])),
    tool(&["ssh-keygen"], After(&["-N", "-P"])),
    tool(&["openssl"], After(&["-k", "-K", "pass:"])),
    tool(&["nuget"], After(&["-k", "-p"])),
    tool(&["security import"], After(&["-P"])),
    tool(&["secret set"], After(&["--body", "-b", "--value"])),
    tool(
        &["curl", "lftp", "etcdctl"],
        BehindUser(&["--user", "--proxy-user", "-u", "-U", "-su", "-sSu", "-sku", "-ku"], b':'),
    ),
    tool(&["http -", "https -", "xh -"], BehindUser(&["-a"], b':')),
    tool(&["lftp"], BehindUser(&["-u"], b',')),
    tool(&["smbclient", "rpcclient"], BehindUser(&["--user", "-U"], b'%')),
    tool(&["sqlplus", "expdp", "impdp", "sqlldr", "oracle:thin:"], InWord(b'/')),
    tool(&["htpasswd"], LastWith(b'b')),
    tool(&[SECURE_STRING], Word(1)),
    tool(&[SECURE_STRING], Input),
    tool(&["net user", "wpa_passphrase", "rabbitmqctl add_user", "rabbitmqctl change_password"], Word(2)),
    tool(
        &["vault login", "/user:", "mc alias set", "openssl passwd", "cf auth", "> AUTH ", "vercel env add"],
        RandomWord,
    ),
    tool(
        &[
            "password-stdin",
            "token-stdin",
            "passwd --stdin",
            "chpasswd",
            "sudo -S",
            "--with-token",
            "secret create",
            "secret set",
        ],
        Input,
    ),
    tool(&["| base64", "|base64"], SecretInput),
    tool(&["snmpwalk", "snmpget"], After(&["-c", "-A", "-X"])),
    tool(&["curl"], BehindUser(&["-b"], b'=')),
];

impl Tool {
    /// PowerShell takes a command's name in any letter case.
    pub fn ignores_case(&self) -> bool {
        self.anchors == [SECURE_STRING]
    }

    pub fn secrets(&self, text: &[u8], anchor: Range<usize>, found: &mut Found) {
        let starts_word =
            !text[anchor.start].is_ascii_alphanumeric() || shapes::ends_word(&text[..anchor.start]);
        if !starts_word {
            return;
        }
        // The arguments start after the anchor's last whole word.
        let literal = &text[anchor.clone()];
        let from = match literal.iter().rposition(|&byte| byte.is_ascii_alphanumeric()) {
            Some(last) if last + 1 < literal.len() && !literal.ends_with(b"_") => anchor.start + last + 1,
            _ => anchor.end + run(head(&text[anchor.end..], 32), |byte| is_word(byte) || byte == b'.'),
        };
        let from = from + usize::from(literal.ends_with(b":"));
        let words = words(text, from);
        self.argument.find(text, anchor.start, &words, &mut |secret| {
            found.extend(secret.filter(|secret| is_password(&text[secret.clone()])));
        });
    }
}

impl Argument {
    /// Calls `take` with each possible password among the `words` of the command at `at`.
    fn find(
        self,
        text: &[u8],
        at: usize,
        words: &[Range<usize>],
        take: &mut dyn FnMut(Option<Range<usize>>),
    ) {
        let of = |word: &Range<usize>| &text[word.clone()];
        let is_plain =
            |word: &Range<usize>| !matches!(text[word.start], b'-' | b'/') || looks::is_key(of(word));
        let mut plain = words.iter().filter(|word| is_plain(word)).cloned();
        match self {
            Joined(flag) => {
                let is_joined = |word: &&Range<usize>| {
                    word.len() > flag.len()
                        && of(word).starts_with(flag.as_bytes())
                        && !is_one_of(of(word), FIND_FLAGS)
                };
                let joined = words.iter().find(is_joined).map(|word| word.start + flag.len()..word.end);
                // People write `-p SECRET` by mistake, and no database has a random name.
                let spaced = || argument(text, words, flag).filter(|word| looks::is_generated(of(word)));
                take(joined.map(|word| unquoted(text, word)).or_else(spaced));
            }
            After(flags) => flags.iter().for_each(|flag| take(argument(text, words, flag))),
            BehindUser(flags, sign) => {
                for pair in flags.iter().filter_map(|flag| argument(text, words, flag)) {
                    take(behind_user(text, pair, sign));
                }
            }
            Word(number) => take(plain.nth(number - 1).filter(|word| is_positional(text, words, word))),
            RandomWord => {
                let is_secret =
                    |word: &Range<usize>| looks::is_secret(of(word), 6) && !of(word).contains(&b'\\');
                plain.filter(is_secret).map(Some).for_each(take);
            }
            LastWith(letter) => {
                let has_letter =
                    words.iter().any(|word| of(word).starts_with(b"-") && of(word).contains(&letter));
                take(plain.skip(1).last().filter(|_| has_letter));
            }
            InWord(sign) => take(plain.find_map(|word| behind_user(text, word, sign)).map(|password| {
                password.start
                    ..password.start + memchr::memrchr(b'@', of(&password)).unwrap_or(password.len())
            })),
            SecretInput => take(input(text, at, &[]).filter(|word| looks::is_secret(of(word), 7))),
            Input => take(input(text, at, words)),
        }
    }
}

/// Whether `word` is really an argument. A tool's name also occurs in prose, where any word may follow it.
fn is_positional(text: &[u8], words: &[Range<usize>], word: &Range<usize>) -> bool {
    value::is_quote(text[word.start - 1])
        || looks::is_secret(&text[word.clone()], 6)
        || words.iter().any(|word| is_one_of(&text[word.clone()], &["/add", "-AsPlainText"]))
}

/// Rules out ports, files and placeholders. Ports matter because of `docker run --name mysql -p3306:3306`.
fn is_password(value: &[u8]) -> bool {
    let is_port = value.iter().all(|byte| byte.is_ascii_digit() || b":.".contains(byte))
        && (value.len() <= 5 || value.contains(&b':'));
    let is_file = looks::is_path(value) && looks::is_location(value);
    !(is_port || is_file || looks::is_placeholder(value) || looks::is_common_word(value))
}

/// The argument of the first `flag`. A later one belongs to another command, as in `sshpass -p … ssh -p 22`.
fn argument(text: &[u8], words: &[Range<usize>], flag: &str) -> Option<Range<usize>> {
    words.iter().enumerate().find_map(|(index, word)| {
        match text[word.clone()].strip_prefix(flag.as_bytes())? {
            [] => words.get(index + 1).cloned().filter(|next| !assignment::is_flag(&text[next.clone()])),
            [b'=', ..] => Some(unquoted(text, word.start + flag.len() + 1..word.end)),
            // Another flag may start with the same letter, as `-key` does beside `-k`.
            rest if flag.starts_with("--")
                || (flag.len() == 2
                    && rest.iter().all(|&byte| byte.is_ascii_lowercase() || byte == b'-')
                    && !looks::is_random(rest)) =>
            {
                None
            }
            _ => Some(unquoted(text, word.start + flag.len()..word.end)),
        }
    })
}

fn behind_user(text: &[u8], pair: Range<usize>, sign: u8) -> Option<Range<usize>> {
    let at = pair.start + memchr::memchr(sign, &text[pair.clone()])?;
    let user = &text[pair.start..at];
    // Some APIs take their key as the user, with no password: `curl -u KEY:`.
    if at + 1 == pair.end || looks::is_key(user) && pair.end - at <= 2 {
        return looks::is_key(user).then_some(pair.start..at);
    }
    (!text[at..].starts_with(b"://") && !user.starts_with(b"@")).then(|| unquoted(text, at + 1..pair.end))
}

/// The password in SQL's `IDENTIFIED BY '…'` or `IDENTIFIED WITH plugin BY '…'`. `from` is just past `IDENTIFIED `.
pub fn identified_by(text: &[u8], from: usize) -> Option<Range<usize>> {
    let words = words(head(text, from + 160), from);
    let by = words.iter().take(3).position(|word| is_one_of(&text[word.clone()], &["by", "as"]))?;
    let start = words.get(by + 1)?.start;
    let quote = run_back(&text[words[by].end..start], |byte| byte > b' ');
    // Prose says "identified by" too, but seldom in capitals or before a single quote.
    let is_sql = text[from - 2].is_ascii_uppercase()
        || (quote > 0
            && text[start - 1] == b'\''
            && position(&tail(&text[..from], 160).to_ascii_lowercase(), b"user ").is_some());
    value::if_secret(text, start - quote, |value| {
        !is_one_of(value, &["password", "random"])
            && is_password(value)
            && (is_sql || (looks::is_secret(value, 6) && !looks::is_identifier(value)))
    })
}
