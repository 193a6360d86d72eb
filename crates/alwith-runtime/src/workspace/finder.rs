//! Finds files by a fuzzy name.

use std::cmp::Reverse;
use std::path::{Path, PathBuf};

use alwith_api::{FoundFile, FoundFiles, Reason, ResponseError};
use nucleo_matcher::pattern::{AtomKind, CaseMatching, Normalization, Pattern};
use nucleo_matcher::{Config, Matcher, Utf32Str};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};

use super::folders;
use super::listings::Listings;

const DEFAULT_LIMIT: u64 = 20;
const MAX_LIMIT: u64 = 1000;
const MAX_QUERY: usize = 1024;

const ESCAPED_IN_URI: &AsciiSet =
    &NON_ALPHANUMERIC.remove(b'/').remove(b':').remove(b'-').remove(b'.').remove(b'_').remove(b'~');

pub struct Finder {
    state_dir: PathBuf,
    listings: Listings,
}

impl Finder {
    /// It leaves out `state_dir`, unless a search begins in there.
    pub fn new(state_dir: &Path) -> Self {
        Self { state_dir: state_dir.canonicalize().unwrap_or_else(|_| state_dir.into()), listings: Listings::default() }
    }

    /// Blocks while it looks through the absolute directory `cwd`.
    pub fn find(&self, cwd: &str, query: &str, limit: Option<u64>) -> Result<FoundFiles, ResponseError> {
        if query.len() > MAX_QUERY {
            return Err(ResponseError::refused(Reason::Limit, format!("the query has more than {MAX_QUERY} bytes")));
        }
        folders::read(cwd)?;
        let cwd = folders::plain(Path::new(cwd));
        let listing = self.listings.of(&cwd.canonicalize().unwrap_or_else(|_| cwd.clone()), &self.state_dir)?;
        let best = best(&listing.paths, query, limit.unwrap_or(DEFAULT_LIMIT).min(MAX_LIMIT) as usize);
        let found =
            |path: &str| FoundFile { path: path.into(), uri: uri(&cwd.join(path).to_string_lossy(), cfg!(windows)) };
        Ok(FoundFiles { items: best.into_iter().map(found).collect(), complete: listing.is_complete })
    }
}

/// The best matches. A match within a file's own name counts twice; then the shorter path wins.
fn best<'a>(paths: &'a [Box<str>], query: &str, limit: usize) -> Vec<&'a str> {
    let query = if cfg!(windows) { query.replace('\\', "/") } else { query.to_owned() };
    let query = query.trim().trim_start_matches("./");
    if query.is_empty() {
        return paths.iter().take(limit).map(AsRef::as_ref).collect();
    }
    let pattern = Pattern::new(query, CaseMatching::Ignore, Normalization::Smart, AtomKind::Fuzzy);
    let mut matcher = Matcher::new(Config::DEFAULT.match_paths());
    let mut buffer = Vec::new();
    let mut score = |text: &str| pattern.score(Utf32Str::new(text, &mut buffer), &mut matcher);
    let mut ranked = Vec::new();
    for (at, path) in paths.iter().enumerate() {
        if let Some(of_path) = score(path) {
            let of_name = path.rsplit_once('/').map_or(Some(of_path), |(_, name)| score(name));
            ranked.push((Reverse(of_path + of_name.unwrap_or(0)), path.len(), at));
        }
    }
    if ranked.len() > limit {
        ranked.select_nth_unstable(limit);
        ranked.truncate(limit);
    }
    ranked.sort_unstable();
    ranked.into_iter().map(|(.., at)| &*paths[at]).collect()
}

/// The `file:` address of an absolute path, as RFC 8089 has it.
fn uri(path: &str, is_windows: bool) -> String {
    let escape = |path: &str| utf8_percent_encode(path, ESCAPED_IN_URI).to_string();
    if !is_windows {
        return format!("file://{}", escape(path));
    }
    let path = path.replace('\\', "/");
    let path = path.strip_prefix("//?/").unwrap_or(&path);
    match path.strip_prefix("//").or(path.strip_prefix("UNC/")) {
        Some(host_and_path) => format!("file://{}", escape(host_and_path)),
        None => format!("file:///{}", escape(path)),
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn windows_paths_become_file_addresses() {
        let uri = |path| super::uri(path, true);
        assert_eq!(uri(r"C:\my work\a#1.txt"), "file:///C:/my%20work/a%231.txt");
        assert_eq!(uri(r"\\?\C:\a"), "file:///C:/a");
        assert_eq!(uri(r"\\server\share\a"), "file://server/share/a");
        assert_eq!(uri(r"\\?\UNC\server\share\a"), "file://server/share/a");
    }
}
