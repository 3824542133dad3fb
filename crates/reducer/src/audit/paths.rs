//! Tells when two tool calls read the same file.

use observe_model::record::Workspace;

/// The file that a command does nothing but print, perhaps after a change of folder.
pub fn printed_file(command: &str) -> Option<String> {
    let (folder, command) = match command.split_once("&&") {
        Some((first, rest)) => (Some(only_argument(first, &["cd"])?), rest),
        None => (None, command),
    };
    let command = command.split_once(" 2>").map_or(command, |(command, _)| command);
    let file = only_argument(command, &["cat", "type", "Get-Content"])?;
    Some(folder.map_or_else(|| file.into(), |folder| joined(folder, file)))
}

fn only_argument<'a>(command: &'a str, programs: &[&str]) -> Option<&'a str> {
    let (program, argument) = command.trim().split_once(' ')?;
    let argument = argument.trim_matches(['"', '\'']);
    (programs.contains(&program) && !argument.contains([' ', '|', ';', '&', '>', '<', '*']))
        .then_some(argument)
}

fn joined(folder: &str, path: &str) -> String {
    let is_absolute = path.starts_with(['/', '\\', '~']) || path.get(1..2) == Some(":");
    let path = if is_absolute { path.into() } else { format!("{folder}/{path}") };
    path.replace('\\', "/").replace("/./", "/")
}

/// The same in each checkout of a repository, and from each of its folders.
pub fn within_repository(path: &str, workspace: Option<&Workspace>) -> String {
    let Some((workspace, cwd)) = workspace.and_then(|workspace| Some((workspace, workspace.cwd.as_ref()?)))
    else {
        return path.trim_start_matches("./").into();
    };
    let cwd = joined(cwd, "");
    // Logs don't say where the checkout begins, but its folder is mostly named after the repository.
    let name = workspace.repository.as_deref().and_then(|repository| repository.rsplit('/').next());
    let root = name.and_then(|name| cwd.rfind(&format!("/{name}/")).map(|at| &cwd[..at + name.len() + 2]));
    let path = joined(cwd.trim_end_matches('/'), path);
    path.strip_prefix(root.unwrap_or(&cwd)).unwrap_or(&path).into()
}
