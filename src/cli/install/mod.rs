//! `squad-observe install` and `uninstall`
//!
//! Both first work out every change in memory, so that a dry run can report it and a refusal changes nothing. The
//! files are then written in an order that never leaves the settings pointing at something that is missing.

mod package;
mod receipt;
mod settings_file;

use std::fs;
use std::path::{Path, PathBuf};

use observe_render::Line;
use observe_sources::copilot::cli::{self, EXTENSIONS_FLAG, STATUS_LINE};
use observe_store::files::{failed, remove_if_present, write_whole};
use serde_json::{Value, json};

pub use self::package::Program;
use self::package::{Outdated, extension_source, is_status_command, runs_copy, status_command};
use self::receipt::{Former, Receipt, Texts};
use self::settings_file::SettingsFile;
use super::Outcome;
use super::context::Context;

const COMMAND: [&str; 2] = [STATUS_LINE, "command"];
/// The CLI runs a status line only as its own figures change, and a member's state changes more often.
const REFRESH_SECONDS: u32 = 5;

/// Add a status line and an extension with budgets to the Copilot CLI
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  squad-observe install                      Both. Run it again to upgrade them
  squad-observe install --dry-run            What would change
  squad-observe install --only statusline    Without turning on the CLI's experimental extensions")]
pub struct InstallArgs {
    #[command(flatten)]
    choice: Choice,
}

/// Take the status line and the extension out of the Copilot CLI again
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  squad-observe uninstall                    Both. Logs are kept
  squad-observe uninstall --only extension")]
pub struct UninstallArgs {
    #[command(flatten)]
    choice: Choice,
}

#[derive(clap::Args)]
struct Choice {
    /// Leave the other part as it is
    #[arg(long, value_name = "PART")]
    only: Option<Part>,
    /// Say what would change, and change nothing
    #[arg(long)]
    dry_run: bool,
}

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
enum Part {
    Statusline,
    Extension,
}

impl Choice {
    fn has(&self, part: Part) -> bool {
        self.only.is_none_or(|only| only == part)
    }
}

/// The CLI's folder as it stands, with the changes that have been worked out so far.
struct Setup {
    home: PathBuf,
    copy: PathBuf,
    extension: PathBuf,
    settings: SettingsFile,
    receipt: Receipt,
    /// Each is a phrase such as `add the extension`.
    changes: Vec<String>,
}

pub fn install(InstallArgs { choice }: &InstallArgs, context: &Context) -> Outcome {
    let mut setup = Setup::read(context)?;
    let outdated = Outdated::find(&context.program, &setup.copy)?;
    if !outdated.is_empty() {
        setup.changes.push(format!(
            "Copy squad-observe {} to {}",
            env!("CARGO_PKG_VERSION"),
            setup.shown(&setup.copy)
        ));
    }
    if choice.has(Part::Statusline) {
        setup.set_status_line(&status_command(&context.program, &setup.copy))?;
    }
    let source = extension_source(&setup.copy);
    let is_outdated = |path| !fs::read_to_string(path).is_ok_and(|text| text == source);
    let adds_extension = choice.has(Part::Extension) && is_outdated(&setup.extension);
    if adds_extension {
        setup.changes.push(format!("Add the extension {}", setup.shown(&setup.extension)));
    }
    if choice.has(Part::Extension) {
        setup.turn_extensions_on()?;
    }
    let text = setup.settings_text()?;
    if !choice.dry_run {
        outdated.write()?;
        setup.receipt.write(&setup.receipt_path())?;
        setup.write_settings(text.as_deref())?;
        if adds_extension {
            write_whole(&setup.extension, source.as_bytes())?;
        }
    }
    let next = if choice.has(Part::Extension) {
        r#"Start `copilot` again, and try /cost. To stop a member at $5, put this in .squad/config.json:
  { "observe": { "budget": { "perSubagentUsd": 5, "action": "abort" } } }"#
    } else {
        "Start `copilot` again to see it."
    };
    setup.report(choice, "it is installed already", next, context)
}

pub fn uninstall(UninstallArgs { choice }: &UninstallArgs, context: &Context) -> Outcome {
    let mut setup = Setup::read(context)?;
    if choice.has(Part::Statusline) {
        setup.restore_status_line();
    }
    let removes_extension = choice.has(Part::Extension) && setup.extension.exists();
    if removes_extension {
        setup.changes.push(format!("Remove the extension {}", setup.shown(&setup.extension)));
    }
    if choice.has(Part::Extension) {
        setup.restore_extensions_flag();
    }
    // A status line of the user's own making may run the copy too.
    let is_run = setup.command().is_some_and(|command| runs_copy(&command, &setup.copy));
    let is_needed =
        is_run || setup.receipt.status_line.is_some() || (setup.extension.exists() && !removes_extension);
    let removes_copy = setup.copy.exists() && !is_needed;
    if removes_copy {
        setup.changes.push(format!("Remove the copy in {}", setup.shown(&setup.copy)));
    }
    let (text, ours) = (setup.settings_text()?, cli::our_folder(&setup.home));
    if !choice.dry_run {
        setup.write_settings(text.as_deref())?;
        setup.receipt.write(&setup.receipt_path())?;
        if removes_extension {
            remove_if_present(&setup.extension)?;
        }
        if removes_copy {
            fs::remove_dir_all(&setup.copy).map_err(failed("remove", &setup.copy))?;
        }
        // This fails for a folder that still holds something, which is then meant to stay.
        for folder in setup.extension.ancestors().skip(1).take(2).chain([&*ours]) {
            let _ = fs::remove_dir(folder);
        }
    }
    let logs = ours.join("logs");
    let kept =
        if logs.is_dir() { format!("The logs in {} are kept.", logs.display()) } else { String::new() };
    setup.report(choice, "it is not installed", &kept, context)
}

impl Setup {
    fn read(context: &Context) -> Outcome<Self> {
        let home = cli::home(&context.settings.host)?;
        let mut setup = Self {
            copy: cli::our_folder(&home).join("package"),
            extension: cli::extension_file(&home),
            settings: SettingsFile::read(home.join(cli::SETTINGS))?,
            receipt: Receipt::default(),
            changes: Vec::new(),
            home,
        };
        setup.receipt = Receipt::read(&setup.receipt_path())?;
        if setup.receipt.is_empty() {
            setup.receipt.texts =
                Some(Texts { before: setup.settings.found.clone(), after: setup.settings.found.clone() });
        }
        setup.receipt.texts.take_if(|texts| texts.after != setup.settings.found);
        Ok(setup)
    }

    fn receipt_path(&self) -> PathBuf {
        self.copy.with_file_name("installed.json")
    }

    fn shown(&self, path: &Path) -> String {
        path.strip_prefix(&self.home).unwrap_or(path).display().to_string()
    }

    fn command(&self) -> Option<String> {
        Some(self.settings.get(&COMMAND)?.as_str()?.into())
    }

    /// Of a status line that is there, only the command changes.
    fn set_status_line(&mut self, ours: &str) -> Outcome {
        self.settings.check_is_object(STATUS_LINE)?;
        let (found, command) = (self.settings.get(&[STATUS_LINE]), self.command());
        let is_ours = command.as_deref().is_some_and(is_status_command);
        // The user may have made ours a part of their own.
        let includes_ours =
            |command: &str| command.contains("squad-observe") && command.contains(" statusline");
        if command.as_deref().is_some_and(|command| command == ours || (!is_ours && includes_ours(command))) {
            return Ok(());
        }
        if found.as_ref().is_some_and(Value::is_object) {
            self.settings.set(&COMMAND, Some(ours.into()));
        } else {
            let value = json!({ "type": "command", "command": ours, "refreshInterval": REFRESH_SECONDS });
            self.settings.set(&[STATUS_LINE], Some(value));
        }
        if !is_ours || self.receipt.status_line.is_none() {
            self.receipt.status_line = Some(Former { value: found });
            self.receipt.also_run = command.filter(|command| !is_ours && !command.trim().is_empty());
        }
        let kept = if self.receipt.also_run.is_some() { ". Yours is kept, and shown above ours" } else { "" };
        self.changes.push(format!("Set `{STATUS_LINE}` in {}{kept}", cli::SETTINGS));
        Ok(())
    }

    /// One that the user has set since is left alone.
    fn restore_status_line(&mut self) {
        let former = self.receipt.status_line.take().and_then(|former| former.value);
        self.receipt.also_run = None;
        if self.command().is_some_and(|command| is_status_command(&command)) {
            let verb = if former.is_some() { "Put back your" } else { "Remove" };
            self.restore(COMMAND, former, true);
            self.changes.push(format!("{verb} `{STATUS_LINE}` in {}", cli::SETTINGS));
        }
    }

    fn turn_extensions_on(&mut self) -> Outcome {
        self.settings.check_is_object(EXTENSIONS_FLAG[0])?;
        if self.settings.get(&EXTENSIONS_FLAG) != Some(true.into()) {
            self.receipt.extensions_flag = Some(Former { value: self.settings.get(&EXTENSIONS_FLAG[..1]) });
            self.settings.set(&EXTENSIONS_FLAG, Some(true.into()));
            let (flag, file) = (EXTENSIONS_FLAG.join("."), cli::SETTINGS);
            self.changes.push(format!("Turn on extensions, which are experimental: `{flag}` in {file}"));
        }
        Ok(())
    }

    fn restore_extensions_flag(&mut self) {
        if let Some(Former { value }) = self.receipt.extensions_flag.take()
            && let Some(Value::Object(flags)) = self.settings.get(&EXTENSIONS_FLAG[..1])
            && flags.get(EXTENSIONS_FLAG[1]) == Some(&true.into())
        {
            self.restore(EXTENSIONS_FLAG, value, flags.len() == 1);
            self.changes.push(format!("Turn extensions off again in {}", cli::SETTINGS));
        }
    }

    /// Puts back one key of a top-level object. If we made that object and it `is_all_ours`, it goes as a whole.
    fn restore(&self, keys: [&str; 2], former: Option<Value>, is_all_ours: bool) {
        match former {
            Some(Value::Object(mut former)) => self.settings.set(&keys, former.remove(keys[1])),
            former if is_all_ours => self.settings.set(&keys[..1], former),
            _ => self.settings.set(&keys, None),
        }
    }

    /// The settings' new text, which is also noted in the receipt. `None` if there is to be no such file.
    fn settings_text(&mut self) -> Outcome<Option<String>> {
        let (text, is_undone) = (self.settings.text(), self.receipt.is_empty());
        let text = match &mut self.receipt.texts {
            Some(texts) if is_undone && texts.before != texts.after => texts.before.clone(),
            Some(texts) => {
                texts.after.clone_from(&text);
                text
            }
            None => text,
        };
        if text != self.settings.found {
            self.settings.check_is_writable()?;
        }
        Ok(text)
    }

    fn write_settings(&self, text: Option<&str>) -> Outcome {
        if text != self.settings.found.as_deref() {
            settings_file::write(&self.settings.path, text)?;
        }
        Ok(())
    }

    fn report(&self, choice: &Choice, why_nothing: &str, next: &str, context: &Context) -> Outcome {
        let home = self.home.display();
        if self.changes.is_empty() {
            return context
                .write_lines(&[Line::plain(format!("Nothing to change in {home}: {why_nothing}."))]);
        }
        let title =
            if choice.dry_run { format!("Would change in {home}:") } else { format!("Changed in {home}:") };
        let changes = self.changes.iter().map(|change| format!("  - {change}"));
        let next = next.lines().filter(|_| !choice.dry_run).map(Into::into);
        let lines: Vec<_> = [title].into_iter().chain(changes).chain(next).map(Line::plain).collect();
        context.write_lines(&lines)
    }
}
