use super::*;

pub fn plain() -> Redactor {
    Redactor::new(&[], []).unwrap()
}

fn with_env(pairs: &[(&str, &str)]) -> Redactor {
    Redactor::new(&[], pairs.iter().map(|&(name, value)| (name.to_owned(), value.to_owned()))).unwrap()
}

fn with_patterns(patterns: &[&str]) -> Redactor {
    Redactor::new(&patterns.iter().map(|&pattern| pattern.to_owned()).collect::<Vec<_>>(), []).unwrap()
}

fn noise(length: usize) -> String {
    "q7Zx3Kd9Wm2Rt5Yb8Nc4".chars().cycle().take(length).collect()
}

fn pem(edge: &str, kind: &str) -> String {
    format!("-----{edge} {kind}PRIVATE KEY-----")
}

/// Secrets that are known by their shape alone.
pub fn tokens() -> Vec<String> {
    let prefixed = [
        ("ghp_", 36),
        ("ghs_", 36),
        ("github_pat_11A_", 70),
        ("sk-", 48),
        ("sk-proj-a_b-", 90),
        ("sk-ant-api03-", 95),
        ("npm_", 36),
        ("xoxb-1234-5678-", 24),
        ("AIza", 35),
        ("ya29.a0", 80),
        ("sk_live_", 24),
        ("whsec_", 32),
        ("glpat-", 20),
        ("glrtr-", 20),
        ("glagent-", 50),
        ("hf_", 34),
        ("pypi-AgE", 90),
        ("abc8Q~", 34),
        ("gsk_", 52),
        ("dckr_pat_", 27),
    ];
    let mut tokens: Vec<_> =
        prefixed.iter().map(|&(prefix, length)| prefix.to_owned() + &noise(length)).collect();
    tokens.extend([
        format!("AKIA{}", noise(16).to_uppercase()),
        format!("{}JQQJ99{}", noise(52), noise(26)),
        format!("SG.{}.{}", noise(22), noise(43)),
        format!("eyJ{}.eyJ{}.{}", noise(30), noise(50), noise(43)),
        format!("ghs_15368_eyJ{}.eyJ{}.{}-_a", noise(30), noise(400), noise(83)),
        format!("ghs_15368_{}.{}.{}", noise(33), noise(400), noise(86)),
        format!("{}\n{}\n{}", pem("BEGIN", "RSA "), noise(64), pem("END", "RSA ")),
        format!("{}\\n{}\\n{}", pem("BEGIN", ""), noise(64), pem("END", "")),
    ]);
    tokens
}

/// Places that make a secret of whatever stands at `§`.
pub const PLACES: &[&str] = &[
    "DB_PASSWORD=§",
    "export GITHUB_TOKEN=\"§\" && make",
    "PGPASSWORD=§ psql",
    "SECRET_KEY_BASE=§",
    "API_KEY_2='§'",
    "aws_secret_access_key = §",
    "password: §",
    "x-api-key: §\r\nHost: a",
    "password\t=\t§",
    r#"{"apiKey":"§","n":1}"#,
    r#"{ "client_secret" : "§" }"#,
    r#"{\"token\":\"§\"}"#,
    r#"{\\\"token\\\":\\\"§\\\"}"#,
    "{'password': '§'}",
    "'secret' => '§',",
    "token := \"§\"",
    "env[\"API_KEY\"] = \"§\"",
    "const apiKey: string = '§';",
    "login --password § --verbose",
    "gh --token=§ pr list",
    "run --api-key \"§\"",
    "<password>§</password>",
    "Authorization: Bearer §",
    "curl -H 'authorization: Basic §' x",
    "Proxy-Authorization: §",
    "postgres://app:§@db:5432/x",
    "redis://:§@cache",
    "https://x.test/?access_token=§&page=2",
    "Server=a;Pwd=§;Database=b",
    "AccountName=a;AccountKey=§;EndpointSuffix=b",
    "//registry.test/:_authToken=§",
    "curl -s -u me:§ x",
    r"A=1\nDB_PASS=§\nB=2",
    "(password=§)",
    "secret = b\"§\"",
    "password = '''§'''",
    "token: Secret = \"§\"",
    "auth: { user: 'a', pass: '§' }",
];

pub const ORDINARY: &[&str] = &[
    "const token = getToken();",
    "password: string;",
    "password: string",
    "token: Option<String>,",
    "fn login(password: &str)",
    "secret: Uint8Array",
    "const apiKey = process.env.API_KEY;",
    "token = await fetchToken()",
    "login(user=user, password=password)",
    "this.token = token;",
    "self.password = password",
    "if (token === 'x' || password == other) {",
    "Token::Ident(name)",
    "tokens.map(token => token.text)",
    "log(\"token: \", token)",
    "url = \"?token=\" + token + \"&a\"",
    "credentials: 'include'",
    "Authorization: `Bearer ${token}`",
    "Authorization: Bearer $TOKEN",
    "Authorization: Bearer <token>",
    "GITHUB_TOKEN: ${{ secrets.GITHUB_TOKEN }}",
    "id-token: write",
    "API_KEY=",
    "API_KEY=\nPORT=3000",
    "task-runner",
    "task-4c46b546-d98c-460a-9c55-8dfdde07cfd9",
    "disk-UsageMonitorForLargeVolumes",
    "sk-learn-pipeline-with-many-steps",
    "npm_config_user_agent",
    "highs_and_lows_of_every_quarter_by_region.report.csv",
    "commit 3f786850e387550fdab836ed7e6dc881de23001b",
    "key: 3f786850e387550fdab836ed7e6dc881de23001b",
    "max_tokens=4096",
    r#"{"inputTokens":9043,"tokenType":"input","key":"name"}"#,
    "token: 512",
    "PWD=/home/dev/app",
    "--- PASS: TestLogin2Users (0.00s)",
    "pass=12 fail=0",
    "bypass=always",
    "https://example.test:8080/a@b",
    "ssh://git@example.test/a.git",
    "postgres://app:${PASSWORD}@db",
    "The secret: keep it simple.",
    "Unexpected token: '}'",
    "use the --token flag",
    "--password-stdin --quiet",
    "Bearer authentication/authorization",
    "author: Ada",
    "-----BEGIN CERTIFICATE-----",
    "Password:",
    "docker run -u 1000:1000 curl",
    "naïve 密码 🙂",
    "password: {",
    "def login(user, password=None):",
    "check(token: string): boolean;",
    "fn read(token: &mut Token)",
    "cookie: *const Jar,",
    "[Authorization]: https://example.test/docs",
    "const key = items[0].id;",
];

#[test]
fn vendors_tokens_are_masked_whole() {
    let redactor = plain();
    for token in tokens() {
        for (before, after) in [("", ""), ("use ", "."), ("a\\n", "\\n"), ("\x1b[32m", "\x1b[0m"), ("é", "é")]
        {
            let masked = redactor.redact(&format!("{before}{token}{after}")).into_owned();
            // A token with no prefix takes the letters before it along.
            assert!(masked.ends_with(&format!("{MASK}{after}")), "{masked}");
            assert!(before.starts_with(&masked[..masked.len() - MASK.len() - after.len()]), "{masked}");
        }
    }
}

#[test]
fn a_value_in_a_secret_place_is_masked_and_its_surroundings_stay() {
    let redactor = plain();
    let wrong: Vec<_> = PLACES
        .iter()
        .flat_map(|place| {
            ["hunter2", "p4$$w0rd!é", &noise(300)].map(|secret| (place, place.replace('§', secret)))
        })
        .map(|(place, text)| (place, redactor.redact(&text).into_owned()))
        .filter(|(place, masked)| *masked != place.replace('§', MASK))
        .collect();
    assert!(wrong.is_empty(), "{wrong:#?}");
}

#[test]
fn a_value_is_masked_to_its_real_end() {
    let redactor = plain();
    for (text, masked) in [
        (r#""password":"a \"b\" c\\","n":1"#, r#""password":"§","n":1"#),
        (r#"\"password\":\"a\\\"b\",\"n\":1"#, r#"\"password\":\"§\",\"n\":1"#),
        ("password=\"cut short\nnext", "password=\"§\nnext"),
        ("password: swordfish\nuser: a", "password: §\nuser: a"),
        ("PASSWORD=a&b;c'd next", "PASSWORD=§ next"),
        ("token=abc1|password: hunter2 next", "token=§: § next"),
        ("login --password my.pass", "login --password §"),
        ("password: aB<x9$k", "password: §"),
        ("mysql://root:p@ss:w@db/x", "mysql://root:§@db/x"),
        ("Cookie: a=1; b=\"two\"; c=3\nHost: x", "Cookie: §\nHost: x"),
        ("curl -H \"Cookie: a=1; b=2\" x", "curl -H \"Cookie: §\" x"),
        ("Authorization: Digest username=\"a\", response=\"b\"\nHost: x", "Authorization: §\nHost: x"),
    ] {
        assert_eq!(redactor.redact(text), masked.replace('§', MASK));
    }
}

#[test]
fn a_doubtful_place_is_masked_only_if_its_value_looks_random() {
    let redactor = plain();
    for place in ["MAPS_KEY=§", "?sv=1&sig=§&se=2", "sent Bearer §.", "https://§@example.test"] {
        assert_eq!(redactor.redact(&place.replace('§', &noise(32))), place.replace('§', MASK));
        let ordinary = place.replace('§', "a-long-and-ordinary-name");
        assert_eq!(redactor.redact(&ordinary), ordinary);
    }
}

#[test]
fn an_anchor_is_found_at_every_offset_and_distance_from_the_end() {
    let anchors =
        Anchors::new([("key".to_owned(), Rule::Name), ("ghp_".to_owned(), Rule::Known)].into_iter());
    for (before, after) in (0..40).flat_map(|before| (0..20).map(move |after| (before, after))) {
        for anchor in ["key", "KeY", "ghp_"] {
            let text =
                format!("{}{anchor}{}", "é".repeat(before / 2) + &"k".repeat(before % 2), " ".repeat(after));
            let find = |from| anchors.find(text.as_bytes(), from, |_, _| true);
            assert_eq!(
                [find(0), find(before), find(before + 1)],
                [Some(before), Some(before), None],
                "{text}"
            );
        }
    }
}

#[test]
fn an_unterminated_private_key_is_masked_to_the_end() {
    let text = format!("KEY_FILE:\n{}\n{}\nmore", pem("BEGIN", "OPENSSH "), noise(70));
    assert_eq!(plain().redact(&text), format!("KEY_FILE:\n{MASK}"));
}

#[test]
fn a_secret_that_starts_inside_another_is_masked_to_its_own_end() {
    let text = format!("SECRET={}\n{}\n{} ok", pem("BEGIN", "EC "), noise(64), pem("END", "EC "));
    assert_eq!(plain().redact(&text), format!("SECRET={MASK} ok"));
}

#[test]
fn ordinary_text_and_code_are_not_even_copied() {
    let redactor = plain();
    let changed: Vec<_> = ORDINARY
        .iter()
        .map(|text| redactor.redact(text))
        .filter(|text| matches!(text, Cow::Owned(_)))
        .collect();
    assert!(changed.is_empty(), "{changed:#?}");
}

#[test]
fn ids_times_and_words_that_only_hold_a_keyword_are_not_suspects() {
    let line = r#"{"id":"4c46b546-d98c-460a-9c55-8dfdde07cfd9","timestamp":"2026-01-05T05:55:34.066Z",
        "author":"the task-runner passes https://example.test/keyboards/@all"}"#;
    assert_eq!(plain().next_suspect(line, 0), None);
    assert_eq!(plain().next_suspect(line, line.len() + 1), None);
}

#[test]
fn secret_keys_are_told_from_their_lookalikes() {
    let hides_a_word = |key| Guard::of(key).is_some_and(|guard| guard.hides("word"));
    let secret = "apiKey api_key X-Api-Key password Authorization client_secret clientSecret GITHUB_TOKEN token \
        cookie Set-Cookie accessToken privateKey AWS_SECRET_ACCESS_KEY credentials passphrase DB_PASS auth \
        AZURE_DEVOPS_PAT password2 developerToken";
    for key in secret.split(' ') {
        assert!(hides_a_word(key), "{key}");
    }
    let ordinary = "inputTokens tokenLimit tokenType tokenDetails tokenAccountingBasis author key keys sessionId \
        approvalKey locationKey bypass allowBypass pre_first_token timeToFirstToken nextPageToken ghAuth \
        publicKey PWD pass value database signature é ";
    for key in ordinary.split(' ') {
        assert!(!hides_a_word(key), "{key}");
    }
}

#[test]
fn secret_environment_values_are_masked_anywhere_even_escaped() {
    let (random, slashed) = (noise(24), format!("/{}", noise(39).to_lowercase()));
    let redactor = with_env(&[
        ("DB_PASSWORD", "open \"sesame\"\n"),
        ("GITHUB_TOKEN_RELEASES", &random),
        ("AWS_SECRET_ACCESS_KEY", &slashed),
    ]);
    for secret in ["open \"sesame\"", r#"open \"sesame\""#, &random, &slashed] {
        let text = format!("a{secret}b");
        assert_eq!(redactor.redact(&text), format!("a{MASK}b"));
        assert_eq!(redactor.next_suspect(&text, 0), Some(1));
    }
}

#[test]
fn short_trivial_and_path_values_of_the_environment_survive() {
    let env = [
        ("PWD", "/home/dev/app"),
        ("OLDPWD", "C:\\Users\\dev"),
        ("SSH_AUTH_SOCK", "/tmp/ssh-a1B2c3/agent.77"),
        ("GOOGLE_APPLICATION_CREDENTIALS", "/etc/app/account.json"),
        ("API_TOKEN", "abc"),
        ("DB_PASSWORD", "postgres"),
        ("MAX_TOKENS", "100000000"),
        ("GIT_AUTHOR_NAME", "A long name"),
        ("TOKEN_URL", "https://example.test/token"),
    ];
    let redactor = with_env(&env);
    for (_, value) in env {
        assert_eq!(redactor.redact(value), value);
    }
}

#[test]
fn hundreds_of_environment_secrets_are_all_found() {
    let values: Vec<_> = (0..900).map(|index| format!("{index:03}-{}", noise(12))).collect();
    let redactor =
        Redactor::new(&[], values.iter().map(|value| ("A_TOKEN".to_owned(), value.clone()))).unwrap();
    for value in &values {
        assert_eq!(redactor.redact(value), MASK);
    }
}

#[test]
fn a_users_pattern_masks_its_matches_but_never_a_mask() {
    let redactor = with_patterns(&[r"(?i)acme-\d+", "red", "z*"]);
    assert_eq!(redactor.redact("ACME-12 is red"), format!("{MASK} is {MASK}"));
    assert_eq!(redactor.redact(MASK), MASK);
    assert_eq!(redactor.next_suspect("abc", 1), Some(1));
    assert_eq!(redactor.next_suspect("abc", 3), None);
}

#[test]
fn text_that_never_settles_is_masked_whole() {
    assert_eq!(with_patterns(&[r"^a|\]a"]).redact(&format!("{} b", "a".repeat(50))), MASK);
}

#[test]
fn a_bad_pattern_is_refused_with_its_cause() {
    assert!(check_pattern("(?=a)").unwrap_err().contains("look-around"));
    assert!(check_pattern("(a").unwrap_err().ends_with("unclosed group"));
    assert!(check_pattern("").unwrap_err().contains("empty"));
    assert!(Redactor::new(&["[".to_owned()], []).is_err());
    assert_eq!(check_pattern(r"acme-\d+"), Ok(()));
}

#[test]
fn a_plain_word_is_masked_where_windows_sets_or_lists_a_secret() {
    for form in [
        "Connect-Thing -Password § -Force",
        "Invoke-Thing -ApiKey §",
        "Connect-Thing -Password:§",
        "setx /M DB_PASSWORD §",
        "[Environment]::SetEnvironmentVariable('API_KEY', '§', 'User')",
        "convertto-securestring § -AsPlainText",
        "Set-Item Env:DB_PASSWORD §",
        "Name                           Value\n----                           -----\nAPI_KEY                        §\n",
    ] {
        assert_eq!(plain().redact(&form.replace('§', "correcthorse")), form.replace('§', MASK));
    }
}
