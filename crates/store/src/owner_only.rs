//! Windows' counterpart of the modes 0600 and 0700: an access list that names only the user and the system.

use std::os::windows::ffi::OsStrExt;
use std::os::windows::io::{AsRawHandle, FromRawHandle, OwnedHandle};
use std::path::Path;
use std::ptr::null_mut;
use std::sync::LazyLock;

use windows_sys::Win32::Foundation::LocalFree;
use windows_sys::Win32::Security::Authorization::{
    ConvertSidToStringSidW, ConvertStringSecurityDescriptorToSecurityDescriptorW, SDDL_REVISION_1,
};
use windows_sys::Win32::Security::{
    DACL_SECURITY_INFORMATION, GetTokenInformation, PROTECTED_DACL_SECURITY_INFORMATION, SetFileSecurityW,
    TOKEN_QUERY, TOKEN_USER, TokenUser,
};
use windows_sys::Win32::System::Threading::{GetCurrentProcess, OpenProcessToken};

/// The text of a security identifier has at most 184 units, and a zero after them.
const MAX_SID_UNITS: usize = 256;

/// Call it while the file or folder is still empty. A file system without access lists, such as FAT, is left as it is.
pub fn restrict(path: &Path) {
    // The user is named, since the owner of an elevated process's files is the group of administrators.
    static USER: LazyLock<Option<String>> = LazyLock::new(user_sid);
    // The canonical form has no limit on its length.
    let (Some(user), Ok(path)) = (&*USER, path.canonicalize()) else { return };
    let passed_on = if path.is_dir() { "OICI" } else { "" };
    let rules = format!("D:P(A;{passed_on};FA;;;{user})(A;{passed_on};FA;;;SY)\0");
    let rules: Vec<u16> = rules.encode_utf16().collect();
    let name: Vec<u16> = path.as_os_str().encode_wide().chain([0]).collect();
    let mut descriptor = null_mut();
    // SAFETY: both strings end with a zero, and the descriptor is used only if it was made, and is then freed.
    unsafe {
        if ConvertStringSecurityDescriptorToSecurityDescriptorW(
            rules.as_ptr(),
            SDDL_REVISION_1,
            &raw mut descriptor,
            null_mut(),
        ) != 0
        {
            SetFileSecurityW(
                name.as_ptr(),
                DACL_SECURITY_INFORMATION | PROTECTED_DACL_SECURITY_INFORMATION,
                descriptor,
            );
            LocalFree(descriptor);
        }
    }
}

/// Such as `S-1-5-21-…`.
fn user_sid() -> Option<String> {
    // A `TOKEN_USER` and the longest id take 84 bytes, and words give the alignment that it needs.
    let (mut token, mut user, mut length, mut text) = (null_mut(), [0_u64; 16], 0, null_mut());
    // SAFETY: each call gets room of the size that it is told, and its result is read only if it succeeded. The text
    // ends with a zero, and is freed after it has been copied.
    unsafe {
        (OpenProcessToken(GetCurrentProcess(), TOKEN_QUERY, &raw mut token) != 0).then_some(())?;
        let (token, size) = (OwnedHandle::from_raw_handle(token), size_of_val(&user) as u32);
        (GetTokenInformation(
            token.as_raw_handle(),
            TokenUser,
            user.as_mut_ptr().cast(),
            size,
            &raw mut length,
        ) != 0)
            .then_some(())?;
        (ConvertSidToStringSidW((*user.as_ptr().cast::<TOKEN_USER>()).User.Sid, &raw mut text) != 0)
            .then_some(())?;
        let units = (0..MAX_SID_UNITS).map(|index| *text.add(index));
        let units: Vec<u16> = units.take_while(|&unit| unit != 0).collect();
        LocalFree(text.cast());
        String::from_utf16(&units).ok()
    }
}

#[cfg(test)]
mod tests {
    use std::ptr::slice_from_raw_parts;

    use windows_sys::Win32::Security::Authorization::ConvertSecurityDescriptorToStringSecurityDescriptorW;
    use windows_sys::Win32::Security::GetFileSecurityW;

    use super::*;

    /// The file's access list, as text.
    fn rules(path: &Path) -> String {
        let name: Vec<u16> = path.as_os_str().encode_wide().chain([0]).collect();
        let (mut words, mut length, mut text) = ([0_u64; 128], 0, null_mut());
        let (descriptor, part) = (words.as_mut_ptr().cast(), DACL_SECURITY_INFORMATION);
        // SAFETY: the descriptor has the room that is stated, and the text has the length that is returned.
        unsafe {
            assert_ne!(GetFileSecurityW(name.as_ptr(), part, descriptor, 1024, &raw mut length), 0);
            let convert = ConvertSecurityDescriptorToStringSecurityDescriptorW;
            assert_ne!(convert(descriptor, SDDL_REVISION_1, part, &raw mut text, &raw mut length), 0);
            String::from_utf16_lossy(&*slice_from_raw_parts(text, length as usize))
        }
    }

    #[test]
    fn a_new_file_is_open_to_its_user_and_the_system_alone() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("log");
        crate::files::write_whole(&path, b"text").unwrap();
        let rules = rules(&path);
        let named: Vec<_> =
            rules.split_terminator(')').filter_map(|rule| Some(rule.rsplit_once(';')?.1)).collect();
        // The built-in administrator's id is written as `LA`.
        let allowed = [&user_sid().unwrap(), "LA", "SY"];
        assert!(named.len() == 2 && named.iter().all(|name| allowed.contains(name)), "{rules}");
    }
}
