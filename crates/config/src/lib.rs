//! Works out the settings of an observer or a command, and checks them. It reads a few small files and writes none.
//!
//! [`Options`] are what the host program passes to `createObserver`, and the [`Host`] is its working folder and its
//! variables. The **team's folder** is the `.squad/` that Squad itself would use ([`team`]), and the **config file** is
//! the `config.json` in it ([`mod@file`]). [`Settings`] are what these come to, with the defaults filled in.
//!
//! An option wins over a variable, which wins over the config file. But:
//!
//! - Of two limits on spend, the stricter holds ([`budget`]).
//! - `redact` patterns add up, and so do the `rates` of different models.
//! - The config file arrives with a cloned repository, so it can't choose where data goes, turn on deletion or reduce
//!   privacy.
//!
//! A bad option is an error. A bad variable or key of the file is a **problem**: it stops nothing, and is reported in
//! [`Settings::problems`].
//!
//! Start at [`Settings::resolve`]. [`options`] has the types that check each value, and [`export`] works out where to
//! send a batch.

pub mod budget;
pub mod build;
pub mod export;
pub mod file;
pub mod git;
pub mod options;
pub mod period;
pub mod team;
pub mod units;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde_json::Value;

use self::budget::Budget;
use self::file::File;
pub use self::options::{Capture, Options, Rate, RetentionOptions};
use self::team::Team;

const USERS_FILE: &str = "squad-observe.json";
pub const DEFAULT_SLOW_AFTER_MS: u64 = 30_000;
pub const MAX_SLOW_AFTER_MS: u64 = 24 * 3_600_000;

/// The process's folder and variables as JS sees them. In a worker thread they can differ from the system's.
#[derive(Clone, Debug, Default, serde::Deserialize)]
pub struct Host {
    pub cwd: PathBuf,
    pub env: BTreeMap<String, String>,
}

impl Host {
    /// A variable that is set and not empty. Windows takes its name in any letter case.
    pub fn var(&self, name: &str) -> Option<&str> {
        self.find_var(name, cfg!(windows))
    }

    fn find_var(&self, name: &str, in_any_case: bool) -> Option<&str> {
        let respelled = || self.env.iter().find(|(other, _)| in_any_case && other.eq_ignore_ascii_case(name));
        let (_, value) = self.env.get_key_value(name).or_else(respelled)?;
        Some(value.as_str()).filter(|value| !value.is_empty())
    }

    /// The user's home folder.
    pub fn home(&self) -> Option<PathBuf> {
        self.var(if cfg!(windows) { "USERPROFILE" } else { "HOME" })
            .map(PathBuf::from)
            .or_else(std::env::home_dir)
    }

    /// Our folder among the user's caches. It need not exist.
    pub fn cache_folder(&self) -> Option<PathBuf> {
        let named =
            self.var(if cfg!(windows) { "LOCALAPPDATA" } else { "XDG_CACHE_HOME" }).map(PathBuf::from);
        let usual =
            || Some(self.home()?.join(if cfg!(target_os = "macos") { "Library/Caches" } else { ".cache" }));
        Some(named.filter(|path| path.is_absolute()).or_else(usual)?.join("squad-observe"))
    }
}

#[derive(Clone, Debug)]
pub struct Settings {
    pub host: Host,
    pub team: Team,
    /// Absolute; `None` for the team's own log folder.
    pub dir: Option<PathBuf>,
    pub batch_id: Option<String>,
    pub capture: Capture,
    pub slow_after_ms: u64,
    pub rates: BTreeMap<String, Rate>,
    pub sdk_cost_is_usd: bool,
    /// The options' own prices, below which the config file can't go. Set only if the options have a dollar limit and
    /// the file sets prices, since lower prices would put that limit out of reach.
    pub price_floor: Option<HostPrices>,
    pub redact: Vec<String>,
    /// Kept apart from `redact`, since an invalid pattern here is a warning rather than an error.
    pub redact_from_file: Vec<file::Pattern>,
    pub retention: Option<RetentionOptions>,
    pub build: Option<build::BuildOptions>,
    pub budget: Option<Budget>,
    pub export: Option<export::Plan>,
    /// What is wrong in the environment or the config file, and was ignored.
    pub problems: Vec<String>,
}

/// The prices from the options alone, without the config file's.
#[derive(Clone, Debug)]
pub struct HostPrices {
    pub rates: BTreeMap<String, Rate>,
    pub sdk_cost_is_usd: bool,
}

impl Settings {
    /// For work on a runtime's own sessions, where the user's file in the runtime's folder stands in for the options.
    pub fn for_runtime(home: &Path, host: Host) -> Result<Self, String> {
        let File { mut options, patterns, problems, .. } = file::read_users(&home.join(USERS_FILE));
        options.dir = options.dir.map(|dir| absolute(home, dir).display().to_string());
        let mut settings = Self::resolve(options, host)?;
        settings.redact_from_file.extend(patterns);
        settings.problems.extend(problems);
        Ok(settings)
    }

    pub fn resolve(options: Options, host: Host) -> Result<Self, String> {
        let is_no_path = |text: &str| text.is_empty() || text.contains('\0');
        if options.dir.as_deref().is_some_and(is_no_path) {
            return Err("`dir`: expected the path of a folder".into());
        }
        if let Some(options::Switch::With(build)) = &options.build
            && build.feature_list.as_deref().is_some_and(is_no_path)
        {
            return Err("`build.featureList`: expected the path of a file".into());
        }
        let team = Team::find(&host.cwd);
        let File { options: file, patterns, mut problems, .. } = file::read(team.config_files());
        let env_capture = host.var("SQUAD_OBSERVE_CAPTURE").map(|name| {
            options::parse(Value::from(name)).unwrap_or_else(|problem| {
                // A mistyped value may have asked for privacy, so use the most private mode.
                problems.push(format!("SQUAD_OBSERVE_CAPTURE: {problem}; `metadata` is used"));
                Capture::Metadata
            })
        });
        let host_limits_usd = Budget::resolve(options.budget.clone(), None).is_some_and(|it| it.limits_usd());
        let file_sets_prices = file.rates.is_some() || file.sdk_cost_is_usd.is_some();
        let price_floor = (host_limits_usd && file_sets_prices).then(|| HostPrices {
            rates: options.rates.clone().unwrap_or_default(),
            sdk_cost_is_usd: options.sdk_cost_is_usd.unwrap_or(false),
        });
        let retention = options.retention.or(file.retention);
        Ok(Self {
            dir: options.dir.as_deref().or(host.var("SQUAD_OBSERVE_DIR")).map(|dir| absolute(&host.cwd, dir)),
            batch_id: options.batch_id,
            capture: options.capture.or(env_capture).or(file.capture).unwrap_or_default(),
            slow_after_ms: options
                .slow_after_ms
                .or(file.slow_after_ms)
                .map_or(DEFAULT_SLOW_AFTER_MS, |ms| ms.0),
            rates: file.rates.into_iter().chain(options.rates).flatten().collect(),
            sdk_cost_is_usd: options.sdk_cost_is_usd.or(file.sdk_cost_is_usd).unwrap_or(false),
            redact: options.redact.unwrap_or_default(),
            redact_from_file: patterns,
            retention: retention.map_or(Some(RetentionOptions::default()), options::Switch::into_option),
            budget: Budget::resolve(options.budget, file.budget),
            export: options.export.and_then(|export| export::Plan::resolve(export, &host, &mut problems)),
            build: options.build.and_then(options::Switch::into_option),
            price_floor,
            problems,
            team,
            host,
        })
    }
}

/// `path` as seen from `cwd`, without `.` steps.
pub fn absolute(cwd: &Path, path: impl AsRef<Path>) -> PathBuf {
    cwd.join(path).components().collect()
}

#[cfg(test)]
mod host_tests {
    use super::Host;

    #[test]
    fn a_variable_is_found_in_any_letter_case_where_the_system_ignores_that() {
        let host =
            Host { env: [("squad_observe_capture".into(), "metadata".into())].into(), ..Host::default() };
        let found = [true, false].map(|in_any_case| host.find_var("SQUAD_OBSERVE_CAPTURE", in_any_case));
        assert_eq!(found, [Some("metadata"), None]);
        assert_eq!(host.var("SQUAD_OBSERVE_CAPTURE").is_some(), cfg!(windows));
    }
}
