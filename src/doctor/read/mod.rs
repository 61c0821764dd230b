//! Reads an installation, in either layout, into the facts that the checks judge.
//! What cannot be read becomes a [`Gap`], never an empty list.

mod agents;
mod config;
mod database;
mod files;
mod jobs;
mod logs;
mod schedule;
mod transcripts;
mod workspace;

use jiff::Timestamp;
use serde_json::Value;

pub use agents::{Agent, Fleet, normal_id};
pub use config::{Config, Setting};
pub use jobs::{Job, Run};
pub use logs::{Event, Logs, Signal};
pub use schedule::duration_ms;
pub use transcripts::{Transcript, Transcripts};
pub use workspace::{Content, File, Session, Workspace};

use super::check::{Evidence, Findings, Gap};
use super::installation::Installation;
use database::Database;

/// Which of the two releases that were studied an installation resembles.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Layout {
    /// JSON and JSON Lines files.
    Older,
    /// SQLite stores.
    Current,
}

impl Layout {
    pub fn version(self) -> &'static str {
        match self {
            Self::Older => "2026.4.15",
            Self::Current => "2026.9.6",
        }
    }

    /// Files left over from before a migration are stale, so the current layout's signs win.
    fn detect(installation: &Installation, config: &Config) -> Self {
        let has = |path: &str| installation.state().join(path).exists();
        let current = has(database::SHARED) || config.get("agents.entries").is_some();
        let older = config.get("agents.list").is_some()
            || has(jobs::OLDER_STORE)
            || has("agents/main/sessions/sessions.json");
        if older && !current { Self::Older } else { Self::Current }
    }
}

/// One call to a model, wherever it was recorded.
#[derive(Debug, Clone)]
pub struct Call {
    /// `provider/model`.
    pub model: String,
    pub at: Timestamp,
    pub error: Option<String>,
    pub source: Evidence,
}

pub struct Facts {
    pub now: Timestamp,
    pub layout: Layout,
    pub config: Config,
    pub fleet: Fleet,
    pub jobs: Result<Vec<Job>, Gap>,
    pub logs: Logs,
    pub transcripts: Transcripts,
    /// In the order of the fleet's agents.
    workspaces: Vec<Result<Workspace, Gap>>,
}

impl Facts {
    pub fn read(installation: &Installation, config: Config, now: Timestamp) -> Self {
        let layout = Layout::detect(installation, &config);
        let fleet = Fleet::read(installation, &config, layout);
        let shared = Database::open(&installation.state().join(database::SHARED));
        let jobs = jobs::read(installation, &config, &fleet, &shared);
        let logs = Logs::read(installation, &config);
        let transcripts = Transcripts::read(&fleet, jobs.as_deref().unwrap_or_default());
        let workspaces =
            fleet.agents.iter().map(|agent| Workspace::read(agent, layout, &shared)).collect();
        Self { now, layout, config, fleet, jobs, logs, transcripts, workspaces }
    }

    pub fn findings(&self) -> Findings {
        Findings::new(self.layout.version())
    }

    pub fn workspaces(&self) -> impl Iterator<Item = (&Agent, &Result<Workspace, Gap>)> {
        self.fleet.agents.iter().zip(&self.workspaces)
    }

    pub fn workspace(&self, agent: &str) -> Option<&Result<Workspace, Gap>> {
        self.workspaces().find(|(other, _)| other.id == agent).map(|(_, workspace)| workspace)
    }

    /// The enabled jobs. A check that needs them all reports the gap in [`Self::jobs`] itself.
    pub fn enabled_jobs(&self) -> impl Iterator<Item = &Job> {
        self.jobs.iter().flatten().filter(|job| job.enabled)
    }
}

/// A string that says something.
pub fn text(value: &Value) -> Option<&str> {
    value.as_str().map(str::trim).filter(|text| !text.is_empty())
}

/// A time in epoch milliseconds or RFC 3339.
fn time(value: &Value) -> Option<Timestamp> {
    match value {
        Value::String(text) => text.parse().ok(),
        _ => Timestamp::from_millisecond(value.as_f64()? as i64).ok(),
    }
}

/// `provider/model` from a record that has both.
fn model_of(record: &Value) -> Option<String> {
    Some(format!("{}/{}", text(&record["provider"])?, text(&record["model"])?))
}
