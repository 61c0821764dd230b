//! `board snapshot`.

use std::io::{self, Write};
use std::path::{Path, PathBuf};

use clap::Args;

use super::context::Context;
use super::output::Output;
use crate::app::ports::Reading;
use crate::app::read::look_up_waits;
use crate::domain::error::{Error, Result};
use crate::domain::text::count;
use crate::saved;

#[derive(Debug, Args)]
pub struct Snapshot {
    /// Write to this file, whole or not at all [default: standard output]
    #[arg(long, short, value_name = "FILE")]
    output: Option<PathBuf>,
    /// Also save each issue's body, for filters that read it
    #[arg(long)]
    bodies: bool,
}

impl Snapshot {
    pub async fn run(self, context: &Context) -> Result<Output> {
        let policy = context.policy()?;
        let body = self.bodies || policy.as_ref().is_some_and(|policy| policy.reads_body());
        let mut snapshot =
            context.snapshot(policy.as_ref(), Reading { body, ..Reading::default() }).await?;
        if let Some(policy) = policy.as_ref().filter(|_| context.globals.from.is_none()) {
            look_up_waits(&*context.client(Some(policy))?, policy, &mut snapshot).await?;
        }
        let mut bytes = Vec::new();
        saved::write(&snapshot, &mut bytes)?;
        let Some(file) = self.output.filter(|file| file.as_os_str() != "-") else {
            return Ok(Output::text(String::from_utf8_lossy(&bytes).into_owned()));
        };
        if !context.globals.dry_run {
            replace(&file, &bytes)?;
        }
        let total = snapshot.items.len();
        let saved = serde_json::json!({ "file": file.to_string_lossy(), "total": total });
        let verb = if context.globals.dry_run { "Would save" } else { "Saved" };
        Ok(context.answer(&saved, |_| {
            format!("{verb} {} to {}.\n", count(total, "item"), file.display())
        }))
    }
}

/// Writes `file` whole or not at all.
pub fn replace(file: &Path, bytes: &[u8]) -> Result<()> {
    let write = || -> io::Result<()> {
        let mut draft = tempfile::NamedTempFile::new_in(file.parent().unwrap_or(Path::new("")))?;
        draft.write_all(bytes)?;
        draft.persist(file).map(drop).map_err(|failed| failed.error)
    };
    write().map_err(|cause| {
        let message = format!("cannot write {}: {cause}", file.display());
        Error::failed("write_failed", message, "check that its directory exists and has room")
    })
}
