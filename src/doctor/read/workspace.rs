//! An agent's instruction files, and which kinds of session are given each.

use std::fs::Metadata;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use super::database::Shared;
use super::files::{self, MIB};
use super::{Agent, Layout};
use crate::doctor::check::Gap;

/// In the order in which OpenClaw injects them, which decides what the total cap cuts.
const NAMES: [&str; 8] = [
    "AGENTS.md",
    "SOUL.md",
    "TOOLS.md",
    "IDENTITY.md",
    "USER.md",
    "HEARTBEAT.md",
    "BOOTSTRAP.md",
    "MEMORY.md",
];
const LARGEST_FILE: u64 = 2 * MIB;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Session {
    /// A direct chat, where heartbeats run too.
    Main,
    Cron,
    Subagent,
}

pub enum Content {
    Text(String),
    /// A symbolic link that OpenClaw refuses, and its target.
    Symlink(PathBuf),
    /// A file with several names, which OpenClaw refuses.
    HardLink,
    /// Over the size that OpenClaw reads at all.
    TooLarge,
}

pub struct File {
    pub name: &'static str,
    pub path: PathBuf,
    pub content: Content,
}

impl File {
    pub fn text(&self) -> Option<&str> {
        match &self.content {
            Content::Text(text) => Some(text),
            _ => None,
        }
    }
}

pub struct Workspace {
    pub dir: PathBuf,
    pub files: Vec<File>,
    layout: Layout,
    /// Whether OpenClaw has stopped injecting BOOTSTRAP.md.
    set_up: bool,
}

impl Workspace {
    pub(super) fn read(agent: &Agent, layout: Layout, shared: &Shared) -> Result<Self, Gap> {
        let dir = agent.workspace.clone()?;
        let real = dir.canonicalize().map_err(|error| match error.kind() {
            ErrorKind::NotFound => {
                Gap::at(&dir, format!("the workspace of {} does not exist", agent.id))
            }
            _ => Gap::at(&dir, error),
        })?;
        let mut files = Vec::new();
        for name in NAMES {
            let path = dir.join(name);
            match path.symlink_metadata() {
                Err(error) if error.kind() == ErrorKind::NotFound => {}
                Err(error) => return Err(Gap::at(&path, error)),
                Ok(found) => {
                    files.push(File { name, content: content(&path, &found, &real, layout)?, path })
                }
            }
        }
        let asks =
            layout == Layout::Current && files.iter().any(|file| file.name == "BOOTSTRAP.md");
        let set_up = asks && is_set_up(&real, shared)?;
        Ok(Self { dir, files, layout, set_up })
    }

    pub fn file(&self, name: &str) -> Option<&File> {
        self.files.iter().find(|file| file.name == name)
    }

    pub fn reaches(&self, file: &File, session: Session) -> bool {
        let older = self.layout == Layout::Older;
        match file.name {
            "AGENTS.md" => true,
            "SOUL.md" | "IDENTITY.md" | "USER.md" => older || session != Session::Subagent,
            "TOOLS.md" => older,
            "HEARTBEAT.md" => older && session == Session::Main,
            "BOOTSTRAP.md" => !self.set_up && session == Session::Main,
            _ => session == Session::Main,
        }
    }

    /// The files that OpenClaw tries to give to `session`.
    pub fn given(&self, session: Session) -> impl Iterator<Item = &File> {
        self.files.iter().filter(move |file| self.reaches(file, session))
    }
}

fn content(path: &Path, found: &Metadata, root: &Path, layout: Layout) -> Result<Content, Gap> {
    let gap = |error| Gap::at(path, error);
    if found.is_symlink() {
        // The older release follows a link as long as it stays inside the workspace.
        let inside = path.canonicalize().is_ok_and(|target| target.starts_with(root));
        if layout == Layout::Current || !inside {
            return path.read_link().map(Content::Symlink).map_err(gap);
        }
    }
    let target = path.metadata().map_err(gap)?;
    if target.is_file() && names(&target) > 1 {
        Ok(Content::HardLink)
    } else if target.len() > LARGEST_FILE {
        Ok(Content::TooLarge)
    } else {
        files::text(path, 2 * LARGEST_FILE).map(Content::Text)
    }
}

fn names(file: &Metadata) -> u64 {
    std::os::unix::fs::MetadataExt::nlink(file)
}

fn is_set_up(workspace: &Path, shared: &Shared) -> Result<bool, Gap> {
    let Some(database) = shared.as_ref().map_err(Gap::clone)? else {
        return Ok(false);
    };
    if database.columns("workspace_setup_state")?.is_empty() {
        return Ok(false);
    }
    database.require("workspace_setup_state", &["workspace_path", "setup_completed_at"])?;
    let sql = "SELECT workspace_path FROM workspace_setup_state
               WHERE workspace_path IS NOT NULL AND trim(setup_completed_at) <> ''";
    let done = database.rows(sql, [], |row| row.get::<_, String>(0))?;
    Ok(done.iter().any(|path| Path::new(path).canonicalize().is_ok_and(|path| path == workspace)))
}
