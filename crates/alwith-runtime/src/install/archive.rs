//! Unpacks an archive into one directory, and nowhere else.
//!
//! Every path is checked, and symbolic links are made only after the last file, so nothing is written through one.

use std::cell::Cell;
use std::fs::{self, File};
use std::io::{self, BufReader, Read, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use bytesize::ByteSize;
use tar::EntryType;

use super::Progress;

const MAX_ENTRIES: usize = 200_000;
const MAX_PATH: usize = 4096;
const MAX_DEPTH: usize = 64;

/// What a tar file may have between two files' contents. Its reader keeps that in memory.
const MAX_HEADERS: u64 = 1 << 20;

/// Endings of files that are neither an archive that we read nor the agent itself.
const UNSUPPORTED: [&str; 13] =
    [".xz", ".txz", ".zst", ".gz", ".bz2", ".tar", ".7z", ".rar", ".dmg", ".pkg", ".deb", ".rpm", ".msi"];

#[derive(Clone, Copy)]
pub enum Format {
    Zip,
    TarGzip,
    TarBzip2,
    Executable,
}

impl Format {
    /// The format that a URL's path tells of.
    pub fn of(path: &str) -> Result<Self> {
        let path = path.to_ascii_lowercase();
        let ending = |endings: &[&'static str]| endings.iter().copied().find(|ending| path.ends_with(ending));
        if path.ends_with(".zip") {
            Ok(Self::Zip)
        } else if ending(&[".tar.gz", ".tgz"]).is_some() {
            Ok(Self::TarGzip)
        } else if ending(&[".tar.bz2", ".tbz2"]).is_some() {
            Ok(Self::TarBzip2)
        } else if let Some(ending) = ending(&UNSUPPORTED) {
            bail!("a {ending} file cannot be unpacked")
        } else {
            Ok(Self::Executable)
        }
    }
}

/// `text` as a path that stays below the directory that it is joined to. Both kinds of slash divide it.
pub fn path_inside(text: &str) -> Result<PathBuf> {
    let parts = Vec::from_iter(text.split(['/', '\\']).filter(|part| !matches!(*part, "" | ".")));
    ensure!(text.len() <= MAX_PATH && parts.len() <= MAX_DEPTH, "the path {text:.100} is too long");
    // Windows drops dots and spaces from the end of a name, and a colon names a drive.
    let leaves = |part: &&str| *part == ".." || (cfg!(windows) && (part.ends_with(['.', ' ']) || part.contains(':')));
    ensure!(!text.starts_with(['/', '\\']) && !parts.iter().any(leaves), "the path {text:?} leaves its directory");
    Ok(PathBuf::from_iter(parts))
}

/// Unpacks `file` into the empty directory `root`, and makes `command` in it executable.
pub fn unpack(
    file: File,
    format: Format,
    root: &Path,
    command: &Path,
    limit: ByteSize,
    progress: &Progress,
) -> Result<()> {
    let root = root.canonicalize()?;
    let mut tree = Tree { root: &root, limit, progress, bytes: 0, entries: 0, links: Vec::new() };
    let mut file = BufReader::new(file);
    match format {
        Format::Zip => unpack_zip(file, &mut tree)?,
        Format::TarGzip => unpack_tar(flate2::bufread::MultiGzDecoder::new(file), &mut tree)?,
        Format::TarBzip2 => unpack_tar(bzip2::bufread::MultiBzDecoder::new(file), &mut tree)?,
        Format::Executable => tree.file(&command.to_string_lossy(), 0, &mut file)?,
    }
    tree.make_links()?;
    let executable = root.join(command);
    ensure!(executable.is_file(), "it has no file {}", command.display());
    Ok(make_executable(&executable)?)
}

fn unpack_zip(file: BufReader<File>, tree: &mut Tree) -> Result<()> {
    let mut archive = zip::ZipArchive::new(file)?;
    for index in 0..archive.len() {
        let mut entry = archive.by_index(index)?;
        let name = entry.name()?.into_owned();
        if entry.is_dir() {
            tree.directory(&name)?;
        } else if entry.is_symlink() {
            let mut target = String::new();
            entry.take(MAX_PATH as u64 + 1).read_to_string(&mut target)?;
            tree.link(&name, target)?;
        } else {
            tree.file(&name, entry.unix_mode().unwrap_or(0), &mut entry)?;
        }
    }
    Ok(())
}

/// Fails once more is read than it has been allowed.
struct BoundedReader<'a, R> {
    inner: R,
    allowed: &'a Cell<u64>,
}

impl<R: Read> Read for BoundedReader<'_, R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let length = self.inner.read(buffer)?;
        let left = self.allowed.get().checked_sub(length as u64);
        self.allowed.set(left.ok_or_else(|| io::Error::other("an entry's header is too large"))?);
        Ok(length)
    }
}

fn unpack_tar(inner: impl Read, tree: &mut Tree) -> Result<()> {
    let allowed = Cell::new(MAX_HEADERS);
    let mut archive = tar::Archive::new(BoundedReader { inner, allowed: &allowed });
    for entry in archive.entries()? {
        let mut entry = entry?;
        allowed.set(u64::MAX);
        let name = String::from_utf8_lossy(&entry.path_bytes()).into_owned();
        let target = String::from_utf8_lossy(&entry.link_name_bytes().unwrap_or_default()).into_owned();
        match entry.header().entry_type() {
            EntryType::Directory => tree.directory(&name)?,
            EntryType::Regular | EntryType::Continuous | EntryType::GNUSparse => {
                let length = tree.bytes;
                tree.file(&name, entry.header().mode()?, &mut entry)?;
                ensure!(tree.bytes - length == entry.size(), "it ends in the middle of {name}");
            }
            EntryType::Symlink => tree.link(&name, target)?,
            EntryType::Link => tree.hard_link(&name, &target)?,
            EntryType::XGlobalHeader => tree.count()?,
            _ => bail!("{name:.100} is not a file, a directory or a link"),
        }
        allowed.set(MAX_HEADERS);
    }
    // The compression's own checksum is at its very end.
    io::copy(&mut archive.into_inner(), &mut io::sink())?;
    Ok(())
}

/// The directory that is being filled.
struct Tree<'a> {
    root: &'a Path,
    limit: ByteSize,
    progress: &'a Progress<'a>,
    bytes: u64,
    entries: usize,
    /// The symbolic links to make, each with its target.
    links: Vec<(PathBuf, String)>,
}

impl Tree<'_> {
    fn count(&mut self) -> Result<()> {
        self.entries += 1;
        ensure!(self.entries <= MAX_ENTRIES, "it has more than {MAX_ENTRIES} entries");
        self.progress.check()
    }

    fn grow(&mut self, bytes: usize) -> Result<()> {
        self.bytes += bytes as u64;
        ensure!(self.bytes <= self.limit.as_u64(), "it holds more than {} (--max-install)", self.limit);
        self.progress.check()
    }

    fn directory(&mut self, name: &str) -> Result<()> {
        self.count()?;
        Ok(fs::create_dir_all(self.root.join(path_inside(name)?))?)
    }

    /// Makes the directories that lead to an entry, and gives its path. A later file replaces an earlier one.
    fn place(&mut self, name: &str) -> Result<PathBuf> {
        self.count()?;
        let inside = path_inside(name)?;
        fs::create_dir_all(self.root.join(inside.parent().context("an entry has no name")?))?;
        let path = self.root.join(inside);
        let _ = fs::remove_file(&path);
        Ok(path)
    }

    fn file(&mut self, name: &str, mode: u32, content: &mut impl Read) -> Result<()> {
        let path = self.place(name)?;
        let mut file = File::create_new(&path).with_context(|| format!("cannot write {name}"))?;
        let mut buffer = [0; 32 * 1024];
        while let length @ 1.. = content.read(&mut buffer)? {
            self.grow(length)?;
            file.write_all(&buffer[..length])?;
        }
        if mode & 0o111 != 0 {
            make_executable(&path)?;
        }
        Ok(())
    }

    fn hard_link(&mut self, name: &str, target: &str) -> Result<()> {
        let original = self.root.join(path_inside(target)?);
        fs::hard_link(original, self.place(name)?).with_context(|| format!("cannot link {name} to {target}"))
    }

    fn link(&mut self, name: &str, target: String) -> Result<()> {
        let path = self.place(name)?;
        ensure!(target.len() <= MAX_PATH, "the target of the link {name} is too long");
        // Its directories are real ones, so counting them tells where its leading `..` end up.
        let mut depth = path.strip_prefix(self.root)?.components().count() - 1;
        let mut rest = target.trim_start_matches("./");
        while depth > 0
            && let Some(after) = rest.strip_prefix("../").or((rest == "..").then_some(""))
        {
            depth -= 1;
            rest = after;
        }
        // Any later `..` could follow another link, and so lead anywhere.
        path_inside(rest).with_context(|| format!("the link {name} leads out of the archive"))?;
        self.links.push((path, target));
        Ok(())
    }

    /// Every link's directories exist by now, so one link cannot be made behind another.
    fn make_links(self) -> Result<()> {
        for (path, target) in &self.links {
            #[cfg(unix)]
            let made = std::os::unix::fs::symlink(target, path);
            // Links need a privilege on Windows.
            #[cfg(not(unix))]
            let made = fs::hard_link(path.with_file_name("").join(target.replace('/', "\\")), path);
            let name = path.strip_prefix(self.root)?.display();
            made.with_context(|| format!("cannot make the link {name}"))?;
        }
        Ok(())
    }
}

#[cfg(unix)]
fn make_executable(path: &Path) -> io::Result<()> {
    fs::set_permissions(path, std::os::unix::fs::PermissionsExt::from_mode(0o755))
}

#[cfg(not(unix))]
fn make_executable(_: &Path) -> io::Result<()> {
    Ok(())
}
