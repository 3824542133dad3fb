//! Whether a runtime has a session open. It marks one with `sessions/<pid>.json`, which a kill leaves behind.

use std::fs::{self, File};
use std::io::{Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use super::rows::time_of;
use super::{entries, home_of, stem};
use crate::Presence;
use crate::claude::message::Message;
use crate::claude::types::Kind;
use crate::disk::{is_alive, text};
use crate::fields::Fields;

/// The longest that the runtime lets a command or a model call take, and so the longest silence within a turn.
const LONGEST_STEP: Duration = Duration::from_mins(10);
const TAIL_BYTES: u64 = 1 << 20;

pub fn of(log: &Path) -> Presence {
    let (Some(home), Some(id)) = (home_of(log), stem(log)) else { return Presence::Unmarked };
    let of_mark = |mark: PathBuf| {
        let is_mark = mark.extension().is_some_and(|extension| extension == "json") && mark.is_file();
        let text = is_mark.then(|| fs::read_to_string(&mark).ok())??;
        let about = Fields::parse(text.trim_start(), None);
        about.is("sessionId", id).then(|| of_process(&about))?
    };
    // Older versions make no mark, and the process of one from a container can't be looked up.
    let guess = || if is_in_mid_turn(log) == Some(true) { Presence::Running } else { Presence::Unmarked };
    entries(&home.join("sessions")).filter_map(of_mark).max().unwrap_or_else(guess)
}

/// `None` for a process in another namespace. Only Linux has `/proc`, and elsewhere the id alone decides.
fn of_process(mark: &Fields) -> Option<Presence> {
    let pid = u32::try_from(mark.count("pid")?).ok()?;
    if let (Some(theirs), Ok(ours)) = (mark.string("pidDomain"), fs::read_link("/proc/self/ns/pid"))
        && !theirs.ends_with(ours.to_str()?)
    {
        return None;
    }
    let is_another = mark.string("procStart").zip(start_of(pid)).is_some_and(|(then, now)| then != now);
    Some(if is_alive(pid) && !is_another { Presence::Running } else { Presence::Dead })
}

/// When a process started, in the kernel's ticks. It tells the process from a later one with the same id.
fn start_of(pid: u32) -> Option<String> {
    const FIELDS_AFTER_NAME: usize = 19;
    let status = fs::read_to_string(format!("/proc/{pid}/stat")).ok()?;
    Some(status.rsplit_once(") ")?.1.split(' ').nth(FIELDS_AFTER_NAME)?.into())
}

/// Whether the transcript's latest message is recent, and one that the runtime would go on from by itself.
fn is_in_mid_turn(log: &Path) -> Option<bool> {
    let is_recent = |time: SystemTime| time.elapsed().map_or(true, |age| age < LONGEST_STEP);
    let about =
        fs::metadata(log).ok().filter(|about| about.is_file() && about.modified().is_ok_and(is_recent))?;
    let (mut file, mut tail) = (File::open(log).ok()?, Vec::new());
    file.seek(SeekFrom::Start(about.len().saturating_sub(TAIL_BYTES))).ok()?;
    file.read_to_end(&mut tail).ok()?;
    tail.rsplit(|&byte| byte == b'\n').filter_map(text).find_map(|line| {
        let row = Message::parse(Kind::Assistant, line, None);
        let goes_on = match &*row.data.string("type")? {
            "cost-state" => return Some(false),
            "user" => row.is_prompt() || row.blocks("tool_result").next().is_some(),
            "assistant" => row.raw_text().is_none() || row.inner.is("stop_reason", "tool_use"),
            _ => return None,
        };
        Some(goes_on && is_recent(UNIX_EPOCH + Duration::from_millis(time_of(&row.data)?.try_into().ok()?)))
    })
}
