//! Scheduled jobs and their latest runs, from the shared store or from the older files.

use std::collections::VecDeque;
use std::path::Path;

use jiff::Timestamp;
use serde_json::{Value, json};

use super::database::{Database, Shared};
use super::files::{self, MIB};
use super::{Config, Fleet, model_of, normal_id, schedule, text, time};
use crate::doctor::check::{Evidence, Gap};
use crate::doctor::installation::Installation;

pub const OLDER_STORE: &str = "cron/jobs.json";
const LARGEST_STORE: u64 = 32 * MIB;
/// How many of a job's latest runs are read.
const HISTORY: usize = 200;

pub struct Job {
    pub id: String,
    pub name: String,
    pub agent: Option<String>,
    pub enabled: bool,
    /// Whether each run starts a fresh session, rather than joining a chat's.
    pub isolated: bool,
    pub runs_per_day: Option<f64>,
    pub payload: Value,
    pub state: Value,
    pub source: Evidence,
    /// Finished runs, latest first.
    pub runs: Result<Vec<Run>, Gap>,
}

impl Job {
    fn parse(record: &Value, fleet: &Fleet, file: &Path) -> Result<Self, Gap> {
        let id = text(&record["id"])
            .or(text(&record["jobId"]))
            .filter(|_| record["payload"].is_object());
        let id =
            id.ok_or_else(|| Gap::at(file, "unknown format: a job has no id or no payload"))?;
        // OpenClaw's `coercePayload` takes any letter case, and a message with no kind.
        let mut payload = record["payload"].clone();
        let is_turn = text(&payload["kind"])
            .map_or(text(&payload["message"]).is_some(), |it| it.eq_ignore_ascii_case("agentTurn"));
        if is_turn {
            payload["kind"] = json!("agentTurn");
        }
        Ok(Self {
            id: id.to_owned(),
            name: text(&record["name"]).unwrap_or(id).to_owned(),
            agent: text(&record["agentId"]).map(normal_id).or_else(|| fleet.default.clone()),
            enabled: record["enabled"] != false,
            isolated: record["sessionTarget"] != "main" && is_turn,
            runs_per_day: schedule::runs_per_day(&record["schedule"]),
            payload,
            state: record["state"].clone(),
            source: Evidence::key(file, format!("job {id}")),
            runs: Ok(Vec::new()),
        })
    }

    /// Whether a run calls a model itself, and so should have an answer and a cost.
    pub fn is_agent_turn(&self) -> bool {
        self.payload["kind"] == "agentTurn"
    }

    pub fn prompt(&self) -> &str {
        text(&self.payload["message"]).or(text(&self.payload["text"])).unwrap_or_default()
    }

    /// When the scheduler means to start it, unless it is running.
    pub fn due(&self) -> Option<Timestamp> {
        time(&self.state["nextRunAtMs"]).filter(|_| self.state["runningAtMs"].is_null())
    }
}

pub struct Run {
    pub at: Option<Timestamp>,
    /// `ok`, `error` or `skipped`.
    pub status: String,
    pub error: Option<String>,
    pub undelivered: bool,
    pub summary: Option<String>,
    pub session: Option<String>,
    pub model: Option<String>,
    /// None where the runner reports no usage, which is not the same as none used.
    pub tokens: Option<u64>,
    pub input_tokens: Option<u64>,
    pub source: Evidence,
}

impl Run {
    fn parse(detail: &Value, source: Evidence) -> Option<Self> {
        let owned = |key: &str| text(&detail[key]).map(str::to_owned);
        let usage = ["input_tokens", "output_tokens", "total_tokens"]
            .map(|key| detail["usage"][key].as_u64());
        Some(Self {
            at: time(&detail["ts"]).or_else(|| time(&detail["runAtMs"])),
            status: owned("status")
                .filter(|status| ["ok", "error", "skipped"].contains(&&**status))?,
            error: owned("error"),
            undelivered: detail["completionStatus"] == "failed",
            summary: owned("summary"),
            session: owned("sessionId"),
            model: model_of(detail),
            tokens: usage.into_iter().flatten().max(),
            input_tokens: usage[0],
            source,
        })
    }
}

pub fn read(
    installation: &Installation,
    config: &Config,
    fleet: &Fleet,
    shared: &Shared,
) -> Result<Vec<Job>, Gap> {
    let store = installation.path(config.text("cron.store").unwrap_or(OLDER_STORE));
    match shared.as_ref().map_err(Gap::clone)? {
        // Releases between the two had the shared store before jobs moved into it.
        Some(database) if !(store.exists() && database.columns("cron_jobs")?.is_empty()) => {
            from_database(database, fleet)
        }
        _ if store.try_exists().is_ok_and(|exists| !exists) => Ok(Vec::new()),
        _ => from_files(&store, fleet),
    }
}

fn from_database(database: &Database, fleet: &Fleet) -> Result<Vec<Job>, Gap> {
    database.require("cron_jobs", &["job_id", "enabled", "job_json", "state_json"])?;
    let sql = "SELECT job_id, enabled, job_json, state_json FROM cron_jobs ORDER BY job_id";
    let rows: Vec<(String, bool, String, Option<String>)> =
        database.rows(sql, [], |row| row.try_into())?;
    let job = |(id, enabled, record, state): (String, bool, String, Option<String>)| {
        let mut record = object(database, "cron_jobs.job_json", Some(&record))?;
        record["state"] = object(database, "cron_jobs.state_json", state.as_deref())?;
        record["id"] = json!(id);
        let job = Job::parse(&record, fleet, &database.path)?;
        Ok(Job { enabled, runs: runs_in_database(database, &id), ..job })
    };
    rows.into_iter().map(job).collect()
}

fn object(database: &Database, column: &str, json: Option<&str>) -> Result<Value, Gap> {
    let value = files::json(json.unwrap_or("{}")).ok().filter(Value::is_object);
    value.ok_or_else(|| {
        Gap::at(&database.path, format!("unknown format: {column} is not a JSON object"))
    })
}

fn runs_in_database(database: &Database, job: &str) -> Result<Vec<Run>, Gap> {
    type Row = (String, Option<i64>, Option<String>, Option<String>, Option<String>);
    let columns = [
        "runtime",
        "source_id",
        "status",
        "started_at",
        "ended_at",
        "error",
        "terminal_summary",
        "detail_json",
    ];
    database.require("task_runs", &columns)?;
    let sql = "SELECT status, coalesce(ended_at, started_at), error, terminal_summary, detail_json
               FROM task_runs
               WHERE runtime = 'cron' AND source_id = ?1 AND status NOT IN ('queued', 'running')
               ORDER BY 2 DESC LIMIT ?2";
    let rows: Vec<Row> = database.rows(sql, (job, HISTORY as i64), |row| row.try_into())?;
    let run = |(status, at, error, summary, detail): Row| {
        let mut detail = object(database, "task_runs.detail_json", detail.as_deref())?;
        // The detail wins: a skipped run's row says `failed`.
        let status = match status.as_str() {
            "succeeded" => "ok",
            "cancelled" => "skipped",
            "failed" | "timed_out" | "lost" => "error",
            unknown => unknown,
        };
        for (key, column) in [
            ("status", json!(status)),
            ("error", json!(error)),
            ("summary", json!(summary)),
            ("ts", json!(at)),
        ] {
            if detail.get(key).is_none() {
                detail[key] = column;
            }
        }
        let when = time(&detail["ts"]).map(|at| format!(" at {at:.0}")).unwrap_or_default();
        Run::parse(&detail, Evidence::key(&database.path, format!("run of {job}{when}")))
            .ok_or_else(|| {
                Gap::at(&database.path, format!("unknown format: the status of a run of {job}"))
            })
    };
    rows.into_iter().map(run).collect()
}

fn from_files(store: &Path, fleet: &Fleet) -> Result<Vec<Job>, Gap> {
    let root = files::json5(store, LARGEST_STORE)?;
    let records =
        root["jobs"].as_array().filter(|_| root["version"].is_null() || root["version"] == 1);
    let records = records
        .ok_or_else(|| Gap::at(store, "unknown format: not version 1 with a list of jobs"))?;
    let split = store.with_file_name("jobs-state.json");
    let states = if split.exists() { files::json5(&split, LARGEST_STORE)? } else { Value::Null };
    let job = |record| {
        let mut job = Job::parse(record, fleet, store)?;
        if let Some(state) = states["jobs"][&job.id].get("state") {
            job.state = state.clone();
        }
        let history = store.with_file_name("runs").join(format!("{}.jsonl", job.id));
        if files::is_file_name(&job.id) && history.try_exists().unwrap_or(true) {
            job.runs = runs_in_file(&history);
        }
        Ok(job)
    };
    records.iter().map(job).collect()
}

fn runs_in_file(path: &Path) -> Result<Vec<Run>, Gap> {
    let (mut runs, mut unknown) = (VecDeque::new(), None);
    let overlong = files::json_lines(path, |line, record| {
        if text(&record["action"]).is_some_and(|action| action != "finished") {
            return;
        }
        match Run::parse(&record, Evidence::line(path, line)) {
            Some(run) => runs.push_front(run),
            None => unknown = unknown.or(Some(line)),
        }
        runs.truncate(HISTORY);
    })?;
    match unknown {
        Some(line) => {
            Err(Gap::at(path, format!("unknown format: line {line} has no known status")))
        }
        None if overlong > 0 => Err(Gap::at(path, "a line is longer than 4 MiB")),
        None => Ok(runs.into()),
    }
}
