//! The copy of this package that the CLI runs. The original may be in a cache, as under `npx`, or in a repository.

use std::path::{Path, PathBuf};
use std::sync::LazyLock;
use std::{fs, io};

use observe_store::files::{failed, write_whole};
use regex::Regex;
use serde::Deserialize;

/// The files and folders of the package that are needed to run it.
const PARTS: [&str; 4] = ["package.json", "index.js", "bin", "lib"];

/// What is running this command.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Program {
    pub node: PathBuf,
    package: PathBuf,
    binary: PathBuf,
    /// The name under which the binary is found when it lies in the package itself.
    binary_name: String,
}

/// The files that the copy lacks or has in another version.
pub struct Outdated(Vec<(PathBuf, Vec<u8>)>);

impl Outdated {
    pub fn find(program: &Program, copy: &Path) -> io::Result<Self> {
        let mut outdated = Self(Vec::new());
        outdated.compare(&program.binary, copy.join(&program.binary_name))?;
        PARTS.iter().try_for_each(|part| outdated.compare(&program.package.join(part), copy.join(part)))?;
        Ok(outdated)
    }

    fn compare(&mut self, original: &Path, copy: PathBuf) -> io::Result<()> {
        if original.is_dir() {
            let mut entries = fs::read_dir(original).map_err(failed("read", original))?;
            return entries.try_for_each(|entry| {
                let name = entry?.file_name();
                self.compare(&original.join(&name), copy.join(&name))
            });
        }
        let bytes = fs::read(original).map_err(failed("read", original))?;
        if !fs::read(&copy).is_ok_and(|copied| copied == bytes) {
            self.0.push((copy, bytes));
        }
        Ok(())
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Each file is replaced whole, since a running CLI may have the binary loaded.
    pub fn write(&self) -> io::Result<()> {
        self.0.iter().try_for_each(|(path, bytes)| write_whole(path, bytes))
    }
}

/// The shell command of the status line. It names everything by its absolute path, because it runs in a repository
/// that is not yet trusted, where `PATH` or a version manager could lead to that repository's own files.
pub fn status_command(program: &Program, copy: &Path) -> String {
    format!("{} {} statusline", quoted(&program.node), quoted(&script(copy)))
}

fn script(copy: &Path) -> PathBuf {
    copy.join("bin").join("squad-observe.js")
}

fn quoted(path: &Path) -> String {
    let text = path.display().to_string();
    if cfg!(windows) { format!("\"{text}\"") } else { format!("'{}'", text.replace('\'', r"'\''")) }
}

/// Whether a command runs our status line and nothing else.
pub fn is_status_command(command: &str) -> bool {
    static OURS: LazyLock<Regex> = LazyLock::new(|| {
        let word = r#"(?:'[^']*'|"[^"]*"|\\.|[^\s'"\\;&|()`<>])"#;
        Regex::new(&format!(r"^\s*(?:{word}+ +)+statusline\s*$")).expect("a valid pattern")
    });
    command.contains("squad-observe") && OURS.is_match(command)
}

/// Whether a command of the user's own making needs the copy.
pub fn runs_copy(command: &str, copy: &Path) -> bool {
    command.contains(&*copy.to_string_lossy()) || command.contains(&quoted(&script(copy)))
}

/// The file that the CLI loads. The CLI shows nothing if an extension fails, so this says so itself.
pub fn extension_source(copy: &Path) -> String {
    let main = ["lib", "sources", "copilot", "cli", "extension.js"]
        .iter()
        .fold(copy.to_owned(), |path, part| path.join(part));
    let main = serde_json::Value::from(main.display().to_string());
    format!(
        "\
// Written by `squad-observe install`, and removed by `squad-observe uninstall`.
import {{ createRequire }} from 'node:module'
import {{ joinSession }} from '@github/copilot-sdk/extension'

let extension
try {{
  extension = createRequire(import.meta.url)({main}).load()
}} catch (error) {{
  console.error(error)
  const session = await joinSession()
  await session.log('squad-observe could not load, so no budget holds. Run `npx squad-observe install` again.', {{
    level: 'warning',
  }})
}}
await extension?.join(joinSession)
"
    )
}
